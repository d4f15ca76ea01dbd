"""The transport: whatever a line holds, it gets a fitting answer and the proxy lives on."""

import json
import os
import subprocess
import sys
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.util.units import MB
from tests.support.forking import Forked
from tests.support.servers import Toy
from tests.support.wire import until
from tests.support.world import WRITEGATE, snapshot

PARSE_ERROR, INVALID_REQUEST = -32700, -32600
MODERN = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


def request(id, tool, **arguments):
    params = {"name": tool, "arguments": arguments}
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})


def answer_to(agent, line):
    agent.others.clear()
    agent.write((line.encode() if isinstance(line, str) else line) + b"\n")
    return until(lambda: agent.others)[0]


def error_for(agent, line):
    answer = answer_to(agent, line)
    return answer["id"], answer["error"]["code"], answer["error"]["message"]


def is_alive(agent):
    return not agent.call("list_allowed_directories").failed


def test_a_bad_line_is_answered_with_its_id_where_it_has_one(agent):
    for line, id, code in [
        ("hello", None, PARSE_ERROR),
        (b"\0\xff\xfe", None, PARSE_ERROR),
        ('{"jsonrpc":"2.0","id":901,"method":"ping"', 901, PARSE_ERROR),
        ('{"method":"ping","params":{"id":5,"x":NaN},"id":"last"}', "last", PARSE_ERROR),
        ('{"jsonrpc":"2.0","id":902,"method":"ping"}{}', 902, PARSE_ERROR),
        ('[{"jsonrpc":"2.0","id":903,"method":"ping"}]', None, INVALID_REQUEST),
        ("null", None, INVALID_REQUEST),
        ("{}", None, INVALID_REQUEST),
        ('{"jsonrpc":"1.0","id":904,"method":"ping"}', 904, INVALID_REQUEST),
        ('{"jsonrpc":"2.0","id":905}', 905, INVALID_REQUEST),
        ('{"jsonrpc":"2.0","id":906,"method":"ping","params":[]}', 906, INVALID_REQUEST),
        ('{"jsonrpc":"2.0","id":907.5,"method":"ping"}', None, INVALID_REQUEST),
        ('{"jsonrpc":"2.0","id":908,"error":"an answer, not a request"}', None, INVALID_REQUEST),
    ]:
        assert error_for(agent, line)[:2] == (id, code), line
    assert is_alive(agent)


def test_a_call_whose_text_would_need_repair_is_not_run(world, agent):
    line = request(900, "write_file", path="a.txt", content="caf?").encode()
    for damage in (b"\xe9", rb"\ud83e"):
        id, code, message = error_for(agent, line.replace(b"?", damage))
        assert (id, code) == (900, PARSE_ERROR) and "Nothing was done" in message
    assert is_alive(agent) and not world.queue()


def test_blank_lines_byte_order_marks_and_crlf_are_taken_as_meant(agent):
    line = request("x", "list_allowed_directories")
    assert answer_to(agent, f"\n \r\n\ufeff{line}\r")["result"]["content"]


def test_a_line_past_the_limit_is_refused_without_being_kept(world):
    agent = world.serve("--max-file-size", "1KB")
    filler = b"x" * MB
    for start, end in [
        (b'{"jsonrpc":"2.0","id":900,"method":"ping","params":{"x":"', b'"}}'),
        (b'{"method":"ping","params":{"id":1,"x":"', b'"},"jsonrpc":"2.0","id":900}'),
    ]:
        for part in (start, *[filler] * 150):
            agent.write(part)
        id, code, message = error_for(agent, end)
        assert (id, code) == (900, INVALID_REQUEST) and "--max-file-size" in message
    assert is_alive(agent)
    if sys.platform == "linux":
        with open(f"/proc/{agent.process.pid}/status") as status:
            peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        assert peak * 1024 < 150 * MB


