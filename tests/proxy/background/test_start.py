"""`writegate start` and `stop`, with a shell as the agent."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from proxy.background.launch import LONGEST_PROMPT
from proxy.frontend import tasks
from proxy.util.errors import Refusal
from tests.support.background import SHELL_AGENT, ended, printed, start
from tests.support.wire import until
from tests.support.world import WRITEGATE

ALLOW_ALL = '[[rule]]\naction = "allow"\npaths = ["**"]\n'


@pytest.fixture(autouse=True)
def closed_world(world, network):
    """Only the system's programs are found, and no task outlives the test."""
    system = {os.path.dirname(shutil.which(name)) for name in ("sh", "git", "bwrap")}
    world.env["PATH"] = ":".join(sorted(system))
    world.configure(SHELL_AGENT)
    yield
    for one in tasks.current(world.gate):
        tasks.stop(world.gate, one.task.id)


def notifying(world):
    """A config line, and the file to which its command adds each notification."""
    (told := world.base / "told").touch()
    return f"notify_command = {json.dumps(['sh', '-c', 'echo $1 >> $0', str(told)])}\n", told


def supervisor_in(folder):
    (found,) = (
        process
        for process in psutil.process_iter(["cwd"])
        if process.info["cwd"] == str(folder) and "--supervise" in process.cmdline()
    )
    return found


def test_a_task_goes_from_its_prompt_to_ready_checked_and_done(world, network):
    notify, told = notifying(world)
    table = """
    [agent.mine]
    start = ["sh", "agent.sh", "--message", "{prompt}"]
    env = ["MY_AGENT_KEY"]
    hosts = ["api.test"]
    """
    world.configure(f"{notify}check = 'test -s prompt -a -z \"$MY_AGENT_KEY\"'\n{table}")
    script = f"""printf %s "$2" > prompt; echo "$# $MY_AGENT_KEY $OTHER_KEY." > seen
    curl -s {network.web("api.test", 80).url}; test -t 0 || cat; echo noise >&2; echo All done."""
    world.write({"agent.sh": script})
    prompt = "--dry=run is broken; $(touch a) 'b'\n\n\tSee `c` and {prompt} " + "é" * 50_000
    keys = {"MY_AGENT_KEY": "made-up", "OTHER_KEY": "made-up-too"}

    assert world.cli("start", "--agent", "mine", prompt, cwd=world.root, env=keys).stdout == "1\n"
    assert tasks.status_of(world.gate, 1).status == "working"
    assert ended(world, 1).task.closing_words == "hello from api.test\nAll done."
    assert os.listdir(world.root) == ["agent.sh"]
    (listed,) = world.json("tasks")
    assert (listed["status"], listed["exit_status"], listed["agent"]) == ("ready", 0, "mine")
    assert listed["title"].startswith("--dry=run is broken; $(touch a) 'b' See `c`")
    assert len(listed["title"]) == 200
    assert [check.passed for check in world.gate.checks.all().values()] == [True]
    assert "noise" in printed(world, 1, "writegate: The check passed.")
    (line,) = until(lambda: told.read_text().splitlines())
    assert line.startswith("Task 1 is ready: --dry=run is broken")
    assert "has no `resume`" in tasks.why_not_resumable(world.gate, 1)

    world.cli("approve", "--task", 1)
    assert world.read("prompt") == prompt.encode() and world.read("seen") == b"2 made-up .\n"
    assert [(one["status"], one["finished"]) for one in world.json("tasks")] == [("done", True)]
    assert tasks.current(world.gate) == []


def test_it_asks_and_a_stop_keeps_its_work_but_lets_no_rule_apply_it(world, network):
    notify, told = notifying(world)
    world.configure(notify + SHELL_AGENT + ALLOW_ALL)
    url = network.web("files.test", 80).url
    task = start(world, f"trap 'echo saved > b; exit 0' TERM; echo half > a; curl -s {url} & wait")
    until(lambda: tasks.status_of(world.gate, task).status == "asking")
    assert until(told.read_text).startswith("Waiting for you: connect files.test")
    assert "still running" in tasks.why_not_resumable(world.gate, task)

    assert "Its work is kept: 2 changes" in world.cli("stop", "--task", task).stdout
    assert tasks.status_of(world.gate, task).status == "stopped"
    assert os.listdir(world.root) == [] and len(told.read_text().splitlines()) == 1
    world.cli("reject", "--task", task)
    assert tasks.status_of(world.gate, task).status == "done"


def test_no_rule_applies_the_work_of_an_agent_that_reports_a_failure_and_exits_with_0(world):
    failed = json.dumps({"type": "result", "is_error": True, "result": "Out of credit."})
    program = world.outside / "bin/claude"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\necho half > a; echo '{failed}'\n")
    program.chmod(0o755)
    world.env["PATH"] = f"{program.parent}:{world.env['PATH']}"
    world.configure(ALLOW_ALL)
    world.cli("start", "--agent", "claude", "Add VAT.", cwd=world.root)
    assert ended(world, 1).failure == "Out of credit."
    assert os.listdir(world.root) == [] and world.json("tasks")[0]["changes"]["pending"] == 1


