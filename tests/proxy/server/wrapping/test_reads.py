"""A read of a file through a wrapped server."""

import json

import pytest

from proxy.disk.scope import Scope
from proxy.gate import access
from proxy.server.wrapping import upstream
from proxy.util.errors import Refusal
from tests.support.wire import until
from tests.support.world import Symlink

DENY_ENV = '[[rule]]\naction = "deny"\npaths = ["**/.env"]\n'
RESULT = b'{"result":{"content":[{"type":"text","text":"%b"}]},"jsonrpc":"2.0","id":ID}\n'
PROGRESS = b'{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1}}\n'


def give_up_on_junk_soon():
    upstream.JUNK_SECONDS = 0.5


def ready(world, toy, *flags, roots=None):
    """After one read, so that the server is known to answer."""
    world.write({"first": ""})
    agent = world.serve(*flags, *toy.command, roots=roots, prepare=give_up_on_junk_soon)
    agent.tools()
    assert read(agent, world.root / "first").ok
    toy.log.write_text("")
    return agent


def read(agent, path):
    return agent.call("read_file", path=path)


@pytest.fixture
def agent(world, toy):
    return ready(world, toy)


@pytest.mark.parametrize("number", [0, -7, 2**70, "7", 'a"\n\u00e9'])
def test_the_reply_bears_the_clients_id_and_the_request_its_meta(world, toy, agent, number):
    arguments = {"path": str(world.root / "first")}
    params = {"name": "read_file", "arguments": arguments, "_meta": {"a": {"b": [1]}}}
    agent.send({"id": number, "method": "tools/call", "params": params})
    result = {"content": [{"type": "text", "text": "did read_file"}]}
    assert until(lambda: agent.others) == [{"jsonrpc": "2.0", "id": number, "result": result}]
    assert toy.got() == [params]


@pytest.mark.parametrize(
    ("output", "text"),
    [
        (RESULT % "é\\n\\ud83e\\udd14".encode(), "é\n🤔"),
        (RESULT % (b"x" * 500_000), "x" * 500_000),
        (RESULT % b"half \\ud83e", "half \ufffd"),
        (RESULT % b"caf\xe9", "caf\ufffd"),
        (b"Reading\n" + RESULT % b"a", "a"),
        ((RESULT % b"a").replace(b"\n", b"\r\n"), "a"),
        ((RESULT % b"old").replace(b"ID", b"0") + RESULT % b"a", "a"),
    ],
    ids=["text", "long", "half", "latin-1", "junk first", "crlf", "another id first"],
)
def test_the_text_arrives_however_the_server_writes_it(world, toy, agent, output, text):
    world.write({"a.output": output})
    assert read(agent, world.root / "a.output").ok == text
    assert len(toy.got()) == 1
    assert agent.others == []


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (b'{"jsonrpc":"2.0","id":ID,"error":{"code":42,"message":"no luck"}}\n', "no luck"),
        (b'{"jsonrpc":"2.0","id":ID,"result":[]}\n', "not JSON-RPC"),
        (b'{"jsonrpc":"2.0","id":ID,\n"result":{}}\n', "not JSON-RPC"),
        (RESULT % b'a"b', "not JSON-RPC"),
        (b"die", "exited with status 3"),
    ],
)
@pytest.mark.slow_cases
def test_a_failure_is_told(world, agent, output, cause):
    world.write({"a.output": output})
    assert cause in read(agent, world.root / "a.output").refusal
    assert agent.others == []


def test_a_reply_to_another_request_is_not_taken_for_it(world, toy):
    agent = ready(world, toy)
    world.write({"a.output": (RESULT % b"old").replace(b"ID", b"0")})
    sent = agent.start("read_file", path=world.root / "a.output")
    until(toy.got)
    assert agent.call("peek").ok
    assert not sent.future.done()
    agent.cancel(sent)


def test_what_the_server_says_first_arrives_first(world, agent):
    world.write({"a.output": PROGRESS + RESULT % b"a"})
    params = {"name": "read_file", "arguments": {"path": world.root / "a.output"}}
    agent.send({"id": "read", "method": "tools/call", "params": params})
    until(lambda: len(agent.others) == 2)
    assert [message.get("id") for message in agent.others] == [None, "read"]


def test_a_read_that_stalls_holds_nothing_up_and_can_be_cancelled(world, toy):
    agent = ready(world, toy)
    world.write({"a.output": b""})
    sent = agent.start("read_file", path=world.root / "a.output")
    until(toy.got)
    assert read(agent, world.root / "first").ok
    agent.cancel(sent)
    (cancelled,) = until(lambda: toy.got("notifications/cancelled"))
    assert cancelled["requestId"] == json.loads(toy.log.read_text().split("\n")[0])["id"]
    assert agent.close() == 0