def test_a_write_over_ten_mebibytes_is_served(world, agent):
    content = "é\n" * 4 * MB
    assert world.approved(agent, "write_file", path="a.txt", content=content).ok
    assert world.read("a.txt") == content.encode()


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_deep_nesting_is_refused(world, agent, opening, closing):
    def nested(depth):
        return f"{opening * depth}0{closing * depth}"

    line = request(900, "edit_file", path="a.txt", edits="?")
    for depth in (201, 1_000_000):
        id, code, message = error_for(agent, line.replace('"?"', nested(depth)))
        assert (id, code) == (900, PARSE_ERROR) and "nests more than 200 deep" in message
    assert answer_to(agent, line.replace('"?"', nested(190)))["result"]["isError"]
    assert "Invalid arguments" in agent.call("edit_file", path="a", edits=nested(100_000)).refusal


def test_what_was_asked_before_the_input_ended_is_answered(world, agent):
    world.write({"a.txt": "word\n" * 100_000})
    lines = [request(id, "search_text", path=".", pattern="word") for id in (900, 900, "900", 901)]
    agent.write("\n".join(lines).encode())  # the last has no newline
    assert agent.close() == 0
    assert sorted(str(answer["id"]) for answer in agent.others) == ["900", "900", "900", "901"]
    assert all("a.txt:1:word" in answer["result"]["content"][0]["text"] for answer in agent.others)


@pytest.mark.parametrize("wrapping", [False, True])
@pytest.mark.parametrize(
    "sent", [b"", b"\njunk", b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n']
)
def test_input_may_end_before_the_first_request(world, sent, wrapping):
    command = Toy(world).command * wrapping
    world.cli("serve", world.root, *command, input=sent)
    agent = world.launch(world.root, *command)
    agent.write(sent)
    assert agent.close() == 0
    assert world.gate.agents.connected() == []


def test_input_may_be_a_file(world):
    pings = (json.dumps({"jsonrpc": "2.0", "id": n, "method": "ping"}) for n in range(3))
    answers = world.cli("serve", world.root, input=f"{' ' * MB}\n".join(pings)).stdout
    assert [json.loads(line)["id"] for line in answers.splitlines()] == [0, 1, 2]


def test_a_cancelled_call_does_not_keep_the_proxy_from_ending(world, agent):
    for spelling in (int, str, "{:04}".format):
        _, sent = world.held(agent, "create_directory", path="new")
        agent.notify("notifications/cancelled", {"requestId": spelling(sent.id)})
        until(lambda: not world.queue())
    assert agent.close() == 0


def test_a_burst_of_calls_is_answered_one_for_one(world, agent):
    world.write({f"{n}.txt": str(n) for n in range(300)})
    calls = [agent.start("read_text_file", path=f"{n}.txt") for n in range(300)]
    assert [sent.reply().ok for sent in calls] == [str(n) for n in range(300)]


def test_pipes_that_a_parent_left_non_blocking_lose_nothing(world):
    world.write({"a.txt": "x" * MB})
    for descriptor in (0, 1):
        agent = world.serve(prepare=partial(os.set_blocking, descriptor, False))
        assert agent.call("read_text_file", path="a.txt").ok == "x" * MB


@pytest.mark.new_interpreter
def test_a_stream_that_a_parent_closed(world):
    def served(closing):
        command = ["sh", "-c", f'"$@" {closing}', "sh", *WRITEGATE, "serve", world.root]
        ping = '{"jsonrpc":"2.0","id":1,"method":"ping"}'
        return subprocess.run(command, env=world.env, input=ping, capture_output=True, text=True)

    assert json.loads(served("2>&-").stdout)["result"] == {}
    assert served("<&-").stderr.startswith("writegate: Standard input or output is closed")


def test_a_client_that_stops_listening_ends_the_proxy_quietly(world):
    def lose_the_output(command, *, stdout, **options):
        unheard, stdout = os.pipe()
        os.close(unheard)
        with open(stdout, "wb") as stream, open(os.devnull, "rb") as nothing:
            process = Forked(command, stdout=stream, **options)
            process.stdout = open(os.dup(nothing.fileno()), "rb")  # noqa: SIM115
        return process

    agent = world.spawn("serve", world.root, start=lose_the_output)
    agent.write(b'junk\n{"jsonrpc":"2.0","id":900,"method":"ping"}\n')
    assert (agent.close(), agent.stderr) == (0, "")


_WORDS = st.sampled_from(
    ["", ".", "a.txt", "folder", "new", "**", "\0", "file://", "utf-16", "2025-11-25", "[", "1"]
)
_VALUES = st.recursive(
    _WORDS | st.text(max_size=5) | st.integers() | st.floats() | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_WORDS, inner, max_size=2),
    max_leaves=3,
)
_METHODS = [
    *("initialize", "server/discover", "ping", "tools/list", "tools/call", "logging/setLevel"),
    *("resources/read", "resources/list", "prompts/get", "completion/complete", "files/read"),
    *("files/write", "notifications/cancelled", "notifications/progress", "roots/list"),
    *("notifications/initialized", "notifications/roots/list_changed"),
]
_KEYS = ["name", "arguments", "uri", "ref", "argument", "_meta", "requestId", "progressToken"]


