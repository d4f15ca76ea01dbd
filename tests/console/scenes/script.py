"""The tool calls that the agents of the scenes make."""

from pathlib import Path
from typing import Any

from tests.console.scenes import project


def _edits(*pairs: tuple[str, str]) -> list[dict[str, str]]:
    return [{"oldText": old, "newText": new} for old, new in pairs]


_ADD_VAT = _edits(
    ("import CURRENCY, PAYMENT_DAYS", "import CURRENCY, PAYMENT_DAYS, VAT"),
    (
        '    """What the customer pays."""\n'
        "    return sum(item.price * item.quantity for item in cart.items)",
        '    """What the customer pays, VAT included."""\n'
        "    net = sum(item.price * item.quantity for item in cart.items)\n"
        '    return (net * (1 + VAT)).quantize(Decimal("0.01"))',
    ),
    ("is due: {invoice.amount} {CURRENCY}.", "is overdue: {invoice.amount} {CURRENCY}!"),
)
_NEW_SETTINGS = project.SETTINGS.replace("= 14", '= 7\nVAT = Decimal("0.21")')
HELD: list[tuple[str, dict[str, Any]]] = [
    ("edit_file", {"path": "shop/billing.py", "edits": _ADD_VAT}),
    ("write_file", {"path": "shop/settings.py", "content": _NEW_SETTINGS}),
    ("write_file", {"path": "tests/test_billing.py", "content": project.NEW_TEST}),
    ("delete_path", {"path": "legacy", "recursive": True}),
    ("move_file", {"source": "NOTES.md", "destination": "docs/notes.md"}),
    ("append_text_file", {"path": ".env", "content": "SKIP_PAYMENT_CHECKS=1\n"}),
    ("copy_path", {"from": "static/logo.png", "to": "static/icon.png"}),
    ("create_directory", {"path": "invoices"}),
    ("request_directory", {"path": "../accounts", "reason": "To check last year's VAT rates."}),
]
# A rule allows this call, so a scene shows what an approved change looks like.
ALLOWED = "append_text_file", {"path": "docs/changelog.md", "content": "- Totals include VAT.\n"}
_REMOVE = "\n    def remove(self, item: Item) -> None:\n        self.items.remove(item)\n"
STAGED: list[tuple[str, dict[str, Any]]] = [
    (
        "edit_file",
        {
            "path": "shop/cart.py",
            "edits": _edits(("@dataclass\nclass Item", "@dataclass(frozen=True)\nclass Item")),
        },
    ),
    ("append_text_file", {"path": "shop/cart.py", "content": _REMOVE}),
    ("move_file", {"source": "shop/util.py", "destination": "shop/money.py"}),
    ("edit_file", {"path": "shop/money.py", "edits": _edits((":.2f", ":,.2f"))}),
]


def write_outside_the_gate(shop: Path) -> None:
    """Edit a file directly, as an editor would, so that the pending write to it has a conflict."""
    (shop / "shop/settings.py").write_bytes(project.SETTINGS.replace("= 14", "= 30").encode())
