"""The atlas and file-manager dialects, and the plain JSON-RPC methods."""

import json
import os

import pytest

from tests.support.constants import with_constant
from tests.support.world import numbered, snapshot


def plain(agent, method, **arguments):
    return agent.request(method, {"arguments": arguments})


def approved(world, sent):
    world.approve(world.waiting()[0].id)
    return sent.reply()


@pytest.mark.parametrize("dialect", ["standard", "atlas", "file-manager"])
def test_schemas_are_flat_and_annotations_true(world, dialect):
    agent = world.serve("--dialect", dialect)
    tools = agent.tools()
    assert "wait_for_change" in tools
    for word in ("$schema", "$ref", "anyOf", "oneOf", "allOf"):
        assert word not in json.dumps(tools)
    for name, tool in tools.items():
        reads = name.startswith(("read", "list", "search", "get", "stat", "directory", "wait"))
        assert tool["annotations"]["readOnlyHint"] == reads
        assert tool["description"].endswith("A person reviews it first.") != reads
    assert agent.request("prompts/list").reply().result["prompts"]


def test_atlas_is_chosen_by_its_environment_unless_a_directory_is_given(world):
    env = {"ATLAS_FILES_ROOTS": f" {world.root} {os.pathsep}{os.pathsep}{world.outside}"}
    agent = world.serve(roots=[], env=env | {"ATLAS_FILES_READONLY": "1"})
    assert list(agent.tools()) == ["list_roots", "list_directory", "read_text_file", "stat_path"]
    roots = [str(world.root), str(world.outside)]
    assert json.loads(agent.call("list_roots").ok) == {"roots": roots, "readOnly": True}
    assert world.serve(env=env).call("list_allowed_directories").ok.endswith(f":\n{world.root}")
    assert "update_file" in world.serve("--dialect", "file-manager", roots=[], env=env).tools()


def test_an_atlas_reply_stays_json_when_there_is_more_to_say(world):
    world.write({"a": numbered(20), "old": b"caf\xe9"})
    agent = world.serve("--dialect", "atlas", "--hold", "0")
    assert "not valid utf-8" in json.loads(agent.call("read_text_file", path="old").ok)["note"]
    assert agent.call("write_text_file", path="a", content=numbered(20, l1="x", l20="y")).failed
    world.approve(1, hunks=[1])
    reply = json.loads(agent.call("wait_for_change", id=1).ok)
    assert reply["bytesWritten"] == len(numbered(20, l1="x"))
    assert "only 1 of 2 hunks" in reply["note"]
    assert "is on disk" in json.loads(agent.call("wait_for_change", id=1).ok)["note"]


def test_atlas_reads_a_range_of_a_file_that_is_too_large_for_one_reply(world):
    world.write({"big": '"quoted"\n' * 900_000})
    agent = world.serve("--dialect", "atlas")
    assert "startLine=1, endLine=" in agent.call("read_text_file", path="big").refusal
    reply = json.loads(agent.call("read_text_file", path="big", startLine=7, endLine=7).ok)
    assert (reply["content"], reply["totalLines"]) == ('"quoted"', 900_001)


def test_a_long_atlas_listing_says_that_it_was_cut(world):
    world.write({f"f{number}": "" for number in range(20)})
    little_room = with_constant("proxy.server.dialects.atlas", "_ROOM", 1000)
    agent = world.serve("--dialect", "atlas", prepare=little_room)
    reply = json.loads(agent.call("list_directory", path=".").ok)
    assert 0 < reply["count"] == len(reply["entries"]) < 20
    assert f"Cut after {reply['count']} of 20" in reply["note"]


def test_file_manager(world):
    agent = world.serve("--dialect", "file-manager")
    names = {"list_directory", "read_file", "write_file", "delete_file", "update_file"}
    assert set(agent.tools()) == names | {"wait_for_change"}
    assert "No such file" in agent.call("update_file", path="d/a", content="x").refusal
    assert world.approved(agent, "write_file", path="d/a", content="one\r\n").ok
    assert world.approved(agent, "update_file", path="d/a", content="one two\r\n").ok
    assert world.approved(agent, "update_file", path="d/a", old_text=" two", new_text="").ok
    assert agent.call("read_file", path="d/a").result == {
        "content": [{"type": "text", "text": "one\r\n"}]
    }
    for wrong in ({}, {"old_text": "one"}, {"content": "x", "old_text": "one", "new_text": "1"}):
        assert "Give either" in agent.call("update_file", path="d/a", **wrong).refusal
    assert agent.call("list_directory", path="d").ok == "[FILE] a"
    assert "with content" in agent.call("delete_file", path="d").refusal
    assert world.approved(agent, "delete_file", path="d/a").ok
    assert list(snapshot(world.root)) == ["d"]


