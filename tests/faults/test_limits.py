"""Past each limit comes a refusal that names it, from a proxy with little memory and time."""

import os
import resource
import sys
from functools import partial

import psutil
import pytest

from proxy.change.intents import Copy, Delete
from proxy.plan.planner import MAX_DEPTH
from proxy.util.units import GB, MB
from tests.faults import tripwire
from tests.faults.scenarios import propose
from tests.faults.size import FULL
from tests.support.constants import with_constant
from tests.support.wire import until
from tests.support.world import edit, snapshot

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps need Linux")
LARGEST = 100 * MB if FULL else MB
LONGEST_LINE = 2 * LARGEST + 16 * MB


def _cap(memory, seconds):
    memory += psutil.Process().memory_info().data
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))


@pytest.fixture
def capped(world, request, figure):
    """Starts a proxy. Afterwards it must still serve, and nothing may have been written."""
    started = []

    def serve(*flags, memory=128 * MB, seconds=5, prepare=None):
        prepare = partial(tripwire.together, prepare, partial(_cap, memory, seconds))
        agent = world.serve("--hold", "0", "--max-file-size", LARGEST, *flags, prepare=prepare)
        started.append((agent, os.listdir(world.root)))
        return agent

    yield serve
    for agent, names in started:
        assert agent.call("list_allowed_directories").ok
        assert os.listdir(world.root) == names
        seconds = sum(psutil.Process(agent.process.pid).cpu_times()[:2])
        figure(f"CPU seconds: {request.node.name}", seconds)


def test_a_line_that_is_too_long(capped):
    agent = capped(memory=128 * MB + 2 * LONGEST_LINE)
    agent.write(b'{"jsonrpc":"2.0","id":"long","method":"ping","params":{"a":"')
    for _ in range(2 * GB // MB if FULL else 200):  # more than its memory
        agent.write(b"x" * MB)
    agent.write(b'"}}\n')
    assert "--max-file-size" in until(lambda: agent.others)[0]["error"]["message"]


@pytest.mark.parametrize("opening", [b"[", b'{"a":'])
def test_json_that_nests_too_deep(capped, opening):
    agent = capped()
    agent.write(b'{"jsonrpc":"2.0","id":"deep","method":"ping","params":' + opening * MB + b"\n")
    assert "nests more than 200" in until(lambda: agent.others)[0]["error"]["message"]


def test_content_that_is_too_large(capped):
    agent = capped(memory=128 * MB + 5 * LARGEST)
    refusal = agent.call("write_file", path="a", content="x" * (LARGEST + 1)).refusal
    assert "--max-file-size" in refusal


def test_a_file_that_is_too_large_is_not_read(world, capped):
    with open(world.root / "huge", "wb") as file:
        file.truncate(100 * GB)
    agent = capped()
    for tool, arguments in {
        "read_media_file": {"path": "huge"},
        "write_file": {"path": "huge", "content": "x"},
        "edit_file": {"path": "huge", "edits": edit("a", "b")},
        "append_text_file": {"path": "huge", "content": "x"},
        "copy_path": {"from": "huge", "to": "copy"},
    }.items():
        assert "100 GB" in agent.call(tool, **arguments).refusal
    assert agent.call("read_text_file", path="huge").failed
    assert "still waits" in agent.call("delete_path", path="huge").refusal
    assert not world.queue()[0].undoable


@pytest.mark.parametrize(
    ("path", "named"),
    [("a/" * 5 * MB, "--max-path-length"), ("a" * 256, "255 bytes"), ("a/" * 1500 + "f", "deep")],
    ids=["path", "name", "depth"],
)
@pytest.mark.parametrize("flags", [[], ["--stage"]], ids=["held", "staged"])
def test_a_path_that_is_too_long_or_deep(world, capped, flags, path, named):
    refusal = capped(*flags).call("write_file", path=path, content="x").refusal
    assert named in refusal
    assert len(refusal) < 10_000
    assert not world.queue()


def test_the_deepest_tree_that_is_allowed(world):
    world.write({"d/" * (MAX_DEPTH - len(world.root.parts)) + "f": "x"})
    before = snapshot(world.root)
    propose(world, [Copy("d", "e"), Delete("d", recursive=True)], stage=True)
    for arguments in (["export"], ["approve", "--all"], ["log", "--json"], ["undo", 3]):
        world.cli(*arguments)
    assert snapshot(world.root) == before


@pytest.mark.parametrize("deepest", [MAX_DEPTH, 1500])
def test_folders_that_nest_too_deep(world, capped, request, deepest):
    folders = [world.root / ("d/" * depth) for depth in range(1, deepest)]
    for folder in folders:
        folder.mkdir()
    request.addfinalizer(lambda: [folder.rmdir() for folder in folders[:0:-1]])
    agent = capped()
    assert "deep" in agent.call("delete_path", path="d", recursive=True).refusal
    assert "deep" in agent.call("copy_path", **{"from": "d", "to": "e"}).refusal
    assert "deep" in agent.call("move_file", source="d", destination="e").refusal


@pytest.mark.parametrize("flags", [[], ["--stage"]], ids=["held", "staged"])
def test_too_many_pending_changes(world, capped, flags):
    limit = 10_000 if FULL else 20
    agent = capped(*flags, *([] if FULL else ["--max-pending", limit]), seconds=5 + limit // 100)
    for number in range(limit):
        agent.call("create_directory", path=str(number))
    assert len(world.queue()) == limit
    assert "--max-pending" in agent.call("create_directory", path="one-more").refusal
    world.cli("reject", 1)
    assert "--max-pending" not in agent.call("create_directory", path="one-more").text
    assert not snapshot(world.root)


def test_too_many_roots(world, capped):
    agent = capped("--max-roots", 1)
    assert "--max-roots" in agent.call("request_directory", path=world.outside).refusal


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("search_text", {"pattern": r"(a|aa)+$", "regex": True}),
        ("search_text", {"pattern": r"((a{999}){999}){999}", "regex": True}),
        ("search_text", {"pattern": "a" * MB}),
        ("search_files", {"pattern": "+(a|aa)+(a|aa)b"}),
        ("search_files", {"pattern": "{a,b}" * 40}),
    ],
    ids=["endless-regex", "huge-regex", "long-pattern", "endless-glob", "huge-glob"],
)
def test_a_pattern_that_never_ends(world, capped, tool, arguments):
    world.write({"a" * 200 + "cb": "a" * 200 + "!"})
    sooner = with_constant("proxy.disk.globs", "MATCH_SECONDS", 2 if FULL else 0.1)
    refusal = capped(prepare=sooner).call(tool, path=".", **arguments).refusal
    assert "pattern" in refusal or "glob" in refusal
