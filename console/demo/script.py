"""Script the tool calls of the demo's agents, which are MCP clients of `writegate serve`."""

import asyncio
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from mcp_types import Implementation

from console.demo import codemod, project
from proxy.frontend.changes import Bookmark
from proxy.queue.state import Gate
from proxy.system.own_command import own_command

# The agent pauses between calls, so that the user can see the changes arrive.
_PAUSE_SECONDS = 0.25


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
# A rule allows this call, so the demo shows what an approved change looks like.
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


async def run_script(gate: Gate, shop: Path) -> None:
    """Make all of the demo's calls, and keep the agents connected until the task is cancelled."""
    await codemod.run(gate, shop)
    async with (
        _mcp_client(gate, shop, "demo-agent", "--hold", "86400") as agent,
        asyncio.TaskGroup() as calls,
    ):
        await agent.call_tool("read_text_file", {"path": "shop/billing.py"})
        for tool, arguments in HELD:
            before = Bookmark(gate)
            call = calls.create_task(agent.call_tool(tool, arguments))
            while not (before.is_outdated() or call.done()):
                await asyncio.sleep(0.01)
            await asyncio.sleep(_PAUSE_SECONDS)
        await agent.call_tool(*ALLOWED)
        write_outside_the_gate(shop)
        async with _mcp_client(gate, shop, "night-shift", "--stage") as staging_agent:
            for tool, arguments in STAGED:
                await staging_agent.call_tool(tool, arguments)
            await asyncio.Event().wait()


def write_outside_the_gate(shop: Path) -> None:
    """Edit a file directly, as an editor would, so that the pending write to it has a conflict."""
    (shop / "shop/settings.py").write_bytes(project.SETTINGS.replace("= 14", "= 30").encode())


def _mcp_client(gate: Gate, shop: Path, name: str, *flags: str) -> Client:
    program, *prefix = own_command()
    server = StdioServerParameters(
        command=program,
        args=[*prefix, "serve", str(shop), *flags],
        env={"WRITEGATE_HOME": gate.home},
    )
    return Client(server, client_info=Implementation(name=name, version="1"))