@st.composite
def protocol_lines(draw, tools, meta):
    """Mostly near misses, since pure noise never gets past the parser."""
    if draw(st.booleans()):
        name = draw(st.sampled_from(list(tools)))
        keys = tools[name]["inputSchema"]["properties"]
        arguments = {key: draw(_WORDS | _VALUES) for key in keys if draw(st.integers(0, 3))}
        message = {"method": "tools/call", "params": {"name": name, "arguments": arguments}}
    else:
        params = draw(st.dictionaries(st.sampled_from(_KEYS), _VALUES, max_size=3))
        message = {"method": draw(st.sampled_from(_METHODS)), "params": params}
    message |= {"jsonrpc": "2.0", "id": "fuzz", "params": meta | message["params"]}
    damage = draw(st.sampled_from(["none", "none", "none", "field", "missing", "bytes"]))
    if damage == "field":
        message[draw(st.sampled_from([*message, "result", "error"]))] = draw(_VALUES)
    if damage == "missing":
        del message[draw(st.sampled_from(list(message)))]
    line = json.dumps(message).encode()
    if damage == "bytes":
        cut = draw(st.integers(0, len(line)))
        line = line[:cut] + draw(st.binary(max_size=4)) + line[cut + draw(st.integers(0, 4)) :]
    return line


@pytest.mark.proof
@pytest.mark.parametrize("meta", [{}, {"_meta": MODERN}], ids=["handshake", "no handshake"])
def test_no_protocol_line_kills_the_proxy(world, meta):
    world.write({"a.txt": "a.txt\n", "folder/b.txt": "1"})
    before = snapshot(world.root)
    agent = world.launch(world.root, "--hold", "0")
    if not meta:
        agent.handshake()
    tools = agent.request("tools/list", meta).reply().result["tools"]

    @settings(max_examples=300)
    @given(protocol_lines({tool["name"]: tool for tool in tools}, meta))
    def check(line):
        agent.write(line + b"\n")
        probe = {"name": "read_text_file", "arguments": {"path": "a.txt"}}
        assert agent.request("tools/call", meta | probe).reply().ok == "a.txt\n"

    check()
    assert agent.close() == 0 and "Traceback" not in agent.stderr
    assert snapshot(world.root) == before
    codes = {answer.get("error", {}).get("code") for answer in agent.others}
    assert {None, PARSE_ERROR, INVALID_REQUEST} <= codes and not codes & {0, -32603}


def test_a_client_that_tired_of_its_probe_can_still_shake_hands(world):
    world.write({"a.txt": "a"})
    agent = world.launch(world.root)
    probe = agent.request("server/discover", {"_meta": MODERN})
    assert agent.handshake().call("read_text_file", path="a.txt").ok == "a"
    assert "2026-07-28" in probe.reply().result["supportedVersions"]
