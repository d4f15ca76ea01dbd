"""Each real agent as a background task, from its prompt through a second round."""

import json
import subprocess
import sys

import pytest

from proxy.frontend import tasks
from tests.real_clients.background import StartedAgent
from tests.real_clients.model import DONE
from tests.real_clients.programs import PROGRAMS

PROMPT = '--version is wrong.\nSay "hello" in $HOME\'s greeting.'
FOLLOW_UP = "- Greet the world too."
_RESUME = """import sys; from proxy.frontend import tasks; from proxy.queue.state import Gate
tasks.resume(Gate(), int(sys.argv[1]), sys.argv[2])"""


def holds(request, text):
    return json.dumps(text)[1:-1] in json.dumps(request)


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_is_started_and_resumed_in_the_same_conversation(world, network, name):
    agent = StartedAgent(world, network, name)
    task = agent.start(PROMPT)
    assert holds(agent.request(), PROMPT)
    agent.do("write", "greeting.txt", "hello\n")
    assert "HELLO" in agent.do("shell", "tr a-z A-Z < greeting.txt")
    first = agent.finish(task)

    output = tasks.output(world.gate, task)
    assert (first.status, first.task.exit_status) == ("ready", 0), output
    assert first.task.closing_words == DONE and first.task.last_run.has_prompt
    calls = [line for line in output.splitlines() if line.startswith("> ")]
    assert len(calls) == 2 and "greeting.txt" in calls[0] and "tr a-z A-Z" in calls[1], output
    assert "HELLO" in output and f"\n{DONE}\n" in output and '"type"' not in output
    assert not (world.root / "greeting.txt").exists()

    resume = [*network.prefix, sys.executable, "-P", "-c", _RESUME, str(task), FOLLOW_UP]
    subprocess.run(resume, env=world.env, cwd=world.outside, check=True)
    assert all(holds(agent.request(), text) for text in (PROMPT, "HELLO", FOLLOW_UP))
    agent.do("shell", "echo world >> greeting.txt")
    second = agent.finish(task)

    assert (second.status, second.task.resume_id) == ("ready", first.task.resume_id)
    assert [entry.host for entry in world.gate.changes.of_task(task) if entry.host] == []
    world.cli("approve", "--task", task)
    assert world.read("greeting.txt").split() == [b"hello", b"world"]
    assert world.json("tasks")[0]["status"] == "done"
