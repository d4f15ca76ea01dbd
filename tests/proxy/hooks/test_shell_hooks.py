"""The hooks around a shell command. The test plays the agent, and changes the files."""

import json
import subprocess
import sys

import pytest

from proxy.agents.spec import INSTALLED_HOLD
from proxy.gate import access, decisions
from proxy.store import clean_state_cache
from proxy.store.shell_commands import ShellCommands
from tests.support.wire import DEADLINE, until
from tests.support.world import WRITEGATE, snapshot


def message(world, event, command="make", session="s1", **arguments):
    call = {"tool_name": "Bash", "tool_input": {"command": command, **arguments}}
    place = {"session_id": session, "cwd": str(world.root), "tool_calls": [call]}
    return json.dumps({"hook_event_name": event} | call | place)


def hook(world, event, **fields):
    said = world.cli("hook", "claude-code", input=message(world, event, **fields)).stdout
    return json.loads(said).get("hookSpecificOutput", {}).get("additionalContext", "")


def command(world, work=lambda: None, **fields):
    assert hook(world, "PreToolUse", **fields) == ""
    work()
    return hook(world, "PostToolUse", **fields)


@pytest.fixture
def clean_state(world):
    """The last command changed nothing, and its hooks did not open the gate."""
    world.configure('[[rule]]\naction = "deny"\npaths = ["secret"]')
    world.write({"a.txt": "one\n", "src/b.txt": "b\n", "secret": "s", ".gitignore": "out/\n"})
    world.write({"out/log": ""})

    def leaves_the_store_alone():
        version = world.gate.db.version()
        return command(world) == "" and world.gate.db.version() == version

    until(leaves_the_store_alone)  # a file's stamp counts only once it is a moment old


