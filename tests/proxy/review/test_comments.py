"""Comments are made from the command line, follow their lines, and reach the agent once."""

import pytest

from proxy.gate.kept_folders import KeptFolders
from proxy.store.prune import saved_content
from tests.support.world import edit, numbered


@pytest.fixture
def stager(world):
    world.write({"src/a.py": numbered(20)})
    agent = world.serve("--stage")
    agent.call("edit_file", path="src/a.py", edits=edit("line 10\n", "total = 1\n"))
    return agent


def heard(agent):
    return agent.call("list_allowed_directories").text


def places(world):
    found = world.json("comments")
    return [(c["path"], c["line"], c["line_text"], c["outdated"]) for c in found]


def test_requested_changes_keep_the_set_and_arrive_together_and_once(world, stager):
    stager.call("write_file", path="b.md", content="one\ntwo\nthree\n")
    world.cli("comment", 1, "src/a.py:10", "Why one?")
    world.cli("comment", 2, "b.md:2-3", "-", input="\ufeffTwo lines,\r\nfrom a pipe.\r\n")
    world.cli("comment", 2, world.root / "b.md", "Rename this.")
    assert "Why one?" not in heard(stager)
    said = world.cli("request-changes", "--task", 1, "--reason", "Close.").stdout
    assert "4 comments wait for the agent's next call" in said
    assert {(c["sent"], c["waiting"]) for c in world.json("comments")} == {(None, True)}
    told = heard(stager)
    assert told.endswith(
        "quotes the lines.\n\nClose.\n\nb.md\nRename this.\n\n"
        "b.md:2-3\n> two\n> three\nTwo lines,\nfrom a pipe.\n\nsrc/a.py:10\n> total = 1\nWhy one?"
    )
    assert "stays pending" in told
    assert len(world.queue()) == 2
    assert "Why one?" not in heard(stager)
    assert all(comment["sent"] for comment in world.json("comments", "--task", 1))
    assert "no comment to send" in world.cli("request-changes", "--task", 1, status=1).stderr
    world.cli("approve", "--task", 1)
    assert "Why one?" not in heard(stager)


def test_a_comment_follows_its_line_through_edits_a_save_and_a_move(world, stager):
    world.cli("comment", 1, "src/a.py:10", "Why one?")
    stager.call("edit_file", path="src/a.py", edits=edit("line 2\n", "line 2\nand\nmore\n"))
    assert places(world) == [("src/a.py", 12, "total = 1", False)]
    world.write({"src/a.py": numbered(20).replace("line 6\n", "")})
    assert places(world) == [("src/a.py", 11, "total = 1", False)]
    stager.call("move_file", source="src", destination="lib")
    stager.call("edit_file", path="lib/a.py", edits=edit("total = 1\n", "# sum\ntotal = 2\n"))
    assert places(world) == [("lib/a.py", 12, "total = 2", True)]
    world.cli("reject", "--task", 1)
    assert "lib/a.py:12\n> total = 2\n(It has changed since." in heard(stager)


def test_a_decision_takes_only_the_comments_on_its_own_files(world, stager):
    stager.call("write_file", path="b.md", content="one\n")
    world.cli("comment", 1, "src/a.py:10", "Fine for now.")
    world.cli("comment", 2, "b.md:1", "Not this.")
    world.cli("approve", 1)
    told = heard(stager)
    assert "approved change 1" in told and "Fine for now." in told and "Not this." not in told
    world.cli("reject", 2, "--reason", "First line.\nSecond line.")
    told = heard(stager)
    assert "First line.\nSecond line." in told and "b.md:1\n> one\nNot this." in told


def test_lines_are_numbered_as_a_partial_approval_leaves_them(world, agent):
    world.write({"a.txt": numbered(40)})
    content = numbered(40, l2="two\nmore", l30="thirty")
    number, sent = world.held(agent, "write_file", path="a.txt", content=content)
    world.cli("comment", number, "a.txt:31", "Spell it out.")
    world.cli("approve", number, "--hunks", 2)
    assert "a.txt:30\n> thirty\nSpell it out." in sent.reply().text


