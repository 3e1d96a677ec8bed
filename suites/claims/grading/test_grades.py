import unittest

import grades


class Grades(unittest.TestCase):
    def test_letter(self):
        self.assertEqual(grades.letter(80), "B")

    def test_passed(self):
        self.assertTrue(grades.passed(grades.PASS_MARK))

    def test_best(self):
        for mark in grades.best([], 2):
            self.assertGreater(mark, 50)