def test_a_task_that_was_cut_off_has_failed_and_is_resumed_in_its_workspace(world, network):
    world.write({"src/keep": ""})
    task = start(world, "echo one > a; echo thinking; sleep 600", cwd=world.root / "src")
    printed(world, task, "thinking")
    supervisor = supervisor_in(world.root / "src")
    assert os.getsid(supervisor.pid) == supervisor.pid and supervisor.terminal() is None
    supervisor.kill()
    assert "cut off" in ended(world, task).failure
    (listed,) = world.json("tasks")
    assert (listed["status"], listed["exit_status"]) == ("failed", None)
    assert listed["changes"]["pending"] == 1

    resume = "from proxy.frontend import tasks; from proxy.queue.state import Gate\n"
    resume += "tasks.resume(Gate(), 1, 'echo $0 >> a; echo again; exit 3')"
    python = os.path.join(os.path.dirname(WRITEGATE[0]), "python")
    subprocess.run([*network.prefix, python, "-c", resume], env=world.env, check=True)
    now = ended(world, task)
    assert (now.status, now.failure) == ("failed", "It ended with exit status 3.")
    assert {"thinking", "again"} <= set(tasks.output(world.gate, task).splitlines())
    world.cli("approve", "--task", task)
    assert world.read("src/a") == b"one\nresumed\n"
    assert "done (exit 3)" in world.cli("tasks").stdout


def test_a_failure_with_no_changes_shows_until_it_is_dismissed_and_its_output_expires(world):
    notify, told = notifying(world)
    world.configure(f'{notify}default_agent = "shell"\ncheck = "true"\n{SHELL_AGENT}')
    script = "echo Please log in. >&2; exit 1"
    world.cli("start", "-", input=script, cwd=world.root)
    assert ended(world, 1).status == "failed" and world.gate.checks.all() == {}
    printed(world, 1, "Please log in.")
    assert until(told.read_text) == f"Task 1 has failed: {script}\n"
    assert [one.is_unread for one in tasks.current(world.gate)] == [True]

    assert "now done" in world.cli("stop", "--task", 1).stdout
    assert tasks.current(world.gate) == []
    world.configure("keep_days = 0")
    world.cli("prune")
    assert tasks.output(world.gate, 1) == ""


def test_what_cannot_start_is_refused_and_makes_no_task(world):
    world.configure(SHELL_AGENT + '[agent.gone]\nstart = ["no-such-agent", "{prompt}"]\n')
    no_sandbox = {"PATH": str(world.outside)}
    for words, env, status, cause in (
        ([], None, 2, "Say what to do"),
        (["--agnet", "shell", "true"], None, 2, "No such option"),
        (["--agent", "shell", " \n"], None, 1, "prompt is empty"),
        (["--agent", "shell", "x" * (LONGEST_PROMPT + 1)], None, 1, "limit is 120,000"),
        (["--agent", "nobody", "true"], None, 1, "no agent 'nobody'"),
        (["--agent", "gone", "true"], None, 1, "no program no-such-agent"),
        (["--agent", "shell", "--read", "nowhere", "true"], None, 1, "does not exist"),
        (["--agent", "shell", "true"], no_sandbox, 1, "needs the sandbox"),
    ):
        done = world.cli("start", *words, env=env, cwd=world.root, status=status)
        assert cause in done.stderr and done.stdout == ""
    world.cli("run", "--", "cluade", cwd=world.root, status=127)
    world.cli("run", "--", "./nothing.sh", cwd=world.root, status=127)
    assert world.gate.tasks.all() == []
    with pytest.raises(Refusal, match="no task 4"):
        tasks.stop(world.gate, 4)


@pytest.mark.proof
def test_eight_tasks_start_at_once_and_one_that_ignores_a_stop_is_killed(world):
    def begin(n):
        return start(world, f"trap '' TERM; echo {n} > {n}.txt; echo up; sleep 600")

    world.cli("tasks")
    with ThreadPoolExecutor(8) as pool:
        numbers = list(pool.map(begin, range(8)))
        assert sorted(numbers) == [*range(1, 9)]
        for task in numbers:
            printed(world, task, "up")
        assert [one.status for one in tasks.current(world.gate)] == ["working"] * 8
        list(pool.map(lambda task: world.cli("stop", "--task", task), numbers))
    assert [one.status for one in tasks.current(world.gate)] == ["stopped"] * 8
    left = {entry.task: os.path.basename(entry.paths[0]) for entry in world.queue()}
    assert left == {task: f"{n}.txt" for n, task in enumerate(numbers)}
