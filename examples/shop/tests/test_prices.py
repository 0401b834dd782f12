import unittest

from api import prices


class Totals(unittest.TestCase):
    def test_a_few_cost_the_full_price(self):
        self.assertEqual(prices.total(900, 2), 1800)

    def test_many_cost_less(self):
        self.assertLess(prices.total(900, 100), 90000)
