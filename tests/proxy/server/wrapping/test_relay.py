"""Wrapping the real servers from npm."""

import json

import pytest

from proxy.gate import access
from tests.support.servers import npm_server
from tests.support.wire import until
from tests.support.world import Symlink, edit, numbered, snapshot, write_tree


@pytest.fixture
def official(node_modules, world):
    return ["--", *npm_server(node_modules, "official"), world.root]


def heard(agent, method):
    return [message for message in agent.others if message.get("method") == method]


def test_the_official_server_is_relayed_and_its_writes_are_held(world, official):
    world.write({"a.txt": "one\n", "link": Symlink("a.txt")})
    direct, agent = world.spawn(*official[1:]).handshake(), world.serve(*official)
    tools = agent.tools()
    assert tools.pop("wait_for_change")
    assert tools == direct.tools()
    path = str(world.root / "a.txt")
    for tool, arguments in [
        ("read_text_file", {"path": path}),
        ("read_multiple_files", {"paths": [path, f"{path}.missing"]}),
        ("directory_tree", {"path": "."}),
        ("edit_file", {"path": path, "edits": edit("one", "two"), "dryRun": True}),
    ]:
        assert agent.call(tool, **arguments).result == direct.call(tool, **arguments).result
    assert "+two" in agent.call("edit_file", path=path, edits=edit("one", "two"), dryRun="true").ok
    assert b"two" not in world.read("a.txt")
    assert "is a link" in agent.call("move_file", source="link", destination="b").refusal
    assert not world.json("log")

    before = snapshot(world.root)
    number, sent = world.held(agent, "edit_file", path=path, edits=edit("one", "two"))
    assert "-one\n+two\n" in world.cli("show", number).stdout
    assert snapshot(world.root) == before
    world.cli("approve", number)
    assert sent.reply().result["structuredContent"]["content"].startswith("```diff")
    assert world.approved(agent, "create_directory", path="d/e").ok
    assert world.approved(agent, "move_file", source="a.txt", destination="d/e/b.txt").ok
    assert world.read("d/e/b.txt") == b"two\n"
    assert not any(world.gate.changes.entry(number).note for number in (1, 2, 3))
    for number in (3, 2, 1):
        world.cli("undo", number)
    assert snapshot(world.root) == before


def test_a_name_can_be_changed_to_its_look_alike(world, official):
    world.write({"e\u0301": ""})
    world.approved(world.serve(*official), "move_file", source="e\u0301", destination="é")
    assert world.json("log")[0]["paths"][1] == str(world.root / "é")


def test_twenty_parallel_edits_all_land(world, official):
    world.write({"a": numbered(20)})
    agent = world.serve(*official)
    calls = [
        agent.start("edit_file", path="a", edits=edit(f"line {n}\n", f"edit {n}\n"))
        for n in range(1, 21)
    ]
    world.waiting(20)
    world.cli("approve", "--all")
    assert all(sent.reply().ok for sent in calls)
    assert world.read("a").decode() == numbered(20).replace("line", "edit")


def test_changed_line_endings_are_told_in_the_reply_and_the_log(world, official):
    world.write({"a": "one\r\ntwo\r\n"})
    reply = world.approved(world.serve(*official), "edit_file", path="a", edits=edit("one", "1"))
    assert world.read("a") == b"1\ntwo\n"
    assert "line endings were changed to LF" in reply.ok
    assert "changed to LF" in reply.result["structuredContent"]["content"]
    assert "changed to LF" in world.json("log")[0]["note"]
    world.cli("undo", 1)
    assert world.read("a") == b"one\r\ntwo\r\n"


def test_the_server_gets_our_roots_and_never_the_clients(world, official):
    write_tree(world.outside, {"a": "outside"})
    agent = world.launch(world.root, *official, world.outside)
    agent.handshake(capabilities={"roots": {}})
    until(lambda: "Updated allowed directories" in agent.stderr)
    assert agent.call("list_allowed_directories").ok.split("\n")[1:] == [str(world.root)]
    assert "outside allowed" in agent.call("read_text_file", path=world.outside / "a").refusal
    assert not heard(agent, "roots/list")
    access.add_root(world.gate, world.gate.agents.connected()[0].id, str(world.outside))
    until(lambda: agent.call("read_text_file", path=world.outside / "a").text == "outside")


