"""The console's main screens, for snapshot tests and for the screenshots."""

from contextlib import contextmanager
from unittest import mock

from console.text import describe
from proxy.gate import decisions
from proxy.history import undo_applied
from tests.console.scenes import diff_scenes, history_scenes, project, review_scenes, script


@contextmanager
def steady():
    """The same clock and the same user on every machine."""
    times = {"time_of_day": "14:02:11", "local_datetime": "2026-03-09 14:02:11", "age": "just now"}
    fixed = {name: mock.Mock(return_value=text) for name, text in times.items()}
    with mock.patch.multiple(describe, **fixed), mock.patch("getpass.getuser", return_value="you"):
        yield


async def main(world, person):
    shop = project.create(world.outside, world.gate.config.path)
    agent = world.serve("--hold", "600", roots=[shop], name="demo-agent")
    await person.until(lambda: person.app.feed.watched)
    for tool, arguments in script.HELD:
        world.held(agent, tool, **arguments)
    agent.call(script.ALLOWED[0], **script.ALLOWED[1])
    await person.sees("#10 by rule 1")
    script.write_outside_the_gate(shop)
    await person.until(lambda: person.app.main.activity.rows[-1].entry)
    stager = world.serve("--stage", roots=[shop], name="night-shift")
    for tool, arguments in script.STAGED:
        stager.call(tool, **arguments)
    await person.sees("13 waiting", "2 agents", "conflict", "outside the gate", "hunk 1 of 3")


async def hunks(world, person):
    await main(world, person)
    await person.press("s", "n", "n", "space")
    await person.sees("2 of 3 hunks chosen", "38 =", "39 ✗")
    await person.until(lambda: person.app.main.review.diff.laid_out.options.split)


async def conflict(world, person):
    await main(world, person)
    await person.press("j", "t")
    await person.sees("! Conflict")


async def staged(world, person):
    await main(world, person)
    await person.click("review night-shift")
    await person.sees("4 changes", "def remove")


async def history(world, person):
    await main(world, person)
    by = decisions.user_label("console")
    decisions.reject(world.gate, [4], by, "The accountant still needs those prices.")
    decisions.reject(world.gate, [6], by, "Never skip the payment checks.")
    for number in (3, 5, 7, 8):
        decisions.approve(world.gate, {number: 1}, by)
    decisions.approve(world.gate, {1: 1}, by, hunks=[2])
    decisions.approve(world.gate, dict.fromkeys(range(12, 16), 1), by)
    undo_applied.undo(world.gate, [5], by)
    await person.press("h")
    await person.sees("17 changes")
    await person.press("end", "k", "k")
    await person.sees("Applied by you", "VAT included")


async def welcome(_, person):
    await person.sees("writegate install")


SCENES = {
    "console": (main, (136, 36)),
    "small": (main, (80, 24)),
    "hunks": (hunks, (180, 34)),
    "conflict": (conflict, (132, 22)),
    "staged": (staged, (132, 33)),
    "history": (history, (120, 42)),
    "welcome": (welcome, (80, 24)),
    **history_scenes.SCENES,
    **diff_scenes.SCENES,
    **review_scenes.SCENES,
}


async def play(name, world, person):
    await SCENES[name][0](world, person)
    await person.waits_for_rest()
