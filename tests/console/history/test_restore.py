"""Seeing and taking back what has landed: from Activity, the history and a net diff."""

import shutil

import pytest

from console.app.app import ConsoleApp
from tests.support.person import Person
from tests.support.repositories import new_repository, run_git
from tests.support.world import edit, numbered, snapshot

pytestmark = pytest.mark.anyio
ALLOW = '[[rule]]\naction = "allow"\npaths = ["**"]\n'


async def test_a_line_of_activity_survives_a_restart_shows_its_diff_and_is_undone(world):
    world.write({".gitignore": ".env\n", ".env": "KEY=1\n", "a": "a\n"})
    async with ConsoleApp(world.gate, [str(world.root)]).run_test(size=(120, 36)) as pilot:
        person = Person(pilot)
        await person.until(lambda: person.app.feed.watched)
        world.write({".env": "KEY=2\n"})
        await person.sees("holds secrets  outside the gate #1")
        world.write({"a": "mine\n"})
        await person.sees("outside the gate #2")
    async with ConsoleApp(world.gate).run_test(size=(120, 36)) as pilot:
        person = Person(pilot)
        await person.sees("outside the gate #1", "outside the gate #2")
        await person.click("outside the gate #1")
        await person.sees("Made outside the gate", "− KEY=1", "+ KEY=2", "! This change touches")
        await person.press("j")
        await person.sees("+ mine")
        await person.press("k", "u")
        await person.sees("Undo #1?")
        await person.decide("enter")
        await person.sees("Undid #1")
    assert (world.read(".env"), world.read("a")) == (b"KEY=1\n", b"mine\n")


async def test_no_key_decides_the_change_that_a_line_of_activity_hides(world, agent, person):
    await person.until(lambda: person.app.feed.watched)
    world.approved(agent, "write_file", path="done", content="landed\n")
    world.held(agent, "write_file", path="next", content="waits\n")
    await person.sees("+ waits", "approved #1")
    await person.until(lambda: person.app.main.review.guard.is_open)
    await person.press("shift+tab")
    await person.sees("+ landed")
    assert "+ waits" not in person.screen
    await person.press("a")
    await person.sees("+ waits")
    assert len(world.queue()) == 1
    await person.decide("a")
    await person.until(lambda: not world.queue())


async def test_a_net_diff_brings_back_ignored_files_and_gits_history(world, git):
    new_repository(world.root)
    world.write({".gitignore": "notes/\n", "notes/plan": "my plan\n"})
    world.cli("checkpoint", world.root)
    for name in ("notes", ".git"):
        shutil.rmtree(world.root / name)
    async with ConsoleApp(world.gate, watch=False).run_test(size=(120, 44)) as pilot:
        person = Person(pilot)
        await person.press("h")
        await person.sees("◆ checkpoint 1")
        await person.press("o")
        await person.sees("1 path", "− my plan", ".git is gone")
        await person.press("u")
        await person.sees("Take back all of it?", "+ my plan", "with its history")
        await person.decide("enter")
        await person.sees("Nothing has changed since checkpoint 1")
    assert world.read("notes/plan") == b"my plan\n" and b"Start" in run_git(world.root, "log")


async def test_a_landed_task_is_one_diff_that_is_taken_back_by_hunk_by_file_and_whole(world):
    world.configure(ALLOW)
    world.write({"a.py": numbered(30), "docs/x": "x\n", "docs/y": "y\n"})
    before, agent = snapshot(world.root), world.serve()
    agent.call("edit_file", path="a.py", edits=edit("line 2\n", "two\n"))
    world.write({"a.py": numbered(30, l2="two", l29="formatted")})
    shutil.rmtree(world.root / "docs")
    async with ConsoleApp(world.gate, watch=False).run_test(size=(120, 44)) as pilot:
        person = Person(pilot)
        await person.press("h")
        await person.sees("1 change", "◆ checkpoint 1", "before task 1", "+ two")
        await person.press("o")
        await person.sees("since before task 1", "3 paths", "gate and outside", "+ formatted")
        await person.press("n", "space")
        await person.sees("not kept", "2 lines to take back")
        await person.press("u")
        await person.sees("Take back 2 lines?", "perhaps by you: a.py")
        await person.decide("enter")
        await person.sees_no("formatted")
        assert world.read("a.py").decode() == numbered(30, l2="two")
        await person.press("end", "u")
        await person.sees("Take back 1 file?")
        await person.decide("enter")
        await person.sees("2 paths")
        assert [path.name for path in (world.root / "docs").iterdir()] == ["y"]
        await person.press("home", "u")
        await person.sees("Take back all of it?")
        await person.decide("enter")
        await person.sees("Nothing has changed since before task 1")
    assert snapshot(world.root) == before
