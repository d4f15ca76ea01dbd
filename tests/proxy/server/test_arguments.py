"""Sloppy arguments are understood or refused, and never taken for something else."""

import pytest

from tests.support.world import edit, numbered, snapshot


@pytest.fixture
def agent(world):
    world.write({"a.txt": numbered(3), "src/b.py": "word\n", "old.txt": b"caf\xe9\n"})
    world.configure('[[rule]]\naction = "allow"\npaths = ["**"]\n')
    return world.serve()


def test_other_spellings_and_blanks_for_what_is_not_used(agent):
    for arguments, text in [
        ({"start_line": 2, "EndLine": 2}, "line 2\n"),
        ({"head": 1, "tail": 0}, "line 1"),
        ({"head": 0, "tail": 0}, numbered(3)),
        ({"head": 0, "tail": 0, "startLine": 3}, "line 3\n"),
        ({"head": "", "tail": "null", "encoding": ""}, numbered(3)),
    ]:
        assert agent.call("read_text_file", path="a.txt", **arguments).ok == text


def test_json_text_may_hold_bare_line_breaks_but_not_half_a_character(world, agent):
    half = agent.call("edit_file", path="a.txt", edits=r'{"oldText": "1", "newText": "\udc80"}')
    assert "edits.0: Input should be an object" in half.refusal
    assert agent.call(
        "edit_file", path="a.txt", edits='[{"old_text":"1\nline 2","new_text":""}]'
    ).ok
    assert world.read("a.txt") == b"line \nline 3\n"


def test_a_wish_that_a_tool_cannot_honour_writes_nothing(world, agent):
    before = snapshot(world.root)
    assert "+x" in agent.call("edit_file", path="a.txt", edits=edit("line 1", "x"), dry_run=True).ok
    wishes = {"dryRun": True, "append": 1, "mode": "a", "preview": True, "check": "true"}
    for name, value in wishes.items():
        reply = agent.call("write_file", path="a.txt", content="eA==", **{name: value})
        assert f"it has no `{name}`" in reply.refusal and "ignored" not in reply.refusal
    coded = {"path": "a.txt", "content": "eA==", "encoding": "base64"}
    assert "Unknown encoding 'base64'" in agent.call("write_file", **coded).refusal
    assert "it has no `encoding`" in agent.call("append_text_file", **coded).refusal
    assert "`dry_run`" in agent.call("delete_path", path="a.txt", dry_run="true").refusal
    assert snapshot(world.root) == before
    harmless = {"encoding": "UTF-8", "append": False, "mode": None, "sessionId": "7"}
    assert agent.call("write_file", path="a.txt", content="x", overwrite=True, **harmless).ok
    assert agent.call("move_file", source="a.txt", destination="moved.txt", overwrite=False).ok


@pytest.mark.parametrize("wish", [{"overwrite": False}, {"create_only": "true"}])
def test_a_write_that_must_not_replace_makes_only_a_new_file(world, agent, wish):
    before = world.read("a.txt")
    refusal = agent.call("write_file", path="a.txt", content="x", **wish).refusal
    assert "already exists" in refusal and "ignored" not in refusal
    assert agent.call("write_file", path="new.txt", content="x", **wish).ok
    assert (world.read("a.txt"), world.read("new.txt")) == (before, b"x")


def test_a_file_manager_call_of_blanks_empties_no_file(world, agent):
    manager = world.serve("--dialect", "file-manager")
    blanks = manager.call("update_file", path="a.txt", content="", old_text="", new_text="")
    assert "Give either" in blanks.refusal
    assert "Delete what it holds first" in manager.call("delete_file", path="src").refusal


def test_a_search_finds_nothing_only_where_there_is_nothing(agent):
    for glob in ("src", "src/", "./src"):
        assert "b.py:1:word" in agent.call("search_text", path=".", pattern="word", glob=glob).ok
    assert "old.txt that are not valid" in agent.call("search_text", path=".", pattern="café").ok


def test_malformed_parameters_are_named(agent):
    assert "uri: Field required" in agent.request("resources/read").reply().refusal
    call = {"name": "read_text_file", "arguments": []}
    assert "arguments: Input should be" in agent.request("tools/call", call).reply().refusal
