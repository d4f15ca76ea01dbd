"""`writegate land` of a task whose calls wait for an answer."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from proxy.landing import calls, land
from proxy.landing.draft import CommitOptions
from proxy.util.errors import Refusal

pytestmark = pytest.mark.usefixtures("git")


def hook(world, event):
    call = {"session_id": "s", "cwd": str(world.root), "tool_name": "Write", "tool_response": {}}
    call["tool_input"] = {"file_path": str(world.root / "a"), "content": "agent\n"}
    return world.cli("hook", "claude-code", input=json.dumps(call | {"hook_event_name": event}))


def write_as_the_agent(world):
    hook(world, "PreToolUse")
    world.write({"a": "agent\n"})
    hook(world, "PostToolUse")


def test_several_held_calls_are_answered_and_become_one_commit(project):
    project.commit({"a": "a\n"})
    world = project.world
    project.sh("echo mine > a")
    client = world.serve()
    held = [world.held(client, "write_file", path=name, content="agent\n")[1] for name in "ba"]
    said = world.cli("land", "--task", 1, status=1).stderr
    assert "Nothing was written. In a," in said and project.pending() == ["b", "a"]
    project.sh("git commit -qam mine")
    assert world.cli("land", "--task", 1).stdout.count("Applied") == 2
    assert all(call.reply().ok for call in held)
    assert project.sh("git log -1 --format=%s; git status -s") == "Update a and b\n"


def test_a_hooked_call_is_committed_once_the_agent_has_written_it(project):
    project.commit({"a": "a\n"})
    with ThreadPoolExecutor() as pool:
        agent = pool.submit(write_as_the_agent, project.world)
        project.world.waiting()
        project.world.cli("land", "--task", 1)
        agent.result()
    assert project.sh("git show HEAD:a; git status -s") == "agent\n"


def test_a_hooked_call_that_is_not_written_in_time_lands_later(project, monkeypatch):
    project.commit({"a": "a\n"})
    world = project.world
    monkeypatch.setattr(calls, "WRITE_SECONDS", 0)
    with ThreadPoolExecutor() as pool:
        agent = pool.submit(hook, world, "PreToolUse")
        (call,) = world.waiting()
        with pytest.raises(Refusal, match=r"approved, but nothing was committed\. The agent has"):
            land.land(world.gate, call.task, {call.id: 1}, "test", CommitOptions())
        agent.result()
    world.write({"a": "agent\n"})
    hook(world, "PostToolUse")
    world.cli("land", "--task", 1)
    assert project.sh("git show HEAD:a; git status -s") == "agent\n"