def test_a_listing_that_would_name_a_denied_file_is_held(world, official):
    world.write({"src/a": "", "app/.env": ""})
    world.configure('[[rule]]\naction = "deny"\npaths = ["**/.env"]\n')
    agent = world.serve(*official)
    assert agent.call("list_directory", path=".").ok
    assert agent.call("directory_tree", path="src").ok
    assert "denies" in agent.call("read_multiple_files", paths=["src/a", "app/.env"]).refusal
    assert "denies" in agent.call("edit_file", path="app/.env", edits=[], dryRun=True).refusal
    world.held(agent, "list_directory", path="app")
    world.held(agent, "search_files", path=".", pattern="**")


def test_atlas_is_known_by_its_tools_and_takes_its_roots_from_the_environment(world, node_modules):
    world.write({"a": "one\n", "old/x": "x", "link": Symlink("a")})
    before = snapshot(world.root)
    command = ["--no-move", "--", *npm_server(node_modules, "atlas")]
    agent = world.serve(*command, roots=[], env={"ATLAS_FILES_ROOTS": str(world.root)})
    assert "move_path" not in agent.tools()
    assert json.loads(agent.call("read_text_file", path="a").ok)["content"] == "one\n"
    assert json.loads(agent.call("create_directory", path="old").ok)["ok"]
    assert "is a link" in agent.call("delete_path", path="link").refusal
    for tool, arguments in [
        ("write_text_file", {"path": "new/b", "content": "b"}),
        ("append_text_file", {"path": "a", "content": "two\n"}),
        ("copy_path", {"from": "old", "to": "copy"}),
        ("delete_path", {"path": "old", "recursive": True}),
    ]:
        assert json.loads(world.approved(agent, tool, **arguments).ok)["ok"]
    assert [entry["kind"] for entry in world.json("log")] == ["delete", "copy", "append", "write"]
    for number in (4, 3, 2, 1):
        world.cli("undo", number)
    assert snapshot(world.root) == before


def test_a_server_that_is_no_file_server_is_relayed_whole(world, node_modules):
    command = npm_server(node_modules, "everything")
    direct = world.spawn(*command).handshake()
    agent = world.launch("--hold-tool", "trigger-long-running-operation", "--", *command)
    agent.handshake(capabilities={"sampling": {}})
    assert agent.hello.result["capabilities"] == direct.hello.result["capabilities"]
    topic = {"type": "ref/prompt", "name": "completable-prompt"}
    listed = direct.request("resources/list").reply().result["resources"]
    for method, params in [
        ("resources/list", {}),
        ("resources/templates/list", {}),
        ("resources/read", {"uri": listed[0]["uri"]}),
        ("resources/read", {"uri": "demo://missing"}),
        ("prompts/list", {}),
        ("prompts/get", {"name": "args-prompt", "arguments": {"city": "Oslo"}}),
        ("completion/complete", {"ref": topic, "argument": {"name": "department", "value": ""}}),
        ("tools/call", {"name": "get-structured-content", "arguments": {"location": "Chicago"}}),
        ("tools/call", {"name": "get-tiny-image"}),
        ("ping", {}),
    ]:
        ours, theirs = (client.request(method, params).reply() for client in (agent, direct))
        assert (ours.result, ours.error) == (theirs.result, theirs.error)
    assert heard(agent, "notifications/tools/list_changed")

    number, sent = world.held(agent, "trigger-sampling-request", prompt="hi")
    world.approve(number)
    (question,) = until(lambda: heard(agent, "sampling/createMessage"))
    answer = {"role": "assistant", "model": "m", "content": {"type": "text", "text": "hello!"}}
    agent.send({"id": question["id"], "result": answer})
    assert "hello!" in sent.reply().ok

    call = {"name": "trigger-long-running-operation", "arguments": {"duration": 0.03, "steps": 3}}
    sent = agent.request("tools/call", call | {"_meta": {"progressToken": "mine"}})
    world.approve(world.waiting()[0].id)
    assert sent.reply().ok
    reports = [message["params"] for message in heard(agent, "notifications/progress")]
    assert {report["progressToken"] for report in reports} == {"mine"}
    steps = [report["progress"] for report in reports]
    assert len(steps) >= 4
    assert steps == sorted(set(steps))
    assert reports[-1]["progress"] == reports[-1]["total"]
