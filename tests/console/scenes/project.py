"""The project of the scenes, a small web shop."""

from pathlib import Path

BILLING = '''\
"""Turning a cart into an invoice."""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

from shop.cart import Cart
from shop.settings import CURRENCY, PAYMENT_DAYS


@dataclass(frozen=True)
class Invoice:
    number: int
    customer: str
    amount: Decimal
    due: date


def total(cart: Cart) -> Decimal:
    """What the customer pays."""
    return sum(item.price * item.quantity for item in cart.items)


def next_number(invoices: list[Invoice]) -> int:
    return max((invoice.number for invoice in invoices), default=0) + 1


def overdue(invoices: list[Invoice], today: date) -> list[Invoice]:
    return [invoice for invoice in invoices if invoice.due < today]


def issue(cart: Cart, invoices: list[Invoice]) -> Invoice:
    due = date.today() + timedelta(days=PAYMENT_DAYS)
    return Invoice(next_number(invoices), cart.customer, total(cart), due)


def reminder(invoice: Invoice) -> str:
    return f"Invoice {invoice.number} is due: {invoice.amount} {CURRENCY}."
'''

CART = '''\
"""What a customer is about to buy."""

from dataclasses import dataclass, field
from decimal import Decimal


@dataclass
class Item:
    name: str
    price: Decimal
    quantity: int = 1


@dataclass
class Cart:
    customer: str
    items: list[Item] = field(default_factory=list)

    def add(self, item: Item) -> None:
        self.items.append(item)
'''

SETTINGS = '''\
"""Settings that differ between shops."""

from decimal import Decimal

CURRENCY = "EUR"
PAYMENT_DAYS = 14
FREE_SHIPPING_FROM = Decimal("50.00")
'''

NEW_TEST = """\
from decimal import Decimal

from shop.billing import total
from shop.cart import Cart, Item


def test_total_includes_vat():
    cart = Cart("Tea Room", [Item("Teapot", Decimal("20.00"), quantity=2)])
    assert total(cart) == Decimal("48.40")
"""

FILES: dict[str, str | bytes] = {
    "README.md": "# Shop\n\nA small web shop for tea and teapots.\n",
    "NOTES.md": "# Notes\n\n- Prices are without VAT.\n- Invoices are numbered from 1.\n",
    ".env": "PAYMENTS_URL=https://payments.example\n",
    "docs/changelog.md": "# Changelog\n\n- Invoices have a due date.\n",
    "shop/__init__.py": "",
    "shop/billing.py": BILLING,
    "shop/cart.py": CART,
    "shop/settings.py": SETTINGS,
    "shop/util.py": 'def money(amount):\n    return f"{amount:.2f}"\n',
    "static/logo.png": b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 18,
    "legacy/export_csv.py": "def export(rows):\n    return [','.join(row) for row in rows]\n",
    "legacy/prices_2019.csv": "item,price\r\n" + "teapot,18.50\r\n" * 240,
    "legacy/templates/invoice.txt": "Invoice {number}\n\nPlease pay {amount} by {due}.\n",
}
_RULE = '[[rule]]\naction = "allow"\npaths = ["docs/changelog.md"]\nkinds = ["write"]\n'


def create(base: Path, config: str) -> Path:
    """Write the project under `base` and the demo's rule to `config`, and return the project."""
    shop = base / "shop"
    for name, content in FILES.items():
        (shop / name).parent.mkdir(parents=True, exist_ok=True)
        (shop / name).write_bytes(content.encode() if isinstance(content, str) else content)
    (base / "accounts").mkdir()
    Path(config).write_text(_RULE)
    return shop