@pytest.mark.parametrize("decision", [("reject", 1), ("request-changes", "--task", 1)])
def test_a_held_call_is_rejected_with_its_comments(world, agent, decision):
    _, sent = world.held(agent, "write_file", path="a.txt", content="hello\n")
    world.cli("comment", 1, "a.txt:1", "Say goodbye.")
    world.cli(*decision)
    reply = sent.reply()
    assert reply.failed and "a.txt:1\n> hello\nSay goodbye." in reply.text
    assert not (world.root / "a.txt").exists()


def test_an_agent_that_comes_back_hears_them_and_for_another_they_are_a_prompt(world, stager):
    world.cli("comment", 1, "src/a.py:10", "Why \x1b[2J one?")
    stager.close()
    assert "--prompt" in world.cli("request-changes", "--task", 1).stderr
    prompt = world.cli("comments", "--task", 1, "--prompt").stdout
    assert prompt.endswith("src/a.py:10\n> total = 1\nWhy ␛[2J one?\n")
    assert "\x1b" not in world.cli("comments").stdout
    world.cli("approve", "--task", 1)
    assert "Why \x1b[2J one?" in heard(world.serve("--stage"))


def test_a_comment_that_no_agent_has_yet_can_be_taken_back(world, stager):
    world.cli("comment", 1, "src/a.py:10", "Why one?")
    world.cli("request-changes", "--task", 1, "--reason", "Never mind.")
    world.cli("comments", "--remove", 2)
    assert "waiting for the agent" in world.cli("comments").stdout
    told = heard(stager)
    assert "Why one?" in told and "Never mind." not in told


def test_more_than_fits_in_a_reply_comes_in_the_next(world, stager):
    for number in range(8):
        world.cli("comment", 1, "src/a.py:10", f"mark{number} {'x' * 9000}")
    world.cli("request-changes", "--task", 1)
    first, second = heard(stager), heard(stager)
    assert "More comments follow" in first and "More comments follow" not in second
    assert all((first + second).count(f"mark{number}") == 1 for number in range(8))


def test_pruning_keeps_the_text_that_a_comment_follows_its_line_from(world, stager, monkeypatch):
    world.cli("comment", 1, "src/a.py:10", "Why one?")
    world.write({"src/a.py": "mine\n" + numbered(20)})
    world.cli("pending")
    monkeypatch.setattr(saved_content, "_UNCLAIMED_SECONDS", -10)
    saved_content.prune(world.gate.db, world.gate.blobs, KeptFolders(world.gate, 0), 0, 0)
    assert places(world) == [("src/a.py", 11, "total = 1", False)]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (("comment", 1, "src/a.py:21", "x"), 1, "There is no line 21"),
        (("comment", 1, "src/a.py:0", "x"), 1, "There is no line 0"),
        (("comment", 1, "src/a.py:5-3", "x"), 2, "comes before"),
        (("comment", 1, "a.py:1", "x"), 1, "does not touch a.py. It has src/a.py"),
        (("comment", 1, "src/a.py:1", " \n"), 1, "is empty"),
        (("comment", 1, "src/a.py:1", "x" * 10_001), 1, "10,000 characters"),
        (("comment", 9, "src/a.py:1", "x"), 1, "no change 9"),
        (("comments", "--task", 9), 1, "no task 9"),
        (("comments", "--remove", 9), 1, "no comment 9"),
        (("request-changes",), 2, "--task"),
    ],
    ids=lambda value: str(value)[:30],
)
@pytest.mark.slow_cases
def test_a_mistake_is_named_and_stores_nothing(world, stager, arguments, status, cause):
    assert cause in world.cli(*arguments, status=status).stderr
    assert not world.gate.reviews.comments()


@pytest.mark.parametrize("decision", ["approve", "reject", "request-changes"])
def test_a_decision_says_when_its_comments_reach_nobody(world, stager, decision):
    stager.call("write_file", path="b.md", content="one\n")
    world.cli("comment", 2, "b.md", "Heard.")
    assert "not connected" not in world.cli("approve", 2).stderr
    stager.close()
    world.cli("comment", 1, "src/a.py:10", "Why one?")
    assert "writegate comments --task 1 --prompt" in world.cli(decision, "--task", 1).stderr
