"""Which requests pass to a wrapped server, which are held, and which are refused."""

import pytest

from tests.support.servers import Toy
from tests.support.world import Symlink, edit

DENY_ENV = '[[rule]]\naction = "deny"\npaths = ["**/.env"]\n'


def test_reads_are_those_that_we_know_or_that_say_so(world, toy, wrapped):
    assert wrapped.call("read_file", path="a").ok
    assert wrapped.call("peek").ok
    assert toy.got()[0]["arguments"] == {"path": str(world.root / "a")}
    world.held(wrapped, "not_listed")
    world.held(wrapped, "move_file", ticket=7)  # a namesake
    world.held(wrapped, "write_file", path="a", content="x")  # though it claims to be a read
    assert [entry.kind for entry in world.queue()] == ["call", "call", "write"]


def test_the_person_sees_which_tools_pass_unchecked(world, wrapped):
    assert "wait_for_change" in wrapped.tools()
    (agent,) = world.gate.agents.connected()
    assert agent.wraps == "toy"
    assert "peek" in agent.unchecked
    assert not {"read_file", "write_file", "act"} & set(agent.unchecked)
    assert "peek" in world.cli("roots").stdout


def test_a_tool_that_stops_being_a_read_is_held(world, wrapped):
    assert wrapped.call("turn").ok
    assert wrapped.others[0]["method"] == "notifications/tools/list_changed"
    world.held(wrapped, "peek")


def test_flags_override_either_way(world, toy):
    holds = ("--hold-tool", "peek", "--hold-tool", "read_file", "--hold-tool", "fail")
    passes = ("--pass-tool", "act", "--pass-tool", "write_file", "--pass-tool", "fail")
    agent = world.serve(*holds, *passes, *toy.command)
    assert agent.call("act").ok
    assert agent.call("write_file", path="a", content="x").ok
    assert world.gate.changes.entry(1).decided_by.name == "--pass-tool"
    assert "outside allowed" in agent.call("write_file", path="../a", content="x").refusal
    for tool in ("peek", "read_file", "fail"):
        world.held(agent, tool, path="a")


def test_arguments_that_only_one_side_knows_never_falsify_the_diff(world, toy, wrapped):
    world.write({"a": "old"})
    world.held(wrapped, "write_file", path="a", content="x", mode="append")
    world.held(wrapped, "write_file", path="a", content="x", junk=1)
    dry = wrapped.call("edit_file", path="a", edits=edit("old", "new"), dryRun=True)
    assert "it has no `dryRun`" in dry.refusal
    kept = wrapped.call("write_file", path="a", content="x", overwrite=False)
    assert "already exists" in kept.refusal
    world.held(wrapped, "write_file", path="new", content="x", overwrite=False)
    assert [entry.kind for entry in world.queue()] == ["call", "write", "write"]
    outside = wrapped.call("write_file", path="../a", content="x", mode="append")
    assert "outside allowed" in outside.refusal
    assert toy.got() == []


def test_the_server_gets_a_change_as_it_was_understood(world, toy, wrapped):
    world.write({"a": "old"})
    world.approved(wrapped, "edit_file", path="a", edits='{"old_text": "old", "new_text": "new"}')
    assert toy.got()[0]["arguments"] == {"path": str(world.root / "a"), "edits": edit("old", "new")}


def test_known_reads_stay_inside_the_roots_and_limits(world, toy):
    world.write({"link": Symlink(world.outside), "big": "x" * 2000, "odd": Symlink("\udce9")})
    agent = world.serve("--max-file-size", "1KB", *toy.command)
    for path, cause in {"../x": "outside", "link/x": "outside", "big": "--max-file-size"}.items():
        assert cause in agent.call("read_file", path=path).refusal
        assert cause in agent.request("resources/read", {"uri": f"file://{path}"}).reply().refusal
    assert "path: Field required" in agent.call("read_file").refusal
    assert "is not text" in agent.call("read_file", path="odd").refusal
    assert "must be a string" in agent.call("read_file", path=["a"]).refusal
    assert toy.got() == toy.got("resources/read") == []


