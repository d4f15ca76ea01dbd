"""The switches and limits of `serve` bind every dialect and the plain methods alike."""

import pytest

from tests.support.world import snapshot

A, MOVE = {"path": "a"}, {"from": "a", "to": "c"}
TEXT = A | {"content": "x" * 2000}
# For each dialect, a call of each effect. A name with a slash is a plain method.
CALLS = {
    "standard": {
        "read": ("read_text_file", A),
        "write": ("write_file", TEXT),
        "delete": ("delete_path", A),
        "move": ("move_file", {"source": "a", "destination": "c"}),
        "add-root": ("request_directory", {"path": "../outside"}),
    },
    "atlas": {
        "read": ("read_text_file", A),
        "write": ("write_text_file", TEXT),
        "delete": ("delete_path", A),
        "move": ("move_path", MOVE),
    },
    "file-manager": {
        "read": ("read_file", A),
        "write": ("update_file", TEXT),
        "delete": ("delete_file", A),
    },
}
PLAIN = {
    "read": ("files/read", A),
    "write": ("files/write", TEXT),
    "delete": ("files/delete", A),
    "move": ("files/renameOrMove", {"sourcePath": "a", "targetPath": "c"}),
    "add-root": ("filesystem/configureDirectories", {"directories": "../outside"}),
}
FORBIDS = {
    "--read-only": {"write", "delete", "move", "add-root"},
    "--no-delete": {"delete"},
    "--no-move": {"move"},
    "--fixed-roots": {"add-root"},
}
every_dialect = pytest.mark.parametrize("dialect", CALLS)


def send(agent, name, arguments):
    if "/" in name:
        return agent.request(name, {"arguments": arguments}).reply()
    return agent.call(name, **arguments)


@every_dialect
@pytest.mark.parametrize("flag", FORBIDS)
def test_a_switch_forbids_its_effects_and_no_others(world, dialect, flag):
    world.write({"a": "the content"})
    agent = world.serve(flag, "--dialect", dialect, "--hold", "0")
    listed = agent.tools()
    for effect, (name, arguments) in [*CALLS[dialect].items(), *PLAIN.items()]:
        reply = send(agent, name, arguments)
        assert "/" in name or (name in listed) == (effect not in FORBIDS[flag])
        if effect in FORBIDS[flag]:
            assert flag in reply.refusal
        elif effect == "read":
            assert "the content" in str(reply.result)
        else:
            assert "still waits" in reply.refusal
    assert not {entry.kind for entry in world.queue()} & FORBIDS[flag]
    assert ("wait_for_change" in listed) == (flag != "--read-only")


def test_no_delete_forbids_overwriting_by_a_move_or_a_copy(world):
    world.write({"a": "a", "c": "c"})
    agent = world.serve("--no-delete", "--dialect", "atlas")
    for tool in ("move_path", "copy_path"):
        assert "--no-delete" in agent.call(tool, **MOVE, overwrite=True).refusal


@every_dialect
def test_limits_are_named_when_they_refuse(world, dialect):
    world.write({"a": "x" * 1025})
    before, longest = snapshot(world.root), len(str(world.root)) + 20
    limits = ("--max-file-size", "1KB", "--max-path-length", longest, "--max-roots", 1)
    agent = world.serve("--dialect", dialect, *limits)
    for effect, (name, arguments) in [*CALLS[dialect].items(), *PLAIN.items()]:
        if effect in ("read", "write"):
            assert "--max-file-size" in send(agent, name, arguments).refusal
        if effect == "add-root":
            assert "--max-roots" in send(agent, name, arguments).refusal
        else:
            long = {key: "n" * 20 if value == "a" else value for key, value in arguments.items()}
            long |= {"content": ""} if "content" in long else {}
            assert "--max-path-length" in send(agent, name, long).refusal
    assert (snapshot(world.root), world.queue()) == (before, [])


def test_max_pending(world):
    agent = world.serve("--max-pending", "1", "--hold", "0")
    assert "waits" in agent.call("create_directory", path="a").refusal
    assert "--max-pending" in agent.call("create_directory", path="b").refusal


def test_a_flag_beats_the_config(world):
    world.configure('dialect = "atlas"\nno-move = true\n')
    assert {"list_roots", "move_path"} & set(world.serve().tools()) == {"list_roots"}
    assert "update_file" in world.serve("--dialect", "file-manager").tools()


def test_a_missing_directory_is_skipped_and_all_missing_is_an_error(world):
    world.write({"file": ""})
    missing = [world.base / "gone", world.root / "file"]
    agent = world.serve(roots=[*missing, world.root, f"{world.root}/"])
    assert agent.call("list_allowed_directories").ok == f"Allowed directories:\n{world.root}"
    assert "gone does not exist" in agent.stderr
    assert "file is not a folder" in agent.stderr
    failed = world.cli("serve", *missing, status=1)
    assert "None of the directories exists" in failed.stderr
    assert failed.stdout == ""
    too_many = world.cli("serve", world.root, world.outside, "--max-roots", 1, status=1)
    assert "--max-roots" in too_many.stderr


@pytest.mark.parametrize(
    ("flag", "value"),
    [("--hold", "-1"), ("--max-file-size", "big"), ("--max-roots", "0"), ("--dialect", "other")],
)
def test_a_bad_value_is_a_usage_error_that_names_its_flag(world, flag, value):
    assert flag in world.cli("serve", world.root, flag, value, status=2).stderr
