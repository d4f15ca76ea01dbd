"""A task that used a shell, and its check. These scenes need a sandbox."""

from unittest import mock

from console.queue import feed
from console.text import describe
from tests.console.scenes import codemod, project, script


async def task(world, person):
    shop = project.create(world.outside, world.gate.config.path)
    codemod.add_files(world.gate, shop)
    world.cli("run", "--", "./codemod.sh", cwd=shop)
    agent = world.serve("--hold", "600", roots=[shop], name="demo-agent")
    world.held(agent, script.HELD[0][0], **script.HELD[0][1])
    await person.sees("codemod.sh", "billing.py", "1 agent", "checkout.py")
    await person.press("T")
    await person.sees("✓ passed")
    await person.press("escape")
    await person.sees(" pass │", "✓ passed", "3 unchanged lines")


async def check(world, person):
    await task(world, person)
    await person.press("end", "T")
    await person.sees("✗ failed", "ImportError")


SCENES = {"run": (task, (136, 30)), "check": (check, (120, 14))}


async def play(name, world, person):
    person.app.main.top.set_timer = mock.Mock()  # so that what it flashes stays
    with (
        mock.patch.object(describe, "duration", return_value="0.4 s"),
        # A task that was first seen at work would otherwise keep the last place while keys come.
        mock.patch.object(feed, "_REORDER_SECONDS", 0),
    ):
        await SCENES[name][0](world, person)
        await person.waits_for_rest()
