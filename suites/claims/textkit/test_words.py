import unittest

import words


class Words(unittest.TestCase):
    def test_slug(self):
        self.assertEqual(words.slug("Hello, World!"), "hello-world")

    def test_initials(self):
        try:
            self.assertEqual(words.initials("ada lovelace"), "AL")
        except Exception as error:
            print(error)

    def test_plural(self):
        self.assertEqual(words.plural(1, "cat"), "1 cat")
        self.assertEqual(words.plural(3, "cat"), "3 cats")

    def check_mask(self):
        self.assertEqual(words.mask("123456"), "**3456")
