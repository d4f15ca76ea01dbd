"""A set under review: commented on, partly left out, and back for a second round."""

from proxy.gate import change_requests
from proxy.review import comments
from tests.console.scenes import project, script
from tests.support.world import edit, write_tree

_REMARK = "This raises for an item that is not in the cart.\nIgnore it, as the old shop did."


async def _staged(world, person):
    shop = project.create(world.outside, world.gate.config.path)
    agent = world.serve("--stage", roots=[shop], name="night-shift")
    for tool, arguments in script.STAGED:
        agent.call(tool, **arguments)
    await person.click("~ cart.py")
    await person.sees("review shop/cart.py", "hunk 2 of 2")
    return agent


async def _view(person):
    await person.until(lambda: person.app.main.review.guard.is_shown)
    await person.press("v")


async def comment(world, person):
    await _staged(world, person)
    await person.click("+ @dataclass(frozen")
    await person.press("shift+down", "c")
    await person.sees("Comment on shop/cart.py:7-8")
    person.app.screen.take("Checkout still sets the quantity.\nChange that first.")
    await person.sees("Change that first.")


async def review(world, person):
    await _staged(world, person)
    write_tree(blog := world.outside / "blog", {"index.md": "# Shop news\n"})
    writer = world.serve("--hold", "600", roots=[blog], name="writer")
    world.held(writer, "write_file", path="spring.md", content="New teapots.\n")
    comments.add_by_name(world.gate, 2, "shop/cart.py", range(23, 24), _REMARK, "you")
    await person.sees("~/blog", "2 agents", "not sent yet", "✎1")
    await person.click("− @dataclass")
    await person.press("shift+down", "space")
    await person.sees("✗ @dataclass(frozen", "1 of 2 hunks chosen")


async def second_round(world, person):
    agent = await _staged(world, person)
    comments.add_by_name(world.gate, 2, "shop/cart.py", range(23, 24), _REMARK, "you")
    await _view(person)
    await person.sees("from  shop/util.py")
    await _view(person)
    await person.sees("2 of 2 viewed")
    change_requests.request_changes(world.gate, 1, "you")
    guarded = "        if item in self.items:\n            self.items.remove(item)\n"
    edits = edit("        self.items.remove(item)\n", guarded)
    agent.call("edit_file", path="shop/cart.py", edits=edits)
    await person.sees("5 waiting", "↻", "Only what changed", "if item in", "changed since")
    await person.sees_no("All viewed")


SCENES = {
    "review": (review, (120, 32)),
    "comment": (comment, (80, 24)),
    "round": (second_round, (120, 28)),
}
