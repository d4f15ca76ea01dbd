"""Roots, activity, history and help."""

import threading

import pytest

from console.app.app import ConsoleApp
from console.history.activity_list import KEPT
from console.look import keys, symbols
from proxy.gate import startup
from tests.support.person import Person
from tests.support.world import numbered

pytestmark = pytest.mark.anyio


async def test_roots_follow_agents_and_with_none_it_says_how_to_connect(world, person):
    await person.sees("give an agent a task", "writegate install", "writegate serve")
    agent = world.serve("--read-only", name="zed")
    await person.sees("1 agent", "zed ro")
    agent.process.kill()
    await person.sees("give an agent a task")


async def test_it_claims_nothing_before_it_has_looked(world, monkeypatch):
    world.serve("--hold", "0").call("write_file", path="a.txt", content="x")
    may_look = threading.Event()
    monkeypatch.setattr(startup, "tidy", lambda gate: may_look.wait())
    async with ConsoleApp(world.gate).run_test() as pilot:
        person = Person(pilot)
        await person.sees("Queue", "Roots", "Activity")
        early = person.screen
        may_look.set()
        await person.sees("1 waiting", "tester")
    assert "No" not in early


async def test_a_queue_that_cannot_be_read_is_not_called_empty(world, person):
    world.serve("--hold", "0").call("write_file", path="a.txt", content="x")
    await person.sees("1 waiting")
    world.gate.db.query("ALTER TABLE clock RENAME TO stopped")
    await person.sees("the queue cannot be read")
    assert "othing is waiting" not in person.screen and "No agent" not in person.screen
    world.gate.db.query("ALTER TABLE stopped RENAME TO clock")
    await person.sees("1 waiting", "+ x")


async def test_a_root_is_added_and_revoked_for_a_running_agent(world, agent, person):
    (world.outside / "notes").mkdir()
    await person.sees("tester rw")
    await person.press("plus")
    await person.answer("Add a folder", "~/nope")
    await person.hears("does not exist")
    await person.press("plus")
    await person.answer("Add a folder", "~/notes")
    await person.sees("Added ~/notes")
    assert agent.call("list_directory", path="~/notes").failed is False
    await person.click("~/notes   ")
    await person.press("minus")
    await person.answer("will no longer reach ~/notes")
    await person.sees("Revoked")
    assert "Access denied" in agent.call("list_directory", path="~/notes").refusal


async def test_a_grant_is_one_key_and_is_listed_until_revoked(world, agent, person):
    world.held(agent, "write_file", path="docs/a.md", content="a")
    await person.decide("g")
    await person.answer("Grant writes?")
    await person.sees(" granted")
    assert agent.call("write_file", path="docs/b.md", content="b").ok
    await person.click(" granted")
    await person.press("minus")
    await person.answer("will have to ask again")
    await person.sees_no(" granted")
    world.held(agent, "write_file", path="docs/c.md", content="c")


async def test_activity_tells_the_gate_from_a_shell_and_keeps_its_size(world, agent, person):
    await person.until(lambda: person.app.feed.watched)
    world.approved(agent, "write_file", path="a.txt", content="a")
    world.write({"b.txt": "b"})
    await person.sees("approved #1", "b.txt", "1 outside the gate")
    world.write({f"{number}.txt": "" for number in range(KEPT + 500)})
    await person.sees(f"the last {KEPT:,} of 2,502 events")
    assert len(person.app.main.activity.rows) == KEPT


async def test_activity_grows_as_it_is_selected_and_the_diff_has_most_of_the_width(
    world, agent, person
):
    main = person.app.main
    await person.until(lambda: person.app.feed.watched)
    world.write({f"{number}.txt": "" for number in range(30)})
    await person.sees("30 outside the gate")
    await person.press("shift+tab")
    await person.until(lambda: main.activity.size.height == 12)
    await person.press("shift+tab")
    await person.until(lambda: main.activity.size.height == 4)
    await person.sees("+ add folder")
    assert main.review.outer_size.width >= 86


@pytest.mark.parametrize("size", [(80, 24)])
async def test_a_small_terminal_gives_its_room_to_the_diff(world, agent, person):
    main = person.app.main
    await person.until(lambda: person.app.feed.watched)
    for number in range(6):
        world.held(agent, "write_file", path=f"{number}.txt", content="x")
    world.write({"mine.txt": ""})
    await person.sees("6 waiting", "Activity  mine.txt", "Roots  ", "c comment  R send back")
    await person.until(lambda: main.review.diff.size.height == 14)
    await person.click("Roots")
    await person.sees("─ Roots ─", "tester rw", "─ Activity ─", "+ add folder")
    await person.press("shift+tab")
    await person.until(lambda: main.review.diff.size.height == 14)
    await person.click("mine.txt")
    await person.sees("u undo", "─ Activity ─")


async def test_u_shows_the_undo_before_it_writes(world, agent, person):
    world.write({"a.txt": "old\n"})
    world.approved(agent, "write_file", path="a.txt", content="new\n")
    await person.press("u")
    await person.sees("Undo #1?", "− new", "+ old")
    assert world.read("a.txt") == b"new\n"
    await person.decide("enter")
    await person.sees("Undid #1")
    assert world.read("a.txt") == b"old\n"


async def test_the_history_is_filtered_and_several_changes_are_undone(world, agent, person):
    for name in ("a.py", "b.py", "c.md"):
        world.approved(agent, "write_file", path=name, content=f"in {name}\n")
    world.held(agent, "write_file", path="d.py", content="in d.py\n")
    world.cli("reject", 4, "--reason", "too soon")
    await person.press("h")
    await person.sees("4 changes", "Rejected by", "too soon", "+ in d.py")
    await person.press("slash")
    await person.answer("Filter", "*.py state:applied")
    await person.sees("2 changes", "filter: *.py")
    await person.press("home", "space", "space", "u")
    await person.sees("Undo #2, #1?")
    await person.decide("enter")
    await person.sees("Undid #2, #1")
    assert [path.name for path in world.root.iterdir()] == ["c.md"]


async def test_a_long_diff_scrolls_to_its_end(world, agent, person):
    world.held(agent, "write_file", path="big.py", content=numbered(100_000))
    await person.sees("+100,000", "+ line 1 ")
    await person.press("tab", "end")
    await person.sees("100000 + line 100000")


async def test_a_broken_config_is_shown_with_its_line(world, person):
    world.configure("\nhold = soon\n")
    await person.sees("No rule allows anything", "line 2")
    world.configure("")
    await person.sees_no("No rule allows")


@pytest.mark.parametrize("size", [(120, 110)])
async def test_the_help_and_the_palette_come_from_the_table_of_keys(person):
    await person.press("question_mark")
    await person.sees(*(key.help for group in keys.GROUPS.values() for key in group))
    await person.press("tab")
    await person.sees(*(symbol.meaning for group in symbols.GROUPS.values() for symbol in group))
    await person.press("escape", "ctrl+p", *"history")
    await person.answer("h  Open the history")
    await person.sees("─ History")
