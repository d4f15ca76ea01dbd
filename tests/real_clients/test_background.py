"""Each real agent through the whole loop: a prompt, comments, a second round and a landing."""

import json
import re

import pytest

from proxy.sandbox.home.written import written_in_home
from proxy.workspace import task_workspace
from tests.real_clients.background import InstalledAgent, holds
from tests.real_clients.model import DONE
from tests.real_clients.programs import PROGRAMS
from tests.support.repositories import new_repository, run_git
from tests.support.wire import until

PROMPT = '--version is wrong.\nSay "hello" in $HOME\'s greeting.'


def send_back(world, talk, name, text):
    """Comment on the first line of a file, and return what `request-changes` says."""
    changes = world.gate.changes
    (change,) = until(lambda: changes.of_task(talk.task, ["pending"]))
    world.cli("comment", change.id, f"{name}:1", "--", text)
    return world.cli("request-changes", "--task", talk.task).stdout


def are_sent(world, talk):
    return [bool(comment["sent"]) for comment in world.json("comments", "--task", talk.task)]


@pytest.mark.parametrize("name", PROGRAMS)
def test_three_tasks_at_once_each_go_from_a_prompt_to_a_commit(world, network, name):
    """Two are started in the background, and the person runs the third. Nothing is installed."""
    new_repository(world.root)
    run_git(world.root, "config", "user.name", "A Person")
    run_git(world.root, "config", "user.email", "person@example.test")
    agent = InstalledAgent(world, network, name)
    english, french = agent.start(PROMPT), agent.start("Greet as they do in Paris.")
    german, running = agent.run("Greet as they do in Berlin.")
    words = {english: "hello", french: "bonjour", german: "servus"}

    for talk, word in words.items():
        talk.do("write", f"{word}.txt", f"{word}\n")
    assert "HELLO" in english.do("shell", "tr a-z A-Z < hello.txt")

    # A comment on a live agent reaches it through the hook in its private home.
    assert "next edit or command" in send_back(world, german, "servus.txt", "Mind the dialect.")
    assert are_sent(world, german) == [False]
    said = german.do("shell", "seq 40000")
    assert holds(german.request(), "Mind the dialect.") and are_sent(world, german) == [True]
    # An agent keeps a long output in a file, and tells its model where.
    saved = {*re.findall(rf"{world.outside}/[\w./-]*\w", said)}
    assert saved or name in ("codex", "copilot-cli")

    first = {talk: talk.finish() for talk in words}
    running.finish()
    assert all((world.outside / path).exists() for path in saved)
    assert {(now.status, now.task.exit_status) for now in first.values()} == {("ready", 0)}
    assert len({now.task.resume_id for now in first.values()} - {""}) == 3
    assert first[english].task.closing_words == DONE
    output = english.output()
    calls = [line for line in output.splitlines() if line.startswith("> ")]
    assert len(calls) == 2 and "hello.txt" in calls[0] and "tr a-z A-Z" in calls[1], output
    assert "HELLO" in output and f"\n{DONE}\n" in output and '"type"' not in output

    for talk, word in words.items():
        assert "Resumed task" in send_back(world, talk, f"{word}.txt", f"- Say {word} twice.")
    for talk, word in words.items():
        request = talk.request()
        assert holds(request, f"{word}.txt:1\n> {word}\n- Say {word} twice.")
        assert [other for other in words if holds(request, other.prompt)] == [talk]
        assert [other for other in words if holds(request, f"{words[other]}.txt")] == [talk]
        talk.do("shell", f"echo {word} >> {word}.txt")
        assert json.dumps(talk.request()).count(f"Say {word} twice.") == 1
    assert holds(english.request(), "HELLO")
    for path in saved if name != "gemini-cli" else ():  # Gemini CLI deletes them on any resume.
        assert "20000" in german.do("shell", f"grep -x 20000 {path}")

    for talk, word in words.items():
        second = talk.finish()
        assert (second.status, second.task.resume_id) == ("ready", first[talk].task.resume_id)
        assert all(are_sent(world, talk))
        assert not any(entry.host for entry in world.gate.changes.of_task(talk.task))
        with task_workspace.opened(world.gate, talk.task) as (workspace, _):
            assert not written_in_home(workspace.home)
        assert not (world.root / f"{word}.txt").exists()
        world.cli("land", "--task", talk.task, "-m", f"Say {word}")
        assert run_git(world.root, "show", f"HEAD:{word}.txt").decode().split() == [word, word]
    assert {task["status"] for task in world.json("tasks")} == {"done"}
    files = (path for path in world.outside.rglob("*") if path.suffix in (".json", ".toml"))
    assert not [path for path in files if f"hook {name}" in path.read_text(errors="replace")]
