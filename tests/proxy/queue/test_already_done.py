"""A change that someone else has made meanwhile never turns into a revert of their work."""

import pytest

from tests.support.world import edit, numbered

THEIRS = numbered(20, l5="fixed", l15="my own work")
CALLS = {
    "write": ("write_file", {"content": numbered(20, l5="fixed")}, THEIRS),
    "edit": ("edit_file", {"edits": edit("line 5\n", "fixed\n")}, THEIRS),
    "insertion": (
        "edit_file",
        {"edits": edit("line 5\n", "line 5\nnew\n")},
        numbered(20, l5="line 5\nnew", l15="my own work"),
    ),
    "append": ("append_text_file", {"content": "end\n"}, numbered(20, l2="mine") + "end\n"),
    "patch": ("apply_patch", {"patch": "--- a\n+++ a\n@@ -5 +5 @@\n-line 5\n+fixed\n"}, THEIRS),
}


@pytest.mark.parametrize("noticed_by", [["pending"], ["approve", 1]], ids=["look", "approval"])
@pytest.mark.parametrize("name", CALLS)
@pytest.mark.slow_cases
def test_it_ends_as_already_done(world, agent, name, noticed_by):
    tool, arguments, theirs = CALLS[name]
    world.write({"a": numbered(20)})
    _, sent = world.held(agent, tool, path="a", **arguments)
    world.write({"a": theirs})
    world.cli(*noticed_by)
    assert "Someone else had made this change" in sent.reply().ok
    assert world.read("a").decode() == theirs
    assert [entry["state"] for entry in world.json("log")] == ["applied"]


def test_a_staging_agent_hears_of_it_and_keeps_what_it_built_on_top(world):
    world.write({"a": numbered(20)})
    agent = world.serve("--stage")
    assert agent.call("write_file", path="a", content=numbered(20, l5="fixed")).ok
    assert agent.call("edit_file", path="a", edits=edit("line 10", "ten")).ok
    world.write({"a": THEIRS})
    assert [entry["id"] for entry in world.json("pending")] == [2]
    content, messages = agent.call("read_text_file", path="a").texts
    assert content == THEIRS.replace("line 10", "ten") and "already done" in messages


def test_the_same_line_appended_twice_is_written_twice(world, agent):
    world.write({"a": "x\n"})
    for content in ("again\n", "again\n"):
        world.held(agent, "append_text_file", path="a", content=content)
    world.approve(1)
    assert [entry["id"] for entry in world.json("pending")] == [2]
    world.approve(2)
    assert world.read("a") == b"x\nagain\nagain\n"
