"""A person reviews a set like a pull request: by lines, with comments, and in rounds."""

import re
import threading

import pytest
from textual import events

from console.review.review_document import ReviewDocumentBuilder
from proxy.change import intents
from proxy.change.kinds import Kind
from proxy.change.nodes import File, Link, Meta
from proxy.change.records import Agent
from proxy.gate.session import Session
from tests.support.wire import DEADLINE
from tests.support.world import Symlink, edit, numbered, snapshot

pytestmark = pytest.mark.anyio


@pytest.fixture
def stager(world):
    world.write({"a.txt": numbered(40), "b.txt": numbered(5)})
    agent = world.serve("--stage")
    agent.call("write_file", path="a.txt", content=numbered(40, l2="first", l30="second"))
    agent.call("write_file", path="b.txt", content=numbered(5, l2="two", l3="three"))
    return agent


def heard(agent):
    return agent.call("list_allowed_directories").text


async def view(person, *texts):
    await person.sees(*texts)
    await person.until(lambda: person.app.main.review.guard.is_shown)
    await person.press("v")


@pytest.fixture
def loading(monkeypatch):
    """No diff arrives until it is set."""
    go, read = threading.Event(), ReviewDocumentBuilder.read
    monkeypatch.setattr(
        ReviewDocumentBuilder, "read", lambda *given: go.wait(DEADLINE) and read(*given)
    )
    yield go
    go.set()


@pytest.mark.parametrize("key", ["a", "A"])
@pytest.mark.slow_cases
async def test_what_is_left_out_of_a_file_stays_out_of_its_set(world, stager, person, key):
    await person.click("~ a.txt")
    await person.sees("#1 write", "hunk 1 of 2")
    await person.press("space", "j")
    await person.sees("#2 write")
    await person.press("J", "J", "space", "J", "J", "space")
    await person.sees("2 lines left out")
    await person.click("review tester")
    await person.sees("4 lines left out", "left out [ ] hunk 1 of 2")
    await person.decide(key)
    await person.answer("you left out")
    await person.sees("nothing waiting")
    assert world.read("a.txt").decode() == numbered(40, l30="second")
    assert world.read("b.txt").decode() == numbered(5, l2="two")
    told = heard(stager)
    assert "NOT on disk" in told and "+first" in told and "+three" in told and "+two" not in told


async def test_lines_are_chosen_in_a_file_that_the_set_moves(world, stager, person):
    stager.call("move_file", source="b.txt", destination="c.txt")
    await person.click("→ c.txt")
    await person.sees("from  b.txt", "2 changes")
    await person.click("+ two")
    await person.press("V", "J", "space")
    await person.decide("a")
    await person.sees("1 waiting")
    assert world.read("c.txt") == b"line 1\nline 4\nline 5\n"
    assert not (world.root / "b.txt").exists()


async def test_a_choice_outlasts_an_arrival_but_not_a_new_diff_of_its_file(world, stager, person):
    await person.sees("hunk 1 of 2", "+ three")
    await person.press("space")
    stager.call("write_file", path="0.txt", content="ahead of it\n")
    await person.sees("+ ahead of it", "3 of 4 hunks chosen")
    stager.call("edit_file", path="a.txt", edits=edit("line 15\n", "later\n"))
    await person.sees("+ later")
    await person.press("A")
    await person.answer("Without what you left out of a.txt")
    await person.hears("has changed since part of it was left out")
    await person.decide("a")
    await person.sees("that you left out earlier: the diff of a.txt is")
    assert len(world.queue()) == 4


async def test_comments_are_written_edited_removed_and_sent(world, stager, person):
    await person.click("+ two")
    await person.sees("space leave out  c comment", "V range")
    await person.press("shift+down", "c")
    await person.sees("Comment on b.txt:2-3")
    await person.press(*"a [b]r", "ctrl+j")
    person.app.post_message(events.Paste("pasted\r\n\x1blines"))
    await person.answer("␛lines")
    await person.sees("On lines 2–3", "▌ a [b]r", "▌ pasted", "not sent yet", "✎1")
    await person.click("− line 2")
    await person.press("c")
    await person.answer("a.txt:2, as it was", "keep")
    await person.click("▌ keep")
    await person.press("c")
    await person.answer("Edit the comment", " it")
    await person.sees("▌ keep it")
    await person.press("escape", "c")
    await person.answer("Comment on a.txt ", "oops")
    await person.click("▌ oops")
    await person.press("X")
    await person.sees_no("oops")
    await person.press("R")
    await person.answer("Send back to tester, with 2 comments")
    await person.sees("sent back tester", "2 comments wait for", "waiting for the agent")
    await person.sees_no("not sent yet")
    comments = (
        "a.txt:2 (in the old text: the change removes this)\n> line 2\nkeep it\n\n"
        "b.txt:2-3\n> two\n> three\na [b]r\npasted\n␛lines"
    )
    assert heard(stager).endswith(comments)
    await person.press("y")
    await person.until(lambda: person.app.clipboard.endswith(comments))
    stager.call("edit_file", path="b.txt", edits=edit("three\n", "3\n"))
    await person.sees("review tester", "On lines 2–3, changed since")


