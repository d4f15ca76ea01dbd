"""After a change to a screen: `pytest tests/console --snapshot-update`, and look at them."""

import pytest

from console.app.app import ConsoleApp
from tests.console.scenes import demo_scenes
from tests.support.person import Person


@pytest.mark.parametrize("name", demo_scenes.SCENES)
def test_screen(world, snap_compare, name):
    with demo_scenes.steady():
        assert snap_compare(
            ConsoleApp(world.gate),
            terminal_size=demo_scenes.SCENES[name][1],
            run_before=lambda pilot: demo_scenes.play(name, world, Person(pilot)),
        )
