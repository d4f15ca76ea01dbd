"""Check and store a task's next run, and start the process that supervises it."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO

from proxy.background import choice
from proxy.change.access import Access
from proxy.change.tasks import LastRun, Task
from proxy.queue import task_branch
from proxy.queue.state import Gate
from proxy.run import last_run, project_root, recovery, task_access
from proxy.run.confinement import Confinement
from proxy.sandbox.linux.bubblewrap import NoSandbox
from proxy.system.own_command import own_command
from proxy.util.errors import Refusal, explain
from proxy.workspace import lease, run_folders

LONGEST_PROMPT = 120_000  # This is in bytes. Linux passes no argument of more than 128 KiB.
_NEEDS_SANDBOX = "An agent in the background asks for no permission, so it needs the sandbox."


def start(gate: Gate, prompt: str, agent_name: str | None, root: str | None, flags: Access) -> int:
    """Start an agent on `prompt` in a new task, and return the task's id at once."""
    _check_prompt(prompt)
    _check_config(gate)
    project = project_root.choose_root(gate, root)
    _check_sandbox(gate, project, flags)
    folder = project_root.working_folder(project)
    agent = choice.choose(gate.config.current(), agent_name, folder)
    if agent.table.hosts:  # One of them may be a port that cannot be opened.
        _check_sandbox(gate, project, flags | agent.access)
    task = Task(
        agent=agent.name,
        roots=(project,),
        way="run",
        staging=True,
        started=time.time(),
        branch=task_branch.current_branch(project),
        sandboxed=True,
        access=flags | agent.access,
        prompt=prompt,
        folder=folder,
    )
    with _new_run(gate, prompt) as (run, lock):
        with gate.db.transaction():
            task = gate.tasks.add(replace(task, last_run=run))
        _start_supervisor(gate, task, lock)
    return task.id


def resume(gate: Gate, number: int, prompt: str) -> None:
    """Give the task's agent a new prompt, in the same conversation and workspace."""
    _check_prompt(prompt)
    recovery.recover(gate, gate.committer.report)
    check_resumable(gate, number)
    if (run := gate.tasks.get(number).last_run) and run.is_checking:
        last_run.stop(gate, number)  # The check's result would be outdated at once.
    with _new_run(gate, prompt) as (run, lock):
        with gate.db.transaction():
            last_run.require_over(gate, number)
            run = replace(run, resumes=True)
            task = gate.tasks.update(number, lambda t: replace(t, last_run=run, closing_words=""))
            gate.tasks.note_active(number, run.started)
        _start_supervisor(gate, task, lock)


def check_resumable(gate: Gate, number: int) -> None:
    """Refuse, with the cause, unless the task's agent can be resumed in the background now."""
    task = gate.tasks.get(number)
    project = project_root.choose_root(gate, None, number)
    _check_config(gate)
    agent = choice.of_task(gate.config.current(), task)
    _check_unattended(task)
    if not (task.last_run and task.last_run.is_checking):
        last_run.require_over(gate, number)
        lease.require_ended(gate, number)
    choice.require_installed(agent, task.folder or project)
    state = run_folders.of_task(gate, number)
    if not (state and state.is_whole) and (cause := task_branch.away(gate, number)):
        raise Refusal(cause)
    _check_sandbox(gate, project, task_access.remembered(task))


def _check_unattended(task: Task) -> None:
    """Refuse where the agent's own permission prompts may have guarded what the sandbox did not."""
    access = task_access.remembered(task)
    if not task.prompt and (access.write or access.network == "open"):
        flag = "--write" if access.write else "--open-network"
        raise Refusal(
            f"Task {task.id} ran on your terminal with {flag}, so its agent is not resumed "
            f"without its permission prompts. Open it yourself: writegate run --resume {task.id}"
        )


def _check_prompt(prompt: str) -> None:
    if not prompt.strip():
        raise Refusal("The prompt is empty. Say what the agent should do.")
    if "\0" in prompt:
        raise Refusal("A prompt cannot hold a NUL character.")
    if (size := len(prompt.encode(errors="replace"))) > LONGEST_PROMPT:
        raise Refusal(
            f"The prompt has {size:,} bytes, and the limit is {LONGEST_PROMPT:,}. "
            "Put the text in a file of the project, and name that file."
        )


def _check_config(gate: Gate) -> None:
    config = gate.config.current()
    if gate.config.problem:
        raise Refusal(f"The config has to be fixed first. {gate.config.problem}")
    if config.read_only:
        raise Refusal("Not allowed: the config has read_only = true.")


def _check_sandbox(gate: Gate, project: str, access: Access) -> None:
    try:
        Confinement.sandboxed(gate, project, access)
    except NoSandbox as missing:
        raise Refusal(f"{missing} {_NEEDS_SANDBOX}") from None


@contextmanager
def _new_run(gate: Gate, prompt: str) -> Iterator[tuple[LastRun, IO[bytes]]]:
    """Yield a run and its held lock, so that the run counts as live as soon as it is stored."""
    run = LastRun(started=time.time(), lock=last_run.new_lock_name(), prompt=prompt)
    with gate.presence.held_for_child(run.lock) as lock:
        yield run, lock


def _start_supervisor(gate: Gate, task: Task, lock: IO[bytes]) -> None:
    """Start the process in a session of its own. It inherits the lock as its standard input."""
    variables = dict(os.environ)
    if named := variables.get("WRITEGATE_HOME"):  # The process starts in another folder.
        variables["WRITEGATE_HOME"] = os.path.abspath(os.path.expanduser(named))
    if getattr(sys, "frozen", False):  # This process's unpacked files end with this process.
        variables["PYINSTALLER_RESET_ENVIRONMENT"] = "1"
    try:
        process = subprocess.Popen(
            [*own_command(), "start", "--supervise", str(task.id)],
            cwd=task.folder if os.path.isdir(task.folder) else task.roots[0],
            env=variables,
            stdin=lock,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        problem = f"Task {task.id} could not be started. {explain(error)}"
        last_run.update(gate, task.id, problem=problem, ended=time.time())
        raise Refusal(problem) from None
    threading.Thread(target=process.wait, daemon=True).start()  # A console would collect zombies.
