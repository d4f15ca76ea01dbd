"""Each real agent through the whole loop: a prompt, comments, a second round and a landing.

An agent takes seconds to start, so one journey proves all that concerns its work in a workspace.
"""

import json
import re

import pytest

from proxy.sandbox.home.written import written_in_home
from proxy.workspace import task_workspace
from tests.real_clients.background import InstalledAgent, holds
from tests.real_clients.model import DONE
from tests.real_clients.network import PORT
from tests.real_clients.programs import PROGRAMS
from tests.support.networks import REMOTE
from tests.support.repositories import new_repository, run_git
from tests.support.wire import until
from tests.support.world import WRITEGATE, write_tree

PROMPT = '--version is wrong.\nSay "hello" in $HOME\'s greeting.'
HISTORY = {
    "claude-code": ".claude/projects/*/*.jsonl",
    "codex": ".codex/sessions/*/*/*/*.jsonl",
    "gemini-cli": ".gemini/tmp/*/chats/*",
    "opencode": ".local/share/opencode/opencode.db*",
    "copilot-cli": ".copilot/session-state/*/events.jsonl",
    "qwen-code": ".qwen/projects/*/chats/*.jsonl",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_three_tasks_at_once_each_go_from_a_prompt_to_a_commit(world, network, name):
    """Two are started in the background, and the person runs the third.

    One of each kind is sent back. The conversation that ended last is never the one to resume.
    """
    world.write({"notes.txt": "old\n"})
    new_repository(world.root)
    run_git(world.root, "config", "user.name", "A Person")
    run_git(world.root, "config", "user.email", "person@example.test")
    agent = InstalledAgent(world, network, name)
    english, french = agent.start(PROMPT), agent.start("Greet as they do in Paris.")
    german, running = agent.run("Greet as they do in Berlin.")
    words = {english: "hello", german: "servus", french: "bonjour"}

    for talk, word in words.items():
        talk.do("write", f"{word}.txt", f"{word}\n")
    assert "HELLO" in english.do("shell", "tr a-z A-Z < hello.txt")
    said = comment_before_a_command(world, german, "seq 40000")
    # An agent keeps a long output in a file, and tells its model where.
    saved = {*re.findall(rf"{world.outside}/[\w./-]*\w", said)}
    assert saved or name in ("codex", "copilot-cli")

    for talk in words:
        talk.finish()
    running.finish()
    first = {talk: talk.status() for talk in words}
    assert {(now.status, now.task.exit_status) for now in first.values()} == {("ready", 0)}
    assert len({now.task.resume_id for now in first.values()} - {""}) == 3
    assert first[english].task.closing_words == DONE
    assert_readable(english.output())
    assert all((world.outside / path).exists() for path in saved)
    # Databases cannot be merged, so only the first task to end is sure to bring its history home.
    assert any(b"hello.txt" in path.read_bytes() for path in world.outside.glob(HISTORY[name]))

    begin_second_round(world, english, words)
    assert holds(english.request(), "HELLO")
    assert english.finish().task.resume_id == first[english].task.resume_id
    files = (path for path in world.outside.rglob("*") if path.suffix in (".json", ".toml"))
    assert not [path for path in files if f"hook {name}" in path.read_text(errors="replace")]

    # From here on, Writegate's server and hooks are in its config, and its model is not on
    # loopback, so that it has to obey the proxy variables.
    agent.move_model_to(REMOTE)
    if name == "qwen-code":  # It writes a version into settings that have none.
        write_tree(world.outside, {".qwen/settings.json": '{"$version": 4}'})
    world.cli("install", name, world.root, "--hooks", "--yes")
    begin_second_round(world, german, words)
    work_with_no_second_question(world, german)
    for path in saved if name != "gemini-cli" else ():  # Gemini CLI deletes them on any resume.
        assert "20000" in german.do("shell", f"grep -x 20000 {path}")
    assert german.finish().task.resume_id == first[german].task.resume_id
    reached = {task["id"]: task["hosts"] for task in world.json("tasks")}[german.task]
    assert {host["host"] for host in reached if host["sent"]} == {f"localhost:{PORT}", REMOTE}

    for talk, word in words.items():
        land(world, talk, word)
        landed = run_git(world.root, "show", f"HEAD:{word}.txt").decode().split()
        assert landed == ([word] if talk is french else [word, word])
    assert world.read("where.txt") == f"in {world.root}\n".encode()
    assert world.read("notes.txt") == b"old\n"
    assert {task["status"] for task in world.json("tasks")} == {"done"}


def change_of(world, talk, name):
    def look():
        pending = world.gate.changes.of_task(talk.task, ["pending"])
        return [entry.id for entry in pending if str(world.root / name) in entry.paths]

    (number,) = until(look, f"a change of {name}")
    return number


def send_back(world, talk, name, text):
    """Comment on the first line of a file, and return what `request-changes` says."""
    world.cli("comment", change_of(world, talk, name), f"{name}:1", "--", text)
    return world.cli("request-changes", "--task", talk.task).stdout


def are_sent(world, talk):
    return [bool(comment["sent"]) for comment in world.json("comments", "--task", talk.task)]


def comment_before_a_command(world, talk, command):
    """Nothing is installed, so the comment goes through the hook in the agent's private home."""
    assert "next edit or command" in send_back(world, talk, "servus.txt", "Mind the dialect.")
    assert are_sent(world, talk) == [False]
    said = talk.do("shell", command)
    assert holds(talk.request(), "Mind the dialect.") and are_sent(world, talk) == [True]
    return said


def assert_readable(output):
    calls = [line for line in output.splitlines() if line.startswith("> ")]
    assert len(calls) == 2 and "hello.txt" in calls[0] and "tr a-z A-Z" in calls[1], output
    assert "HELLO" in output and f"\n{DONE}\n" in output and '"type"' not in output


def begin_second_round(world, talk, words):
    """The model is sent this task's conversation, no other, and the comment once."""
    word = words[talk]
    assert "Resumed task" in send_back(world, talk, f"{word}.txt", f"- Say {word} twice.")
    request = talk.request()
    assert holds(request, f"{word}.txt:1\n> {word}\n- Say {word} twice.")
    assert [other for other in words if holds(request, other.prompt)] == [talk]
    assert [other for other in words if holds(request, f"{words[other]}.txt")] == [talk]
    talk.do("shell", f"echo {word} >> {word}.txt")
    assert json.dumps(talk.request()).count(f"Say {word} twice.") == 1


def work_with_no_second_question(world, talk):
    """It sees its own work and the person's rejection, and it cannot approve."""
    talk.do("write", "where.sh", "echo in $PWD\n")
    command = f"sh where.sh | tee where.txt; sed -i s/old/new/ notes.txt; {WRITEGATE[0]} approve"
    said = talk.do("shell", f"{command} --all 2>&1")
    assert f"in {world.root}" in said and "inside `writegate run`" in said
    assert "new" in talk.do("read", "notes.txt")
    notes = change_of(world, talk, "notes.txt")
    assert world.read("notes.txt") == b"old\n" and not [*world.root.glob("where.*")]
    world.cli("reject", notes, "--reason", "Leave the notes alone.")
    assert "old" in talk.do("shell", "until grep old notes.txt; do sleep 0.1; done")
    assert holds(talk.request(), "Leave the notes alone.")


def land(world, talk, word):
    """The agent has all its comments, asked about no host, and left nothing in its home."""
    assert talk.status().status == "ready" and all(are_sent(world, talk))
    assert not any(entry.host for entry in world.gate.changes.of_task(talk.task))
    with task_workspace.opened(world.gate, talk.task) as (workspace, _):
        assert not written_in_home(workspace.home)
    assert not (world.root / f"{word}.txt").exists()
    world.cli("land", "--task", talk.task, "-m", f"Say {word}")
