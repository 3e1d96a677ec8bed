import unittest
from datetime import date

import loans


class Loans(unittest.TestCase):
    def test_fine(self):
        self.assertEqual(loans.fine(4), 100)

    def test_fine_is_capped(self):
        self.assertLessEqual(loans.fine(90), loans.MAX_FINE)

    def test_due_date(self):
        self.assertTrue(loans.due_date(date(2024, 1, 1)), date(2024, 1, 22))

    def test_renewals(self):
        self.assertTrue(loans.can_renew(1))
        self.assertFalse(loans.can_renew(2))
