"""Comments reach a task's agent, which is resumed for that if it has ended."""

import pytest

from proxy.frontend import reviews, tasks
from tests.support.background import ended, printed
from tests.support.wire import until

pytestmark = pytest.mark.usefixtures("bubblewrap")

# Its first prompt is a script. When resumed, it saves the prompt and takes b.txt back.
AGENT = """
[agent.mine]
start = ["sh", "-c", "{prompt}"]
resume = ["sh", "-ec", '[ ! "$LOGGED_OUT" ]; printf %s "$0" > heard.txt; rm -f b.txt', "{prompt}"]
"""


def start(world, script):
    world.configure(AGENT)
    return int(world.cli("start", "--root", world.root, "--agent", "mine", script).stdout)


def change_of(world, name):
    return until(lambda: [e.id for e in world.queue() if e.paths[-1].endswith(name)])[0]


def test_an_agent_that_has_ended_is_resumed_and_a_reverted_files_comment_stays(world):
    ended(world, task := start(world, "echo one > a.txt; echo two > b.txt"))
    world.cli("comment", change_of(world, "b.txt"), "b.txt:1", "Drop this file.")
    world.cli("request-changes", "--task", task, env={"LOGGED_OUT": "1"})
    assert ended(world, task).status == "failed" and world.json("comments")[0]["sent"] is None
    assert "request-changes --task 1` tries again" in tasks.output(world.gate, task)
    assert "Resumed task 1 with 1 comment" in world.cli("request-changes", "--task", task).stdout
    assert ended(world, task).status == "ready"

    (comment,) = world.json("comments")
    assert comment["sent"] and comment["reverted"] and comment["line_text"] == "two"
    assert not reviews.is_sent_back(world.gate, task)
    world.cli("comment", change_of(world, "a.txt"), "a.txt", "Fine for now.")
    assert "request-changes --task 1" in world.cli("approve", "--task", task).stderr
    assert not tasks.status_of(world.gate, task).connected  # An approval resumes no agent.
    assert world.read("heard.txt").endswith(b"b.txt:1\n> two\nDrop this file.")
    assert all(comment.closed for comment in world.gate.reviews.comments(task))


@pytest.mark.new_interpreter
def test_an_agent_that_ended_with_a_question_is_resumed_with_the_answer(world):
    task = start(world, "echo Which rate?")
    assert ended(world, task).status == "done"
    said = world.cli("request-changes", "--task", task, "--reason", "19%").stdout
    assert said == "Resumed task 1 with your message\n"
    assert ended(world, task).status == "ready"
    world.cli("approve", "--task", task)
    assert world.read("heard.txt") == b"19%"


@pytest.mark.parametrize("is_stopped", [False, True])
@pytest.mark.slow_cases
def test_a_comment_on_a_working_task_waits_for_its_end(world, is_stopped):
    task = start(world, "echo one > a.txt; echo begun; until [ -e go ]; do sleep 0.05; done")
    printed(world, task, "begun")
    change_of(world, "a.txt")
    said = world.cli("request-changes", "--task", task, "--reason", "Say more.").stdout
    assert "1 comment waits for the end of the run" in said
    assert reviews.is_sent_back(world.gate, task)
    if is_stopped:
        tasks.stop(world.gate, task)
        until(lambda: "was stopped, so it was not resumed" in tasks.output(world.gate, task))
        assert world.json("comments")[0]["sent"] is None
        assert "Resumed task 1" in world.cli("request-changes", "--task", task).stdout
    else:
        world.write({"go": ""})
    change_of(world, "heard.txt")
    assert ended(world, task).status == "ready" and world.json("comments")[0]["sent"]


@pytest.mark.new_interpreter
def test_a_command_that_takes_no_prompt_is_only_repeated(world):
    world.write({"sub/log": ""})
    run = ("run", "--root", world.root, "--", "sh", "-c", "echo again >> log")
    world.cli(*run, cwd=world.root / "sub")
    refused = world.cli("request-changes", "--task", 1, "--reason", "More.")
    assert refused.stdout == "1 comment was not sent\n"
    assert "no agent that takes a prompt" in refused.stderr and "--prompt" in refused.stderr

    assert "1 comment did not reach the agent" in world.cli("run", "--resume", 1).stderr
    assert "You sent task 1 back" in world.cli("approve", "--task", 1).stderr
    assert world.read("sub/log") == b"again\nagain\n"
