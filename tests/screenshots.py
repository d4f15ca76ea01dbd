"""`make screenshots`: draw screenshots/ again from the running app. Name pictures to draw fewer."""

import asyncio
import os
import sys
from contextlib import closing, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from unittest import mock

from console.app.app import ConsoleApp
from tests.console.chat import screenshot as chat
from tests.console.scenes import demo_scenes, loop_scene, run_scenes, task_scenes
from tests.portable_svg import portable
from tests.support.person import Person
from tests.support.world import World

FOLDER = Path(__file__).parents[1] / "screenshots"
# These are the pictures that the docs show, each with the module that has its scene.
PICTURES = {
    "loop": loop_scene,
    "story": task_scenes,
    "check": run_scenes,
    **dict.fromkeys(("console", "staged", "review", "round", "activity", "since"), demo_scenes),
    **dict.fromkeys(("search", "notebook", "colour-blind"), demo_scenes),
}


def draw(name):
    scenes = PICTURES[name]

    async def capture(world):
        app = ConsoleApp(world.gate)
        async with app.run_test(size=scenes.SCENES[name][1]) as pilot:
            await scenes.play(name, world, Person(pilot))
            return app.export_screenshot(simplify=True)

    with (
        TemporaryDirectory() as base,
        closing(World(base)) as world,
        mock.patch.dict(os.environ, world.env),
        demo_scenes.steady(),
        task_scenes.three_tasks(world) if scenes in (loop_scene, task_scenes) else nullcontext(),
    ):
        return asyncio.run(capture(world))


def main():
    for name in sys.argv[1:] or [*PICTURES, "chat"]:
        svg = portable(chat.draw() if name == "chat" else draw(name))
        for path in (gettempdir(), str(FOLDER.parent), sys.prefix):
            assert f"{path}{os.sep}" not in svg, f"{name} shows {path}"
        (FOLDER / f"{name}.svg").write_text(svg, "utf-8")


if __name__ == "__main__":
    main()
