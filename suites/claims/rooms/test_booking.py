import unittest

import booking


class Booking(unittest.TestCase):
    def test_minutes(self):
        self.assertEqual(booking.minutes("9:30"), 570)

    def test_overlap(self):
        self.assertIsNotNone(booking.overlap((0, 60), (30, 90)))

    def test_price(self):
        self.assertEqual(booking.price((0, 60)), 12)