def test_a_read_is_answered_though_the_input_ends(world, agent):
    sent = agent.start("read_file", path=world.root / "first")
    assert agent.close() == 0
    assert sent.reply().ok


def test_what_is_out_of_reach_never_gets_to_the_server(world, toy):
    world.configure(DENY_ENV)
    (world.outside / "a").write_text("secret")
    (world.base / "root2").write_text("secret")
    links = {"file": Symlink(world.outside / "a"), "folder": Symlink(world.outside)}
    temporary, long = ".writegate-0123456789ab-1.old", "n" * 200
    world.write({"big": "x" * 2000, ".env": "", temporary: "", long: "", **links})
    agent = ready(world, toy, "--max-file-size", "1KB", "--max-path-length", "200")
    causes = {
        "/file": "outside allowed",
        "/folder/a": "outside allowed",
        "/../outside/a": "outside allowed",
        "2": "outside allowed",
        "/big": "--max-file-size",
        "/.env": "rule 1 denies",
        "/first\0": "NUL",
        f"/{temporary}": "Writegate itself",
        f"/{long}": "--max-path-length",
    }
    for rest, cause in causes.items():
        assert cause in read(agent, f"{world.root}{rest}").refusal
    for path in ("../outside/a", "~/a", "folder/a"):
        assert "outside allowed" in read(agent, path).refusal
    assert toy.got() == []


def with_a_new_check():
    def resolve_readable(scope, asked, usual=Scope.resolve_readable):
        if asked.endswith("new"):
            raise Refusal("A new check says no.")
        return usual(scope, asked)

    Scope.resolve_readable = resolve_readable


@pytest.mark.parametrize("wrapping", [True, False])
def test_a_check_that_is_added_to_the_boundary_holds_for_every_read(world, toy, wrapping):
    world.write({"old": "", "new": ""})
    agent = world.serve(*toy.command * wrapping, prepare=with_a_new_check)
    agent.tools()
    assert not read(agent, world.root / "old").failed
    assert "A new check" in read(agent, world.root / "new").refusal


def test_nor_does_the_state_folder(world, toy):
    world.configure("")
    agent = ready(world, toy, roots=[world.base])
    assert "Writegate itself" in read(agent, world.state / "config.toml").refusal
    assert toy.got() == []


def test_a_path_may_be_relative_or_a_uri(world, toy, agent):
    for path in ("first", (world.root / "first").as_uri()):
        assert read(agent, path).ok
    assert [sent["arguments"] for sent in toy.got()] == [{"path": str(world.root / "first")}] * 2


def test_the_server_gets_the_real_path(world, toy):
    world.write({"link": Symlink("first")})
    agent = ready(world, toy)
    for path in ("link", f"{world.root}/link", f"{world.root}/./first", f"{world.root}//first"):
        assert read(agent, path).ok
    assert [sent["arguments"] for sent in toy.got()] == [{"path": str(world.root / "first")}] * 4


def revoke(world):
    (agent,) = world.gate.agents.connected()
    access.revoke_root(world.gate, agent.id, str(world.root))


@pytest.mark.parametrize("forbid", [revoke, lambda world: world.configure(DENY_ENV)])
def test_what_was_just_forbidden_never_gets_to_the_server(world, toy, forbid):
    world.write({".env": "secret"})
    agent = ready(world, toy)
    forbid(world)
    for _ in range(2):
        assert "Access denied" in read(agent, world.root / ".env").refusal
    assert agent.close() == 0
    assert agent.others == []
    assert toy.got() == []


def test_other_news_in_the_store_does_not_repeat_the_read(world, toy, agent):
    world.held(world.serve(), "write_file", path="other", content="x")
    assert read(agent, world.root / "first").ok
    assert len(toy.got()) == 1


def test_a_read_that_is_to_be_held_is_held(world, toy):
    world.write({"a": ""})
    agent = world.serve("--hold-tool", "read_file", *toy.command)
    agent.tools()
    world.held(agent, "read_file", path=world.root / "a")
    assert toy.got() == []


def test_so_is_a_namesake_that_the_server_does_not_list(world, toy):
    world.held(ready(world, toy), "read_text_file", path=world.root / "first")
    assert toy.got() == []


def test_a_write_over_a_file_that_changed_since_the_read_is_marked(world, toy):
    agent = ready(world, toy)
    world.write({"first": "the person's"})
    number, _ = world.held(agent, "write_file", path="first", content="the agent's")
    assert world.gate.changes.entry(number).warnings
