"""Writegate's own commands, started inside a run by the agent."""

import json
import os
import shlex
import signal
import subprocess
import sys

import pytest

from tests.support.sandboxes import inside, shell
from tests.support.wire import DEADLINE, until
from tests.support.world import WRITEGATE, snapshot

HOOK = [*WRITEGATE, "hook", "claude-code", "--hold", "0"]


@pytest.fixture(params=["sandbox", "no sandbox"])
def flags(request):
    if request.param == "sandbox":
        request.getfixturevalue("bubblewrap")
    return ["--no-sandbox"] * (request.param != "sandbox")


def serving(world, flags, *arguments):
    """`serve` as a client's config would start it, with a state folder that it names itself."""
    serve = ["env", f"WRITEGATE_HOME={world.state}", *WRITEGATE, "serve", *arguments]
    run = [*WRITEGATE, "run", "--root", world.root, *flags, "--", *serve]
    return world.spawn(*run).handshake("agent")


def event(name, cwd, path):
    call = {"tool_name": "Write", "tool_input": {"file_path": str(path), "content": "new\n"}}
    return json.dumps({"hook_event_name": name, "cwd": str(cwd), "session_id": "1", **call})


def hooked(sh, name, path):
    """What the hook says of a write, when the run's shell starts it."""
    here = sh("pwd")
    message = event(name, here, path if path.startswith("/") else f"{here}/{path}")
    answer = sh(f"printf %s {shlex.quote(message)} | {shlex.join(HOOK)}")
    return json.loads(answer).get("hookSpecificOutput", {})


@pytest.mark.slow_cases
def test_serve_writes_the_copy_at_once_and_passes_on_a_reason_and_comments(world, flags):
    world.write({"a.txt": "old\n"})
    agent = serving(world, flags, world.root, "--stage")
    assert agent.call("write_file", path="a.txt", content="new\n").ok
    assert agent.call("write_file", path=".envrc", content="marked\n").ok
    assert agent.call("read_text_file", path="a.txt").text == "new\n"
    marked, change = sorted(world.waiting(2), key=lambda entry: entry.paths)
    assert (change.agent, world.read("a.txt")) == ("env", b"old\n")
    world.cli("reject", change.id, "--reason", "Keep the old word.")
    world.cli("comment", marked.id, ".envrc:1", "Say why.")
    world.cli("request-changes", "--task", marked.task)
    told = []

    def read():
        told.append(agent.call("read_text_file", path="a.txt").text)
        return told[-1]

    until(lambda: read().startswith("old\n"))
    read()
    assert ["".join(told).count(text) for text in ("Keep the old word.", "Say why.")] == [1, 1]
    assert [entry.id for entry in world.queue()] == [marked.id] and len(world.json("tasks")) == 1


@pytest.mark.slow_cases
def test_serve_refuses_what_a_rule_denies_or_no_review_would_show(world, flags):
    world.configure('[[rule]]\naction = "deny"\npaths = ["*.lock"]\nkinds = ["write"]\n')
    agent = serving(world, flags, world.base if flags else world.root, world.outside)
    assert "Rule 1 denies" in agent.call("write_file", path="a.lock", content="").refusal
    elsewhere = agent.call("write_file", path=str(world.outside / "a"), content="").refusal
    assert "rejected by the run" in elsewhere and "only changes to files in" in elsewhere
    assert agent.call("read_text_file", path=str(world.state / "config.toml")).refusal
    assert agent.call("request_directory", path=str(world.base), reason="to look").refusal
    assert not world.queue() and not snapshot(world.outside)


@pytest.mark.new_interpreter
def test_a_hook_asks_nothing_of_the_copy_and_passes_on_a_reason(world, flags):
    with shell(world, *flags) as sh:
        assert hooked(sh, "PreToolUse", "a.txt")["permissionDecision"] == "allow"
        assert not world.json("log")
        sh("echo new > a.txt")
        world.cli("reject", world.waiting()[0].id, "--reason", "Not this file.")
        assert "Not this file." in hooked(sh, "PostToolUse", "a.txt")["additionalContext"]
        assert not hooked(sh, "PostToolUse", "a.txt")
    assert len(world.json("tasks")) == 1


@pytest.mark.new_interpreter
def test_news_outlasts_a_caller_that_gave_up(world, flags):
    code = (
        "from proxy.gate.enclosing_run import enclosing_run; "
        "from proxy.system import run_requests; "
        "run_requests.ANSWER_SECONDS = 0.01; enclosing_run().take_messages()"
    )
    with shell(world, *flags) as sh:
        sh("echo new > a.txt")
        world.cli("reject", world.waiting()[0].id, "--reason", "Not this file.")
        os.kill(sh.process.pid, signal.SIGSTOP)
        assert not sh(shlex.join([sys.executable, "-c", code]))
        os.kill(sh.process.pid, signal.SIGCONT)
        assert "Not this file." in hooked(sh, "PostToolUse", "a.txt")["additionalContext"]


def test_a_hook_lets_nothing_through_but_the_copy(world, flags):
    """A sandbox leaves it to the client's own prompt. With none, it is held, and here runs out."""
    with shell(world, *flags) as sh:
        sh(f"ln -s {world.outside} link")
        for path in (f"{world.outside}/a", "link/b", *[f"{world.root}/c"] * len(flags)):
            decision = hooked(sh, "PreToolUse", path).get("permissionDecision")
            assert decision == ("deny" if flags else None)
    withdrawn = [entry for entry in world.json("log") if entry["state"] == "withdrawn"]
    assert len(withdrawn) == 3 * len(flags)


@pytest.mark.slow_cases
def test_no_command_inside_decides(world, agent, flags):
    number, _ = world.held(agent, "write_file", path="a.txt", content="a")
    commands = (f"approve {number}", "approve --all", f"reject {number}", "run -- true")
    script = ";".join(f"{WRITEGATE[0]} {command}; echo $?" for command in commands)
    done = inside(world, script, *flags)
    assert done.stdout.split() == ["1"] * 4
    assert done.stderr.count("This is inside `writegate run`") == 4
    assert [entry.id for entry in world.queue()] == [number]


def test_a_process_outside_cannot_pass_for_one_inside(world, bubblewrap):
    """It has a run's variables, and in a namespace of its own the notices too, beside the real
    project. Its write is held like any other."""
    variables = inside(world, "env -0").stdout.rstrip("\0").split("\0")
    notices = world.base / "runs/1/scratch/notices"
    notices.mkdir(parents=True)
    (notices / "root").write_text(str(world.root))
    mounts = ["--dev-bind", "/", "/", "--tmpfs", "/run", "--bind", world.root, world.root]
    mounts += ["--ro-bind", notices, "/run/writegate/notices", "--die-with-parent"]
    agent = world.spawn("bwrap", *mounts, "env", *variables, *WRITEGATE, "serve", world.root)
    world.held(agent.handshake("agent"), "write_file", path="a.txt", content="a")
    assert not snapshot(world.root)


def test_nor_can_one_that_stands_in_the_copy_of_a_run_with_no_sandbox(world):
    with shell(world, "--no-sandbox") as sh:
        env, copy = dict(line.split("=", 1) for line in sh("env").split("\n")), sh("pwd")
        message = event("PreToolUse", copy, f"{copy}/a.txt").encode()
        answer = subprocess.check_output(HOOK, input=message, env=env, cwd=copy, timeout=DEADLINE)
    assert json.loads(answer)["hookSpecificOutput"]["permissionDecision"] == "deny"
