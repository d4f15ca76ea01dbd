"""Our own server answers a small whole-file read ahead of the SDK, with the same result."""

import json

import pytest
from mcp_types import PROTOCOL_VERSION_META_KEY

from proxy.gate import access
from proxy.server.calls import Calls
from proxy.server.transport.file_reads import recognise
from tests.support.wire import until

PARAMS = {"name": "read_file", "arguments": {"path": "a"}}
READ = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": PARAMS}


def line(**changes):
    return json.dumps(READ | changes).encode() + b"\n"


def test_a_read_is_recognised():
    assert recognise(line()).params.arguments.path == "a"


@pytest.mark.parametrize(
    "chunk",
    [
        b"",
        line()[:-1],
        line() * 2,
        line().replace(b", ", b",\n"),
        line().replace(b'"a"', b'"\xe9"'),
        line().replace(b'"a"', b'"\\ud83e"'),
        line(id=True),
        line(id=None),
        line(id=1.0),
        line(jsonrpc="1.0"),
        line(method="prompts/get"),
        line(params=PARAMS | {"name": "write_file"}),
        line(params=PARAMS | {"task": {}}),
        line(params=PARAMS | {"arguments": {"path": "a", "head": 1}}),
        line(params=PARAMS | {"_meta": {PROTOCOL_VERSION_META_KEY: "2026-07-28"}}),
        line(params=PARAMS | {"_meta": {"a": 0}}).replace(b"0}", b"[" * 9999),
    ],
    ids=range(16),
)
def test_anything_else_is_not(chunk):
    assert recognise(chunk) is None


def telling_the_route():
    ordinary = Calls.result

    async def result(*arguments):
        return await ordinary(*arguments) | {"_meta": {"ordinary": True}}

    Calls.result = result


@pytest.mark.parametrize("content", [b"", b"a\r\n", "\ufeffé🤔".encode(), b"caf\xe9", b"\0\1"])
def test_both_routes_give_the_same_result(world, content):
    world.write({"a": content})
    agent = world.serve()
    ordinary, short = (agent.call("read_text_file", path="a").result for _ in range(2))
    assert short == ordinary


def test_only_a_small_read_that_succeeds_takes_the_shortcut(world):
    world.write({"small": "x", "large": "x" * 1_000_000})
    agent = world.serve(prepare=telling_the_route)

    def takes_shortcut(path):
        return "_meta" not in agent.call("read_file", path=path).result

    assert not takes_shortcut("small")  # The first call starts the task.
    for path in ("large", "missing"):
        # A read takes the ordinary route after any write to the store, such as a checkpoint's.
        until(lambda: takes_shortcut("small"), "a small read to take the shortcut")
        assert not takes_shortcut(path)


def test_it_heeds_a_new_rule_and_a_revoked_root(world):
    world.write({"a": "x", "b": "y"})
    agent = world.serve()
    assert agent.call("read_file", path="a").ok == agent.call("read_file", path="a").ok == "x"
    world.configure('[[rule]]\naction = "deny"\npaths = ["a"]\n')
    assert "rule 1 denies" in agent.call("read_file", path="a").refusal
    assert agent.call("read_file", path="b").ok == "y"
    access.revoke_root(world.gate, world.gate.agents.connected()[0].id, str(world.root))
    assert "Access denied" in agent.call("read_file", path=world.root / "b").refusal


def test_it_reads_staged_text_and_keeps_back_no_news(world):
    agent = world.serve("--stage")
    assert agent.call("write_file", path="a", content="staged").ok
    assert [agent.call("read_file", path="a").ok for _ in range(2)] == ["staged"] * 2
    assert agent.call("write_file", path="b", content="unwanted").ok
    world.cli("reject", 2)
    assert not agent.request("resources/read", {"uri": "file://a"}).reply().failed  # tells no news
    assert [len(agent.call("read_file", path="a").texts) for _ in range(2)] == [2, 1]


def test_a_read_in_the_middle_of_a_line_is_no_request(world):
    world.write({"a": "x"})
    agent = world.serve()
    assert agent.call("read_file", path="a").ok
    agent.write(line(id="before") + b"x")
    until(lambda: agent.others)
    assert "Parse error" in agent.call("read_file", path="a").refusal
