"""`u` takes back a rejection too, keeps to the current project, and says whose work it is about."""

import os
import re

import pytest

from console.app.app import ConsoleApp
from tests.faults.scenarios import command, propose, write
from tests.support.person import Person
from tests.support.repositories import new_repository
from tests.support.terminal import Terminal
from tests.support.wire import until
from tests.support.world import home_variables, numbered

pytestmark = pytest.mark.anyio
WHEN = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"


@pytest.fixture
def fresh(world, monkeypatch):
    for name, value in home_variables(world.base).items():  # Paths are then short.
        monkeypatch.setenv(name, value)
    (folder := world.base / "fresh").mkdir()
    return folder


async def test_u_puts_back_the_set_that_was_just_rejected_here_in_any_project(world, fresh):
    propose(world, [write("a", "one\n"), write("b", "two\n")], stage=True)
    async with ConsoleApp(world.gate, [str(fresh)], watch=False).run_test(size=(160, 36)) as pilot:
        person = Person(pilot)
        await person.sees("+ one", "+ two")
        await person.press("r")
        await person.answer("Reject 2 changes")
        await person.sees("Nothing is waiting")
        await person.press("u")
        await person.sees("Put #1, #2 back in the queue?", "+ one", "+ two")
        assert re.search(rf"In \S+root, by tester \(task 1\), rejected {WHEN}", person.screen)
        await person.decide("enter")
        await person.sees("2 waiting", "You put #1, #2 back")
    assert not any(world.root.iterdir())


async def test_the_question_names_the_file_that_comes_back(world, person):
    propose(world, [write("notes.txt", "one\n")])
    command("reject", "1")
    await person.sees("Nothing is waiting")
    await person.press("u")
    await person.sees("Put #1 back in the queue?", "+ one")
    assert "notes.txt" in person.screen.partition("back in the queue?")[2].partition("+ one")[0]


async def test_u_with_nothing_selected_leaves_other_projects_to_the_history(world, fresh):
    propose(world, [write("a", "one\n")])
    command("approve", "1")
    app = ConsoleApp(world.gate, watch=False, here=str(fresh))
    async with app.run_test(size=(160, 36)) as pilot:
        person = Person(pilot)
        await person.press("u")
        await person.hears(f"There is nothing to undo in ~{os.sep}fresh.")
        await person.press("h")
        await person.sees("+ one")
        await person.press("u")
        await person.sees("Undo #1?", "by tester")
        assert re.search(rf"In \S+root, by tester \(task 1\), applied {WHEN}", person.screen)
        await person.press("escape", "o")
        await person.sees("since before task 1")
        await person.press("u")
        await person.sees("Take back all of it?", "by tester")
        assert re.search(rf"In \S+root, by tester, since {WHEN}", person.screen)


async def test_the_undo_of_a_partial_approval_offers_what_was_left_out(world, person):
    world.write({"a": numbered(30)})
    propose(world, [write("a", numbered(30, l2="first", l28="second"))])
    world.approve(1, hunks=[1])
    await person.press("u")
    await person.sees("Undo #1?", "Press l to put that part back")
    await person.press("l")
    await person.sees("Put what you left out of #1 back", "+ second")
    await person.decide("enter")
    await person.sees("1 waiting")
    assert world.read("a").decode() == numbered(30, l2="first")


@pytest.mark.parametrize("meant", [("1",), ("--task", "1")])
def test_the_question_of_a_restore_names_the_project_the_agent_and_the_time(world, meant):
    propose(world, [write("a", "one\n")])
    command("approve", "1")
    said = world.cli("restore", *meant, input="n\n", status=1).stderr
    assert re.search(rf"Put \S+root back to .+ \({WHEN}\), undoing work by tester\?", said)


def test_the_question_of_a_restore_names_no_agent_if_none_took_part(world):
    number = world.cli("checkpoint", world.root).stdout.strip()
    world.write({"mine": "x\n"})
    said = world.cli("restore", number, input="n\n", status=1).stderr
    assert re.search(rf"Put \S+root back to checkpoint 1 \({WHEN}\)\? ", said)


@pytest.mark.new_interpreter
def test_a_plain_console_watches_the_git_project_that_it_is_in(world, fresh):
    propose(world, [write("a", "one\n")])
    command("approve", "1")
    new_repository(fresh)
    (inner := fresh / "src").mkdir()
    with Terminal(env=world.env, cwd=inner) as terminal:
        until(lambda: world.gate.checkpoints.latest(str(fresh)))
        (fresh / "by-hand").write_text("x\n")
        terminal.shows("by-hand")
        terminal.type("u")
        terminal.shows("There is nothing to undo in")
