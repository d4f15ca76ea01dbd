"""A person decides at the console, and the agent hears of it."""

import asyncio
import sys
import threading

import pytest

from proxy.change.intents import Append
from proxy.change.nodes import File
from proxy.change.records import Agent
from proxy.disk.apply import transaction
from proxy.gate import forwarded
from proxy.gate.session import Session
from tests.support.wire import DEADLINE
from tests.support.world import Symlink, edit, numbered, snapshot

pytestmark = pytest.mark.anyio
THREE_HUNKS = numbered(40, l2="first", l20="second", l38="third")


def propose(world, agent, path="a.txt", content="hello\n"):
    return world.held(agent, "write_file", path=path, content=content)[1]


def use_editor(monkeypatch, world, code):
    script = world.base / "my editor.py"
    script.write_text(f"import sys, pathlib\nfile = pathlib.Path(sys.argv[1])\n{code}")
    monkeypatch.setenv("VISUAL", f"{sys.executable} '{script}'")


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
@pytest.mark.slow_cases
async def test_a_writes_one_and_r_rejects_one_with_a_reason(world, agent, person):
    first, second = propose(world, agent), propose(world, agent, "b.txt", "unwanted\n")
    await person.sees("2 waiting", "+ hello", "Roots", "Activity")
    await person.decide("a")
    assert (await person.reply(first)).ok
    await person.sees("+ unwanted")
    await person.decide("r")
    await person.answer("Reject #2", "no, q")
    assert "Reason: no, q" in (await person.reply(second)).refusal
    assert list(snapshot(world.root)) == ["a.txt"]
    await person.sees("Nothing is waiting")


async def test_a_change_can_be_approved_once_another_program_has_written(world, agent, person):
    other = Session(world.gate, Agent(name="other", roots=(str(world.root),)), {})
    number = other.propose("tool", Append("a.txt", File.of(b"theirs\n")), forwarded=True).id
    world.approve(number)
    forwarded.begin(world.gate, number)
    sent = propose(world, agent)
    await person.sees("+ hello", "Another program is still writing")
    forwarded.finish(world.gate, number, "It wrote nothing.")
    await person.sees_no("Another program is still writing")
    await person.decide("a")
    assert (await person.reply(sent)).ok


async def test_the_mouse_does_the_same(world, agent, person):
    world.write({"b.txt": numbered(40)})
    propose(world, agent)
    sent = propose(world, agent, "b.txt", THREE_HUNKS)
    await person.click("2 write")
    await person.click("11 unchanged lines")
    await person.sees("line 10")
    await person.click("hunk 1 of 3")
    await person.until(lambda: person.app.main.review.guard.is_open)
    await person.click("approve  r")
    assert (await person.reply(sent)).ok
    assert world.read("b.txt").decode() == numbered(40, l20="second", l38="third")


async def test_a_held_key_approves_only_what_was_seen(world, agent, person):
    sent = [propose(world, agent, name) for name in "abc"]
    await person.sees("3 waiting")
    guard = person.app.main.review.guard
    await person.until(lambda: guard.is_open)
    # The keyboard's clock, so that a slow machine cannot pass for a lifted finger.
    now = guard.clock()
    for _ in range(60):
        guard.clock = lambda now=(now := now + 0.03): now
        await person.press("a")
        await asyncio.sleep(0.01)
    assert (await person.reply(sent[0])).ok
    await person.app.workers.wait_for_complete()
    assert [entry.id for entry in world.queue()] == [2, 3]


async def test_a_key_straight_after_moving_approves_nothing(world, agent, person):
    for name in "ab":
        propose(world, agent, name)
    await person.sees("2 waiting")
    guard = person.app.main.review.guard
    await person.until(lambda: guard.is_open)
    guard.clock = lambda now=guard.clock(): now  # noqa: B008
    await person.press("j", "a")
    await person.sees("#2 new")
    await person.press("a")
    await person.app.workers.wait_for_complete()
    await person.hears("That key did nothing")
    assert len(world.queue()) == 2 and len(person.app._notifications) == 1


async def test_a_slow_approval_shows_how_far_it_is(world, person, monkeypatch):
    agent, may_go_on = world.serve("--stage"), threading.Event()
    for name in "abcd":
        agent.call("write_file", path=name, content=name)
    build = transaction._build

    def build_slowly(job, saved):
        if job.step.path.endswith("c"):
            may_go_on.wait(DEADLINE)
        return build(job, saved)

    monkeypatch.setattr(transaction, "_build", build_slowly)
    await person.sees("review 4 changes")
    await person.decide("a")
    await person.answer("Approve 4 changes?")
    await person.sees("Approving 4 changes", "50%")
    await person.press("a")
    await person.hears("Your last decision is not finished yet")
    may_go_on.set()
    await person.sees("✓ Approved 4 changes")


