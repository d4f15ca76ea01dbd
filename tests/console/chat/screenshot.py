"""screenshots/chat.svg: the running chat, with a scripted model and a real proxy."""

import asyncio
import os
from tempfile import TemporaryDirectory
from unittest.mock import patch

from console.chat.screen.app import ChatApp
from tests.console.chat.driving import Chatter, conversation_of
from tests.console.chat.service import OpenAI, ScriptedService, call, says
from tests.support.world import World, write_tree

BILLING = '''\
"""Prices, taxes and totals."""

from decimal import Decimal

VAT = Decimal("0.20")
FREE_SHIPPING_FROM = Decimal("50")


def subtotal(items):
    return sum(item.price * item.quantity for item in items)


def shipping(items):
    if subtotal(items) > FREE_SHIPPING_FROM:
        return Decimal("0")
    return Decimal("4.90")


def total(items):
    net = subtotal(items) + shipping(items)
    return net * (1 + VAT)
'''
FILES = {
    "src/billing.py": BILLING,
    "src/cart.py": "from billing import shipping, total\n",
    "docs/price rules.md": "Shipping is free from 50.\nTotals are rounded to the cent.\n",
    "tests/test_billing.py": "from billing import shipping\n",
}
TEST = '\n\ndef test_shipping_is_free_at_50():\n    assert shipping([Item("50.00")]) == 0\n'
EDITS = [
    {"oldText": "> FREE_SHIPPING_FROM", "newText": ">= FREE_SHIPPING_FROM"},
    {
        "oldText": "    return net * (1 + VAT)",
        "newText": '    gross = net * (1 + VAT)\n    return gross.quantize(Decimal("0.01"))',
    },
]
QUESTION = 'Does the code follow @"docs/price rules.md"?'
SCRIPT = (
    says(
        call("search_text", path=".", pattern="shipping"),
        call("read_text_file", path="src/billing.py"),
    ),
    says(
        "Not quite. It differs in **two places**:\n\n",
        "1. `shipping` charges for an order of exactly 50, which the rules make free.\n",
        "2. `total` is never rounded, so it can end in a fraction of a cent.",
    ),
    says(
        "First a test that fails, then the fix.",
        call("append_text_file", path="tests/test_billing.py", content=TEST),
        call("edit_file", path="src/billing.py", edits=EDITS),
    ),
)


def draw():
    with TemporaryDirectory() as base:
        world, service = World(base), ScriptedService(OpenAI())
        service.will(*SCRIPT)
        try:
            with patch.dict(os.environ, world.env, clear=True):
                return asyncio.run(_picture(world, service))
        finally:
            service.close()


async def _picture(world, service):
    shop = world.outside / "shop"
    write_tree(shop, FILES)
    app = ChatApp(conversation_of(world, service, roots=[shop], model="scripted-model"))
    app.conversation.changes.name = app.conversation.server.name = "chat-4711"  # not this pid
    async with app.run_test(size=(140, 28)) as pilot:
        person = Chatter(pilot)
        await person.asks(QUESTION)
        await person.waits_for_the_answer()
        await person.asks("Fix both, and add a test")
        await person.sees("#1 waits for you")
        world.approve(1)
        await person.reviews(2)
        return app.export_screenshot(simplify=True)
