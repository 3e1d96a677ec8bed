import unittest
from decimal import Decimal

from shop import total


class TotalTest(unittest.TestCase):
    def test_a_small_order_pays_for_shipping(self):
        self.assertEqual(total([Decimal(20)]), Decimal("24.90"))

    def test_a_large_order_ships_free(self):
        self.assertEqual(total([Decimal(20), Decimal(35)]), Decimal(55))

    def test_the_coupon_takes_a_tenth_off(self):
        self.assertEqual(total([Decimal(100)], "TEN"), Decimal(90))
