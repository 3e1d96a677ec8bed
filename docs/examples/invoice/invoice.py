"""Prints the subtotal, the tax or the total of items.csv."""

import csv
import sys
from decimal import Decimal
from pathlib import Path

TAX_RATE = Decimal("0.08")


def amounts(path):
    with path.open(newline="") as file:
        subtotal = sum(Decimal(row["price"]) for row in csv.DictReader(file))
    tax = subtotal * TAX_RATE
    return {"subtotal": subtotal, "tax": tax, "total": subtotal + tax}


if __name__ == "__main__":
    name = sys.argv[1] if len(sys.argv) > 1 else "total"
    print(f"{amounts(Path(__file__).with_name('items.csv'))[name]:.2f}")