async def test_an_arrival_rings_and_counts_but_never_moves_the_selection(world, agent, person):
    await person.sees("Nothing is waiting", "tester")
    rings = []
    person.app.bell = lambda: rings.append(1)
    for waiting, name in enumerate("ab", 1):
        propose(world, agent, name)
        await person.until(lambda: person.app.title == f"({waiting}) writegate")  # noqa: B023
    await person.press("j")
    propose(world, agent, "c")
    world.cli("reject", 1)
    await person.sees("2 waiting", "3 new", "▸ 2 new", "#2 new")
    assert len(rings) == 3


async def test_approve_all_leaves_out_what_arrived_after_its_summary(world, agent, person):
    propose(world, agent)
    propose(world, agent, ".env")
    await person.sees("2 waiting")
    await person.press("A")
    await person.sees("Approve 2 changes?", ".env touches a file that holds secrets")
    propose(world, agent, "late.txt")
    await person.until(lambda: len(person.app.main.snapshot.queue) == 3)
    await person.press("enter")
    await person.sees("Approved 2 of 2", "1 waiting")
    assert sorted(snapshot(world.root)) == [".env", "a.txt"]


async def test_approve_all_claims_no_success_when_it_approved_nothing(world, agent, person):
    propose(world, agent)
    await person.sees("1 waiting")
    await person.press("A")
    await person.sees("Approve 1 change?")
    world.cli("reject", 1)
    await person.press("enter")
    await person.hears("already rejected")
    await person.waits_for_rest()
    assert "Approved" not in person.screen


async def test_hunks_are_stepped_through_and_left_out(world, agent, person):
    world.write({"a.txt": numbered(40)})
    sent = propose(world, agent, content=THREE_HUNKS)
    await person.sees("hunk 1 of 3")
    await person.press("n", "space", "n", "space", "space")
    await person.sees("2 of 3 hunks chosen", "left out")
    await person.decide("a")
    assert "+second" in (await person.reply(sent)).ok
    assert world.read("a.txt").decode() == numbered(40, l2="first", l38="third")


async def test_a_change_on_disk_replaces_the_diff_and_the_choice_of_hunks(world, agent, person):
    world.write({"a.txt": numbered(40)})
    sent = propose(world, agent, content=THREE_HUNKS)
    await person.sees("hunk 1 of 3")
    await person.press("space")
    world.write({"a.txt": numbered(40, l4="mine")})
    await person.sees("merged with it", "mine")
    assert "left out" not in person.screen
    await person.decide("a")
    await person.answer("includes the hunks that you left out")
    assert (await person.reply(sent)).ok
    assert world.read("a.txt").decode() == THREE_HUNKS.replace("line 4\n", "mine\n")


async def test_a_conflict_is_settled_in_the_editor(world, agent, person, monkeypatch):
    world.write({"a.txt": "days = 14\n"})
    sent = propose(world, agent, content="days = 7\n")
    world.write({"a.txt": "days = 30\n"})
    await person.sees("Conflict", "− days = 30", "+ days = 7")
    await person.decide("a")
    await person.sees("overwrites lines that changed on disk")
    await person.press("escape")
    both = "<<<<<<< on disk\ndays = 30\n=======\ndays = 7\n>>>>>>> proposed\n"
    use_editor(monkeypatch, world, f"assert file.read_text() == {both!r}\nfile.write_text('21\\n')")
    await person.decide("e")
    await person.sees("your edited version", "+ 21")
    assert world.read("a.txt") == b"days = 30\n"
    await person.decide("a")
    assert "-days = 7\n+21" in (await person.reply(sent)).ok
    assert world.read("a.txt") == b"21\n"


async def test_a_missing_crashed_or_cancelled_editor_loses_nothing(
    world, agent, person, monkeypatch
):
    propose(world, agent)
    monkeypatch.setenv("VISUAL", "no-such-editor")
    await person.decide("e")
    await person.hears("did not start")
    use_editor(monkeypatch, world, "")
    await person.decide("e")
    await person.sees("Left as it was")
    use_editor(monkeypatch, world, "file.write_text('half'); sys.exit(3)")
    await person.decide("e")
    await person.hears("Your text is kept")
    assert world.queue()[0].revision == 1
    use_editor(monkeypatch, world, "file.write_text(file.read_text() + ' done\\n')")
    await person.decide("e")
    await person.sees("+ half done")


