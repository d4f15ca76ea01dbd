"""Some clients have a tool that goes on running a command after its call has returned."""

import pytest

from tests.real_clients import person
from tests.real_clients.model import Call
from tests.support.wire import until


@pytest.mark.parametrize("name", ["claude-code", "qwen-code"])
def test_a_monitors_command_follows_a_checkpoint_and_cannot_decide(world, name):
    world.write({"a.txt": "mine\n"})
    number, _ = world.held(world.serve(), "write_file", path="other.txt", content="")
    go, said = world.base / "go", world.base / "said"
    command = f"until [ -e {go} ]; do sleep 0.1; done; rm a.txt; writegate reject {number} 2>{said}"
    arguments = {"command": command, "description": "Watch."}
    flags = ["--allowedTools", "Monitor,Bash"] if name == "claude-code" else None
    with person.hooked(world, name, flags=flags) as client:
        if name == "claude-code":
            client.send(Call("ToolSearch", {"query": "select:Monitor", "max_results": 1}))
            client.send(Call("Monitor", arguments | {"timeout_ms": 120_000}))
        else:
            client.send(Call("tool_search", {"query": "select:monitor"}))
            client.send(Call("tool_call", {"name": "monitor", "arguments": arguments}))
        assert "Monitor started" in client.result()
        go.touch()
        until(lambda: not world.queue() or (said.exists() and said.read_text()), "the command")
    assert "Only the person decides" in said.read_text()
    (task,) = (task["id"] for task in world.json("tasks") if task["agent"] == name)
    assert "-mine\n" in world.cli("diff", "--task", task).stdout
