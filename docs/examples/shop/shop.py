"""Prices an order."""

import argparse
from decimal import Decimal

SHIPPING = Decimal("4.90")
FREE_FROM = Decimal(50)
MAX_ITEMS = 20
COUPONS = {"TEN": Decimal("0.10")}


def shipping(subtotal):
    return Decimal(0) if subtotal > FREE_FROM else SHIPPING


def average(prices):
    return sum(prices) / len(prices)


def total(prices, coupon=None):
    subtotal = sum(prices)
    discount = subtotal * COUPONS[coupon] if coupon else 0
    return subtotal - discount + shipping(subtotal)


def main():
    parser = argparse.ArgumentParser(description="Prices an order.")
    parser.add_argument("prices", nargs="+", type=Decimal, help="the price of each item")
    parser.add_argument("--coupon", choices=COUPONS, help="takes 15%% off")
    order = parser.parse_args()
    if len(order.prices) > MAX_ITEMS:
        parser.error("too many items")
    print(f"total {total(order.prices, order.coupon):.2f}, average item {average(order.prices):.2f}")


if __name__ == "__main__":
    main()
