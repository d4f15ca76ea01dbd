"""`make screenshots`: draw screenshots/ again from the running app."""

import asyncio
import os
from contextlib import closing, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from console.app.app import ConsoleApp
from tests.console.chat import screenshot as chat
from tests.console.scenes import demo_scenes, run_scenes, task_scenes
from tests.support.person import Person
from tests.support.world import World

FOLDER = Path(__file__).parents[1] / "screenshots"


async def capture(story, name, world):
    app = ConsoleApp(world.gate)
    async with app.run_test(size=story.SCENES[name][1]) as pilot:
        await story.play(name, world, Person(pilot))
        (FOLDER / f"{name}.svg").write_text(app.export_screenshot(simplify=True), "utf-8")


def main():
    modules = demo_scenes, run_scenes, task_scenes
    stories = {name: story for story in modules for name in story.SCENES}
    for name, story in stories.items():
        with (
            TemporaryDirectory() as base,
            closing(World(base)) as world,
            mock.patch.dict(os.environ, world.env),
            demo_scenes.steady(),
            task_scenes.three_tasks(world) if story is task_scenes else nullcontext(),
        ):
            asyncio.run(capture(story, name, world))
    chat.capture(FOLDER)
    for picture in FOLDER.glob("*.svg"):  # or librsvg's viewers would run the words together
        text = picture.read_text("utf-8")
        picture.write_text(text.replace("<svg class", '<svg xml:space="preserve" class'), "utf-8")


if __name__ == "__main__":
    main()
