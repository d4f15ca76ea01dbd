"""The README's picture: three tasks, and the diff of one with a comment. It needs a sandbox."""

from proxy.frontend import changes
from proxy.review import comments

_REMARK = "Round this to cents, or the invoice will not add up."

SCENES = {"loop": (None, (100, 26))}


async def play(name, world, person):
    await person.sees("✓ passed", "● ready", "1 agent")
    change = next(e for e in changes.waiting(world.gate) if e.paths[0].endswith("billing.py"))
    comments.add_by_name(world.gate, change.id, "shop/billing.py", range(4, 5), _REMARK, "you")
    await person.press("i")
    await person.sees("✗ failed", "◌ working", "✎1", _REMARK, "L land", "R send back")
    await person.waits_for_rest()