async def test_a_staged_set_is_a_tree_decided_by_file_or_whole(world, person):
    world.write({"src/a.txt": numbered(40)})
    agent = world.serve("--stage")
    for number in (2, 3, 30):
        agent.call("edit_file", path="src/a.txt", edits=edit(f"line {number}\n", "new\n"))
    for name in ("src/b.txt", "src/c.txt", "src/d.txt", "gone.txt"):
        agent.call("write_file", path=name, content=f"{name}\n")
    agent.call("delete_path", path="gone.txt")
    await person.sees("8 waiting", "review tester", "~ a.txt", "+3 −3", "+ d.txt")
    await person.sees("8 changes")
    assert "gone.txt" not in person.screen
    await person.click("~ a.txt")
    await person.sees("[✓] hunk 1 of 2")
    await person.press("space")
    await person.decide("a")
    await person.sees("5 waiting", "▸     + b.txt", "+ src/b.txt")
    assert world.read("src/a.txt").decode() == numbered(40, l30="new")
    await person.decide("r")
    await person.answer("Reject #4")
    await person.sees("4 waiting")
    await person.click("review tester")
    await person.decide("a")
    await person.answer("Approve 4 changes?")
    await person.sees("nothing waiting")
    assert sorted(snapshot(world.root)) == ["src", "src/a.txt", "src/c.txt", "src/d.txt"]


async def test_hunks_that_were_left_out_stay_out(world, agent, person):
    world.write({"a.txt": numbered(40)})
    sent = propose(world, agent, content=THREE_HUNKS)
    propose(world, agent, "b.txt")
    await person.sees("2 waiting", "hunk 1 of 3")
    await person.press("space", "j")
    await person.sees("#2 new")
    await person.press("A")
    await person.answer("Left out: #1 write a.txt (you chose only some hunks)")
    await person.sees("1 waiting", "2 of 3 hunks chosen")
    await person.decide("a")
    assert (await person.reply(sent)).ok
    assert world.read("a.txt").decode() == numbered(40, l20="second", l38="third")


async def test_the_editor_starts_from_the_chosen_hunks(world, agent, person, monkeypatch):
    world.write({"a.txt": numbered(40)})
    sent = propose(world, agent, content=THREE_HUNKS)
    use_editor(monkeypatch, world, "file.write_text(file.read_text().replace('third', 'mine'))")
    await person.sees("hunk 1 of 3")
    await person.press("space")
    await person.decide("e")
    await person.sees("your edited version")
    await person.decide("a")
    assert (await person.reply(sent)).ok
    assert world.read("a.txt").decode() == numbered(40, l20="second", l38="mine")


@pytest.mark.parametrize("size", [(80, 24)])
async def test_space_acts_on_the_hunk_that_was_scrolled_to(world, agent, person):
    world.write({"a.txt": numbered(40)})
    sent = propose(world, agent, content=THREE_HUNKS)
    await person.sees("hunk 1 of 3")
    await person.press("f", "space")
    await person.sees("2 of 3 hunks chosen")
    await person.decide("a")
    assert (await person.reply(sent)).ok
    assert world.read("a.txt").decode() == numbered(40, l2="first", l38="third")


async def test_a_link_that_becomes_a_file_is_shown_as_replaced(world, person):
    world.write({"a": "a", "link": Symlink("a")})
    agent = world.serve("--stage")
    agent.call("delete_path", path="link")
    agent.call("write_file", path="link", content="text\n")
    await person.sees("~ link", "replaced", "Deletes the link to a", "+ text")


@pytest.mark.parametrize("size", [(80, 6)])
async def test_a_diff_that_has_no_room_cannot_be_approved(world, agent, person):
    propose(world, agent)
    await person.decide("a")
    await person.hears("no room")
    await person.pilot.resize_terminal(80, 10)
    await person.sees("+ hello")
    assert len(world.queue()) == 1


async def test_the_title_names_the_file_that_a_set_is_scrolled_to(world, person):
    agent = world.serve("--stage")
    for name in ("a.txt", "b.txt"):
        agent.call("write_file", path=name, content=numbered(100))
    await person.sees("review 2 changes  +200 ─")
    await person.press("f")
    await person.sees("+200  ·  a.txt")
    await person.press("tab", "end")
    await person.sees("+200  ·  b.txt")


async def test_a_staged_set_rings_once(world, person):
    agent, rings = world.serve("--stage"), []
    await person.sees("1 agent")
    person.app.bell = lambda: rings.append(1)
    for waiting, name in enumerate("abc", 1):
        agent.call("write_file", path=name, content=f"in {name}\n")
        await person.sees(f"{waiting} waiting", f"+ in {name}")
    assert len(rings) == 1


@pytest.mark.parametrize("size", [(80, 24)])
async def test_a_path_too_long_for_the_title_is_shown_whole(world, agent, person):
    name = f"start/{'x' * 40}/{'y' * 40}/end"
    world.write({name: "old\n"})
    propose(world, agent, name)
    await person.sees("start/xxx", "+ hello")
