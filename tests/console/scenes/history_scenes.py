"""A task that has landed by a rule and around the gate, and the screens that take it back."""

from tests.console.scenes import project, script

_ALLOW = '[[rule]]\naction = "allow"\npaths = ["**"]\n'


async def _landed(world, person):
    shop = project.create(world.outside, world.gate.config.path)
    world.configure(_ALLOW)
    agent = world.serve(roots=[shop], name="night-shift")
    await person.until(lambda: person.app.feed.watched)
    for tool, arguments in (script.HELD[0], script.ALLOWED):
        assert agent.call(tool, **arguments).ok
    await person.sees("#2 by rule 1")
    script.write_outside_the_gate(shop)
    await person.sees("outside the gate #3")
    (shop / ".env").write_text("KEY=live\n")
    await person.sees("outside the gate #4")


async def activity(world, person):
    await _landed(world, person)
    await person.press("shift+tab")
    await person.sees("+ KEY=live")
    await person.press("k")
    await person.sees("#3 outside shop/settings.py", "u undo")


async def since(world, person):
    await _landed(world, person)
    await person.press("o")
    await person.sees("since before task 1", "4 paths", "KEY=live")
    while not person.app.screen.list.selected.path.endswith("billing.py"):
        await person.press("j")
    await person.sees("update shop/billing.py")
    await person.press("n", "space")
    await person.sees("not kept", "to take back")


SCENES = {"activity": (activity, (120, 28)), "since": (since, (120, 34))}