def piped(world, method, **arguments):
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"arguments": arguments}}
    return json.loads(world.cli("serve", world.root, input=json.dumps(request)).stdout)


def test_a_piped_read_is_answered_before_the_exit(world):
    world.write({"a": "é\r\n" * 4_000_000})  # more than a tool's reply may hold
    result = piped(world, "files/read", path="a")["result"]
    assert result == {"path": str(world.root / "a"), "content": world.read("a").decode()}


def test_a_piped_write_stays_in_the_queue(world):
    assert (
        "stays in the queue"
        in piped(world, "files/write", path="a", content="x")["error"]["message"]
    )
    world.cli("approve", 1)
    assert world.read("a") == b"x"


@pytest.mark.parametrize("handshake", [False, True])
def test_plain_methods(world, handshake):
    agent = world.serve() if handshake else world.launch(world.root)
    d, a, b = (str(world.root / name) for name in ("d", "d/a", "d/b"))
    written = approved(world, plain(agent, "files/write", path="d/a", content="x"))
    assert written.result == {"ok": True, "path": a}
    moved = approved(world, plain(agent, "files/renameOrMove", sourcePath=a, targetPath=b))
    assert moved.result == {"ok": True, "sourcePath": a, "targetPath": b}
    folder = {"path": d, "name": "d", "type": "directory"}
    assert plain(agent, "files/list", path=".").reply().result["entries"] == [folder]
    _, file = plain(agent, "files/list", path=".", recursive=True).reply().result["entries"]
    assert (file["path"], file["type"], file["sizeBytes"]) == (b, "file", 1)
    assert approved(world, plain(agent, "files/delete", path="d")).result == {"ok": True, "path": d}
    assert not snapshot(world.root)
    both = f"{world.root}, {world.outside},"
    added = approved(world, plain(agent, "filesystem/configureDirectories", directories=both))
    assert added.result["directories"] == [str(world.root), str(world.outside)]


def test_plain_failures_are_json_rpc_errors(world):
    world.write({os.fsdecode(b"caf\xe9"): ""})
    agent = world.launch(world.root, "--hold", "0")
    assert plain(agent, "files/list", path=".").reply().result["entries"][0]["name"] == "caf\ufffd"
    assert "No such file" in plain(agent, "files/read", path="a").reply().error["message"]
    assert "path: Field required" in plain(agent, "files/read").reply().error["message"]
    assert "params.arguments" in agent.request("files/read", {"path": "a"}).reply().refusal
    assert plain(agent, "files/other").reply().error["code"] == -32601
    for _ in range(2):
        waiting = plain(agent, "files/write", path="a", content="x").reply().error["message"]
        assert "change 1 still waits" in waiting
    assert "Repeat this call" in waiting
    world.cli("reject", 1, "--reason", "no")
    assert "Reason: no" in plain(agent, "files/write", path="a", content="x").reply().refusal


@pytest.mark.parametrize(
    ("dialect", "write", "read"),
    [("atlas", "write_text_file", "read_text_file"), ("file-manager", "write_file", "read_file")],
)
def test_staged_changes_are_read_and_their_news_comes_once(world, dialect, write, read):
    agent = world.serve("--stage", "--dialect", dialect)
    staged = agent.call(write, path="a", content="mine").ok
    assert "is staged" in staged
    assert dialect != "atlas" or json.loads(staged)["staged"]
    assert "mine" in agent.call(read, path="a").ok
    assert plain(agent, "files/read", path="a").reply().result["content"] == "mine"
    world.cli("reject", 1, "--reason", "not so")
    assert "not so" in agent.call("list_directory", path=".").texts[1]
    assert len(agent.call("list_directory", path=".").texts) == 1

    assert plain(agent, "files/write", path="b", content="x").reply().result["staged"]
    world.cli("reject", 2, "--reason", "nor so")
    assert "nor so" in plain(agent, "files/list", path=".").reply().result["notice"]
    assert "notice" not in plain(agent, "files/list", path=".").reply().result