async def test_a_comment_on_a_folded_line_brings_it_into_sight(world, stager, person):
    await person.sees("21 unchanged lines")
    world.cli("comment", 1, "a.txt:15", "And here?")
    await person.sees("9 unchanged lines", "line 15", "▌ And here?", "11 unchanged lines")


async def test_a_pasted_reason_keeps_its_lines(world, agent, person):
    _, sent = world.held(agent, "write_file", path="a.txt", content="hello\n")
    await person.sees("+ hello")
    await person.press("J", "c")
    await person.answer("Comment on a.txt:1", "hm")
    await person.sees("▌ hm")
    await person.press("r")
    await person.sees("Reject #1 new a.txt, with 1 comment")
    person.app.post_message(events.Paste("one\ntwo"))
    await person.answer("two")
    told = (await person.reply(sent)).text
    assert "Reason: one\ntwo" in told and "a.txt:1\n> hello\nhm" in told


async def test_a_second_round_shows_only_what_changed_since_it_was_viewed(world, stager, person):
    await view(person, "2 changes")
    await view(person, "#1 write")
    await view(person, "#2 write")
    await person.sees("All viewed", "2 of 2 viewed", "✓ viewed", "▸ ◆ review")
    assert "first" not in person.screen
    stager.call("edit_file", path="a.txt", edits=edit("line 15\n", "later\n"))
    await person.sees("Only what changed since you viewed", "+ later", "1 of 2 viewed", "↻")
    assert "first" not in person.screen
    await person.press("space")
    await person.hears("Press d")
    await person.press("d")
    await person.sees("+ first", "+ later", "+ second", "This is the whole diff")
    await person.press("f")
    await person.sees("+ three")
    await person.press("b")
    # With another file on disk, the earlier look no longer tells what the change would do.
    await person.press("d")
    world.write({"a.txt": numbered(40, l2="mine")})
    await person.sees("− mine", "+ first", "+ later")


@pytest.mark.proof
async def test_thirty_files_take_a_key_each_and_one_approval(world, person):
    agent = world.serve("--stage")
    for number in range(10, 40):
        agent.call("write_file", path=f"d{number % 3}/{number}.txt", content=f"in {number}\n")
    await view(person, "30 changes")
    for number in sorted(range(10, 40), key=lambda number: number % 3):
        await view(person, f"new d{number % 3}/{number}.txt")
    await person.sees("30 of 30 viewed")
    await person.decide("a")
    await person.answer("Approve 30 changes?")
    await person.sees("nothing waiting")
    assert len(snapshot(world.root)) == 33


async def test_the_queue_is_grouped_and_approve_all_keeps_to_a_project(world, agent, person):
    world.held(agent, "write_file", path="a.txt", content="a\n")
    await person.sees("▸ 1 new")
    assert "held" not in person.screen
    (other := world.outside / "other").mkdir()
    world.serve("--stage", roots=[other], name="two").call("write_file", path="b", content="b\n")
    world.held(agent, "write_file", path="c.txt", content="c\n")
    await person.sees("3 waiting", "~/other", "asking tester", "▸ 1 new")
    order = [person.screen.index(row) for row in (" 1 new", " 3 new", "review two")]
    assert order == sorted(order)
    await person.press("k", "j", "j")
    await person.sees("▸ ◆ review two")
    await person.press("A")
    await person.answer("Approve 1 change in ~/other?")
    await person.sees("2 waiting")
    assert (list(snapshot(other)), list(snapshot(world.root))) == (["b"], [])
    await person.sees_no("asking tester")


async def test_what_a_command_made_of_a_project_is_listed_and_chosen_from(world, person):
    world.write({"a.txt": "1\n2\n", "run.sh": "go\n", "old.txt": "moved\n"})
    agent = Agent(name="codemod", roots=(str(world.root),))
    session = Session(world.gate, agent, {"stage": True}, way="run")

    def file(text, mode=0o644):
        return File.of(text.encode(), Meta(mode))

    for transition in [
        intents.Transition("a.txt", file("1\n2\n"), file("one\ntwo\n")),
        intents.Transition("run.sh", file("go\n"), file("go\n", 0o755)),
        intents.Transition("new.txt", file("moved\n"), file("moved\n"), "old.txt"),
        intents.Transition("logo", None, file("\0\1")),
    ]:
        session.propose("run", intents.Transform((transition,), Kind.UPDATE))
    await person.sees("~ a.txt", "+ logo", "→ new.txt", "~ run.sh", "Mode 644 becomes 755")
    await person.sees("Creates a binary file")  # The diff can be one change behind the list.
    await person.waits_for_rest()
    await person.click("+ two")
    await person.press("space", "J", "space")
    await person.sees("1 line and 1 file left out")
    await person.decide("a")
    await person.sees("4 paths: 2 changed, 1 moved, 1 new")
    await person.answer("Without the 1 line and 1 file")
    await person.sees("nothing waiting")
    assert snapshot(world.root) == {
        "a.txt": ("0o100644", b"one\n"),
        "new.txt": ("0o100644", b"moved\n"),
        "run.sh": ("0o100755", b"go\n"),
    }
    session.close()


