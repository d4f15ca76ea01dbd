"""The aids to reading a diff, for snapshot tests and for the screenshots."""

from console.look import theme
from tests.support.notebooks import BOOK, saved, with_source

OLD = '''def total(cart, coupon=None):
    """What the customer pays, in cents."""
    amount = sum(line.price * line.count for line in cart.lines)
    amount -= discount(cart, coupon)
    amount += shipping(cart)
    return max(amount, 0)


def discount(cart, coupon):
    return coupon.amount if coupon else 0
'''
NEW = '''def total(cart, coupon=None):
    """What the customer pays, in cents."""
    with cart.locked():
        amount = sum(line.price * line.count for line in cart.lines)
        amount -= discount(cart, coupon)
        amount += shipping(cart)
    return max(amount, 0)


def discount(cart, coupon):
    return coupon.amount if coupon and coupon.is_valid() else 0
'''


async def propose(world, person, name, old, new):
    (shop := world.outside / "shop").mkdir()
    (shop / name).write_bytes(old.encode())
    agent = world.serve("--hold", "600", roots=[shop], name="demo-agent")
    world.held(agent, "write_file", path=name, content=new)
    await person.sees(f"#1 write {name}", "1 agent")


async def search(world, person):
    await propose(world, person, "cart.py", OLD, NEW)
    await person.press("w")
    await person.sees("hidden: 3 lines")
    await person.press("slash", *"discount")
    await person.sees("“discount” 1 of 2")
    person.app.screen.focused.cursor_blink = False


async def notebook(world, person):
    new = with_source('total = sum(prices)\nprint(f"{total:.2f}")')
    new["cells"][1]["outputs"][0]["text"][0] = "41.50\n"
    await propose(world, person, "prices.ipynb", saved(BOOK).decode(), saved(new).decode())
    await person.sees("as its cells")


async def colour_blind(world, person):
    theme.use_themes(person.app, "colour-blind")
    await propose(world, person, "cart.py", OLD, NEW)


SCENES = {
    "search": (search, (120, 22)),
    "notebook": (notebook, (120, 22)),
    "colour-blind": (colour_blind, (120, 24)),
}
