"""Hold the demo's sample project, and the two rounds of work that its agent does there."""

from decimal import Decimal

FOLDER = "shop"  # The project has this name in the demo's own home folder.
AGENT = "demo-agent"
PROMPT = "Add VAT to the total of an order"
RATES_HOST = "rates.example.com"
RATE, GUESSED_RATE = Decimal("0.21"), Decimal("0.20")
# The console lists the test first, so the review ends on the file that gets the comment.
TEST, CODE = "test_total.py", "total.py"

_CODE = """\
from decimal import Decimal
{constants}

def total(prices):
    net = sum(map(Decimal, prices))
    return {result}
"""
_TEST = """\
from decimal import Decimal
from unittest import TestCase

from total import total


class TotalTest(TestCase):
    def test_it_includes_vat(self):
        self.assertEqual(total(["60", "40"]), Decimal("{expected}"))
"""

FILES = {
    ".gitignore": "__pycache__/\n",
    "README.md": "# Shop\n\nA small web shop for tea and teapots.\n",
    CODE: _CODE.format(constants="", result="net"),
}


def first_round(rate: Decimal) -> dict[str, str]:
    """Return the files that add VAT. They leave fractions of a cent, for the user to comment on."""
    return {TEST: _TEST.format(expected=100 * (1 + rate)), CODE: _code(rate, "net * (1 + VAT)")}


def second_round(rate: Decimal) -> dict[str, str]:
    """Return the file that also rounds the total."""
    return {CODE: _code(rate, "round(net * (1 + VAT), 2)")}


def _code(rate: Decimal, result: str) -> str:
    return _CODE.format(constants=f'\nVAT = Decimal("{rate}")\n', result=result)