async def test_links_modes_and_moves_are_put_in_words(world, person):
    world.write({"a.txt": "a\n", "run.sh": "go\n", "latest": Symlink("a.txt")})
    agent = Agent(name="codemod", roots=(str(world.root),))
    session, text = Session(world.gate, agent, {"stage": True}, way="run"), File.of(b"a\n")
    for transition in [
        intents.Transition("latest", Link("a.txt"), Link("b.txt")),
        intents.Transition("lib", None, Link("src")),
        intents.Transition("run.sh", *(File.of(b"go\n", Meta(mode)) for mode in (0o644, 0o755))),
        intents.Transition("b.txt", text, text, "a.txt"),
    ]:
        session.propose("run", intents.Transform((transition,)))
    await person.sees("leads to a.txt,", "will lead to b.txt.", "Creates a link to src.")
    assert re.search(r"~ latest +link", person.screen)
    assert re.search(r"~ run.sh +mode", person.screen)
    await person.click("→ b.txt")
    await person.sees("#4 update a.txt → b.txt")
    session.close()


async def test_comments_for_an_agent_that_has_gone_are_one_key_from_the_clipboard(stager, person):
    stager.close()
    await person.sees("(agent gone)")
    await person.press("R")
    await person.answer("What should be different?", "less")
    await person.hears("Press y")
    await person.press("y")
    await person.until(lambda: person.app.clipboard.endswith("\n\nless"))


@pytest.mark.parametrize("key", ["a", "r", "A"])
@pytest.mark.slow_cases
async def test_a_decision_says_when_its_comments_reach_nobody(world, stager, person, key):
    stager.close()
    world.cli("comment", 1, "a.txt:2", "why?")
    await person.sees("(agent gone)", "▌ why?", "✎1")
    await person.decide(key)
    await person.answer("esc cancel")
    await person.hears("writegate comments --task 1 --prompt")
    note = " (the pending work no longer changes this file)" if key == "r" else ""
    assert f"a.txt:2{note}\n> first\nwhy?" in world.cli("comments", "--task", 1, "--prompt").stdout


async def test_a_cancelled_comment_comes_back_in_its_place_until_it_is_saved(world, stager, person):
    await person.click("+ first")
    await person.press("c", *"half", "escape", "J", "c")
    await person.sees("Comment on a.txt:3", "For the agent")
    await person.press("escape", "K", "c")
    await person.answer("Comment on a.txt:2", "way")
    await person.sees("▌ halfway")
    await person.press("c")
    await person.sees("Comment on a.txt:2", "For the agent")


async def test_keys_that_overtake_a_sets_diff_are_about_all_of_it(world, stager, loading, person):
    await person.sees("review tester")
    await person.press("c")
    await person.answer("Comment on the whole set", "hm")
    loading.set()
    await person.sees("▌ On all of it", "▌ hm")
    await view(person, "2 changes")
    await view(person, "#1 write")
    await person.sees("#2 write")
    loading.clear()
    await person.press("home", "slash", *"second", "enter")
    loading.set()
    await person.sees("“second” 1 of 1")


async def test_a_sets_question_names_what_is_marked_and_counts_the_unread(world, stager, person):
    stager.call("write_file", path=".env", content="KEY=1\n")
    await view(person, "3 changes", "! The change to .env touches a file that holds secrets.")
    await view(person, "#3 new")
    await person.click("review tester")
    await person.sees("1 of 3 viewed")
    await person.decide("a")
    await person.sees("You have not viewed 2 of them.", "The change to .env")


async def test_approve_all_lists_what_a_run_deletes_as_a_delete(world, person):
    world.write({"a.txt": "a\nb\n", "b.txt": "a\nb\n"})
    agent = Agent(name="codemod", roots=(str(world.root),))
    session = Session(world.gate, agent, {"stage": True}, way="run")
    for name, new in (("a.txt", File.of(b"a\n")), ("b.txt", None)):
        session.propose(
            "run", intents.Transform((intents.Transition(name, File.of(b"a\nb\n"), new),))
        )
    await person.sees("2 waiting")
    await person.press("A")
    await person.sees("1 update, 1 delete", "2 delete b.txt", "1 update a.txt")
    session.close()


async def test_a_grant_goes_to_the_agent_that_has_taken_up_the_task(world, stager, person):
    stager.close()
    await person.sees("(agent gone)")
    again = world.serve("--stage")
    heard(again)
    await person.sees("1 agent")
    await person.decide("g")
    await person.answer("Grant writes?")
    await person.sees("Granted writes")
    again.call("write_file", path="c.txt", content="at once\n")
    assert world.read("c.txt") == b"at once\n"