CHANGES = {
    "same size": lambda root: (root / "a.txt").write_text("two\n"),
    "new and empty": lambda root: (root / "src/new").touch(),
    "deleted": lambda root: (root / "src/b.txt").unlink(),
    "mode": lambda root: (root / "a.txt").chmod(0o755),
    "folder": lambda root: (root / "made").mkdir(),
    "link": lambda root: (root / "link").symlink_to("a.txt"),
    "ignored and deleted": lambda root: (root / "out/log").unlink(),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.slow_cases
def test_any_change_ends_a_clean_state_and_is_the_commands(world, clean_state, change):
    before = snapshot(world.root)
    command(world, lambda: CHANGES[change](world.root), command="make 'it'")
    (entry,), (task,) = world.json("log", "--outside"), world.json("tasks")
    assert (entry["command"], entry["task"]) == ("make 'it'", task["id"])
    world.cli("undo", entry["id"])
    assert snapshot(world.root) == before


def test_the_persons_save_between_two_commands_is_not_blamed_on_either(world, clean_state):
    world.write({"a.txt": "mine\n"})
    world.cli("diff", "--task", 1)  # which renews the cache of the scan, and not the store
    command(world, lambda: world.write({"a.txt": "theirs\n"}))
    theirs, mine = world.json("log", "--outside")
    assert (theirs["command"], mine["command"]) == ("make", "")
    world.cli("undo", theirs["id"])
    assert world.read("a.txt") == b"mine\n"


def test_a_save_in_an_ignored_folder_is_in_the_next_commands_checkpoint(world, clean_state):
    world.write({"out/notes": "mine\n"})
    command(world, (world.root / "out/notes").unlink)
    (entry,) = world.json("log", "--outside")
    world.cli("undo", entry["id"])
    assert world.read("out/notes") == b"mine\n"


def test_a_clean_state_ends_with_time_and_with_any_write_to_the_store(
    world, clean_state, monkeypatch
):
    (path,), kept = (
        (world.state / "lulls").iterdir(),
        clean_state_cache.CleanStateCache(str(world.state)),
    )
    assert kept.get(path.name)
    with monkeypatch.context() as later:
        later.setattr(clean_state_cache, "LONGEST_SECONDS", 0)
        assert not kept.get(path.name)
    world.cli("checkpoint", world.root)
    assert not kept.get(path.name)


def modules_imported_by_hook(world, event, *flags):
    words = [sys.executable, "-X", "importtime", *WRITEGATE, "hook", "claude-code", *flags]
    given = {"input": message(world, event), "text": True, "timeout": DEADLINE}
    result = subprocess.run(words, env=world.env, capture_output=True, **given)
    assert result.stdout == "{}\n"
    return {line.split()[-1] for line in result.stderr.splitlines()}


def test_in_a_clean_state_a_hook_imports_none_of_the_gate(world, clean_state):
    imported = modules_imported_by_hook(world, "PreToolUse", "--hold", str(INSTALLED_HOLD))
    assert "proxy.disk.scan.project_tree" in imported
    slow = {"proxy.queue.state", "proxy.change.intents", "proxy.change.hosts", "pydantic", "click"}
    assert not imported & slow


def test_the_hook_after_a_batch_imports_no_dataclasses(world):
    imported = modules_imported_by_hook(world, "PostToolBatch")
    assert "proxy.agents.spec" in imported
    assert not imported & {"dataclasses", "inspect"}


@pytest.mark.parametrize(
    ("client", "tool", "arguments", "named", "goes_on"),
    [
        ("claude-code", "Monitor", {"command": "make"}, "make", True),
        ("qwen-code", "monitor", {"command": "make"}, "make", True),
        ("claude-code", "ExitWorktree", {"action": "remove"}, "ExitWorktree", False),
    ],
)
def test_other_tools_are_recorded_as_commands_are(world, client, tool, arguments, named, goes_on):
    world.write({"a.txt": "mine\n"})
    call = {"tool_name": tool, "tool_input": arguments, "session_id": "s", "cwd": str(world.root)}
    world.cli("hook", client, input=json.dumps(call | {"hook_event_name": "PreToolUse"}))
    (world.root / "a.txt").unlink()
    world.cli("hook", client, input=json.dumps(call | {"hook_event_name": "PostToolUse"}))
    assert [entry["command"] for entry in world.json("log", "--outside")] == [named]
    assert bool([*ShellCommands(str(world.state)).all()]) == goes_on


def test_a_command_is_not_held_up_by_a_broken_config(world):
    world.configure("hold = ")
    assert hook(world, "PreToolUse") == ""
    assert "config.toml" in hook(world, "PostToolUse")


@pytest.mark.parametrize("end", ["PostToolUse", "PostToolUseFailure", "PostToolBatch"])
@pytest.mark.slow_cases
def test_no_process_under_the_host_decides_while_its_command_runs(world, agent, end):
    """This process is the host of the hook and of the decisions alike, but not its own child."""

    def child(*words, input=""):
        given = {"input": input, "text": True, "timeout": DEADLINE, "cwd": world.root}
        return subprocess.run([*WRITEGATE, *words], env=world.env, capture_output=True, **given)

    number, _ = world.held(agent, "write_file", path="a.txt", content="a")
    child("hook", "claude-code", input=message(world, "PreToolUse"))
    refused = child("approve", str(number))
    assert refused.returncode == 1 and "Only the person decides" in refused.stderr
    assert decisions.reject(world.gate, [number], "test")
    number, _ = world.held(agent, "write_file", path="a.txt", content="b")
    hook(world, end)
    assert child("approve", str(number)).returncode == 0


def test_each_kind_of_decision_is_refused_under_a_command(world, agent):
    world.approved(agent, "write_file", path="a.txt", content="a")
    world.held(agent, "write_file", path="b.txt", content="b")
    hook(world, "PreToolUse")  # its host is the fork server, the parent of each command here
    before = snapshot(world.root)
    for words in ("approve 2", "reject 2", "undo 1", "restore --task 1 --yes"):
        assert "Only the person" in world.cli(*words.split(), status=1).stderr, words
    assert snapshot(world.root) == before and len(world.queue()) == 1


def test_a_conversation_is_a_task_and_its_grant_is_its_own(world):
    def write(session):
        call = json.loads(message(world, "PreToolUse", session=session))
        call |= {"tool_name": "Write", "tool_input": {"file_path": f"{session}.txt", "content": ""}}
        return world.cli("hook", "claude-code", "--hold", "0", input=json.dumps(call)).stdout

    assert "Nobody decided" in write("one")
    access.grant(world.gate, world.gate.changes.entry(1).agent_id, str(world.root))
    assert "Nobody decided" in write("two")
    assert '"allow"' in write("one")
    assert [change["task"] for change in world.json("log")] == [1, 2, 1]
