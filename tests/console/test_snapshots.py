"""After a change to a screen: `pytest tests/console --snapshot-update`, and look at them."""

import pytest

from console.app import ConsoleApp
from tests.console import scenes
from tests.support.person import Person


@pytest.mark.slow
@pytest.mark.parametrize("name", scenes.SCENES)
def test_screen(world, snap_compare, name):
    with scenes.steady():
        assert snap_compare(
            ConsoleApp(world.gate),
            terminal_size=scenes.SCENES[name][1],
            run_before=lambda pilot: scenes.play(name, world, Person(pilot)),
        )
