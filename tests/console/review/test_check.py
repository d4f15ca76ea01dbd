"""The config's `check`, from the console."""

import os

import pytest

from console.app.app import ConsoleApp
from console.widgets.output_view import readable_line
from tests.console.scenes import demo_scenes, run_scenes
from tests.support.person import Person

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("bubblewrap")]


async def test_pass_or_fail_stands_beside_the_set_until_it_changes(world, person):
    stager = world.serve("--stage")
    stager.call("write_file", path="a.txt", content="[bold]bad\x1b]0;title\x07\n")
    await person.sees("a.txt")
    assert "T check" not in person.screen
    await person.press("T")
    await person.hears("No check is set")

    world.configure('check = "cat a.txt; touch litter; grep -q good a.txt"')
    await person.press("j", "T")  # on a file of the set
    await person.sees("✗ failed with status 1", "[bold]bad␛]0;title␇", "task 1, 1 change")
    await person.press("escape")
    await person.sees("FAIL", "T check")

    stager.call("write_file", path="a.txt", content="good\n")
    await person.sees_no("FAIL")
    await person.press("T")
    await person.sees("✓ passed", "good")
    await person.press("escape")
    await person.sees(" pass │")
    assert not os.listdir(world.root)

    world.configure('check = "true"')
    await person.sees_no(" pass │")


async def test_another_console_shows_the_result_without_running_it_again(world, agent):
    world.configure('check = "cat /proc/sys/kernel/random/uuid"')
    world.held(agent, "write_file", path="a.txt", content="")
    seen = []
    for keys in (["T"], ["T"], ["T", "T"]):
        async with ConsoleApp(world.gate).run_test(size=(120, 36)) as pilot:
            await (person := Person(pilot)).sees("#1 new", *[" pass │"] * bool(seen))
            await person.press(*keys)
            await person.sees("✓ passed")
            seen.append(person.screen.split("\n")[2])
    assert seen[0] == seen[1] != seen[2]


async def test_a_long_one_shows_its_end_as_it_comes_and_can_be_left_and_stopped(world, agent):
    world.configure('check = "seq 100000; echo the end; sleep 600"')
    world.held(agent, "write_file", path="a.txt", content="")
    async with ConsoleApp(world.gate).run_test(size=(120, 36)) as pilot:
        await (person := Person(pilot)).sees("#1 new")
        await person.press("T")
        await person.sees("running for", "100000", " the end  ")
        await person.press("b")
        await person.sees_no(" 100000  ")
        await person.press("escape")
        await person.sees("checking")
        await person.press("T", "s")
        await person.sees("stopped")
        await person.press("T")
        await person.sees("running for", " the end  ")
    assert not os.listdir(world.state / "runs") and not world.gate.checks.all()


async def test_a_set_that_cannot_be_tried_says_why_and_neither_passes_nor_fails(world, person):
    world.configure('check = "true"')
    world.write({"a.txt": "old\n"})
    world.serve("--stage").call("write_file", path="a.txt", content="theirs\n")
    world.write({"a.txt": "mine\n"})
    await person.sees("+1 −1 conflict")
    await person.press("T")
    await person.sees("could not run", "Change 1 cannot be tried")
    assert not world.gate.checks.all()


def test_colours_and_progress_bars_are_left_out_of_the_output():
    output = b"\x1b[1;32mok\x1b[0m\r\n10%\r\x1b[K100%\n\n\xff\tx"
    assert [*map(readable_line, output.split(b"\n"))] == ["ok", "100%", "", "‹xFF›   x"]


@pytest.mark.parametrize("name", run_scenes.SCENES)
def test_screen(world, snap_compare, name):
    with demo_scenes.steady():
        assert snap_compare(
            ConsoleApp(world.gate),
            terminal_size=run_scenes.SCENES[name][1],
            run_before=lambda pilot: run_scenes.play(name, world, Person(pilot)),
        )