def test_a_secret_file_is_asked_about_before_the_server_reads_it(world, toy, wrapped):
    world.write({".env": "secret"})
    number, sent = world.held(wrapped, "read_file", path=".env")
    assert world.queue()[0].kind == "read" and toy.got() == []
    world.approve(number)
    assert sent.reply().ok


def test_under_a_read_rule_what_cannot_be_checked_is_held(world):
    world.write({".env": "secret", "a": ""})
    world.configure(DENY_ENV)
    listed = [(world.root / name).as_uri() for name in (".env", "a")]
    toy = Toy(world, *listed)
    agent = world.serve(*toy.command)
    prompt = {"name": "summarize_file", "arguments": {"path": ".env"}}
    assert "rule 1 denies" in agent.call("read_file", path=".env").refusal
    assert "rule 1 denies" in agent.request("resources/read", {"uri": listed[0]}).reply().refusal
    assert "rule 1 denies" in agent.request("prompts/get", prompt).reply().refusal
    assert agent.request("resources/read", {"uri": f"FILE:{world.root}/.env"}).reply().failed
    assert agent.call("read_file", path="a").ok
    assert agent.request("completion/complete").reply().result == {"completion": {"values": []}}
    (resource,) = agent.request("resources/list").reply().result["resources"]
    assert resource["uri"] == listed[1]
    agent.start("peek", path=".env")
    agent.request("resources/read", {"uri": "toy://.env"})
    agent.request("prompts/get", prompt | {"name": "other"})
    assert {entry.tool for entry in world.waiting(3)} == {"peek", "resources/read", "prompts/get"}
    assert len(toy.got()) == 1


def test_a_rule_that_asks_holds_a_known_read_once(world, toy):
    world.configure('[[rule]]\naction = "ask"\nkinds = ["read"]\npaths = ["diary"]\n')
    agent = world.serve(*toy.command)
    assert world.approved(agent, "read_file", path="diary").ok
    assert agent.call("read_file", path="diary").ok
    assert [entry["kind"] for entry in world.json("log")] == ["read"]


def test_a_walk_over_the_state_folder_is_held(world, toy):
    agent = world.serve(*toy.command, roots=[world.base])
    assert agent.request("files/list", {"arguments": {"path": "."}}).reply().result
    assert "Writegate itself" in agent.call("read_file", path="state/config.toml").refusal
    agent.request("files/list", {"arguments": {"path": ".", "recursive": True}})
    assert world.waiting()[0].tool == "files/list"


def test_read_only_leaves_only_the_reads(world, toy):
    agent = world.serve("--read-only", *toy.command)
    assert {"peek", "read_file"} <= set(agent.tools())
    assert not {"act", "write_file", "wait_for_change"} & set(agent.tools())
    assert "--read-only" in agent.call("act").refusal
    assert "--read-only" in agent.request("toy/act").reply().refusal


def test_a_method_that_mcp_does_not_define_is_held_and_such_a_notification_dropped(world, toy):
    agent = world.launch(world.root, *toy.command)
    agent.notify("files/write", {"arguments": {"path": "a", "content": "x"}})
    agent.notify("tools/call", {"name": "act"})
    assert agent.request("files/read", {"arguments": {"path": "a"}}).reply().result
    calls = [
        agent.request("toy/act", {"n": 1}),
        agent.request("files/write", {"arguments": {"path": "a", "content": "x"}}),
    ]
    assert [entry.kind for entry in world.waiting(2)] == ["call", "write"]
    assert toy.got("files/write") == toy.got("toy/act") == toy.got() == []
    world.cli("approve", "--all")
    assert [sent.reply().result["did"] for sent in calls] == ["did toy/act", "did files/write"]
    assert "Dropped the notification 'files/write'" in agent.stderr


@pytest.mark.parametrize(
    "params",
    [{}, {"name": 1}, {"name": "act", "_meta": 1}, {"name": "read_file", "arguments": [1]}],
)
def test_malformed_calls_are_refused(toy, wrapped, params):
    assert wrapped.request("tools/call", params).reply().failed
    assert toy.got() == []
