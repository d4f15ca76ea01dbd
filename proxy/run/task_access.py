"""Work out what a command may reach from its flags, its task's earlier runs and its agent."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

from proxy.agents.commands import agent_of_command
from proxy.change.access import Access
from proxy.change.tasks import Task
from proxy.queue.state import Gate


def for_run(gate: Gate, flags: Access, command: Sequence[str], resumed: int | None) -> Access:
    """Return the access of a run. A resumed task keeps what was opened for it before."""
    earlier = Access()
    if resumed:
        task = gate.tasks.get(resumed)
        earlier = remembered(task)
        # Another program, such as a shell, does not get the login of the task's agent.
        is_same = task.agent == os.path.basename(command[0]) and task.agent not in _SHARED_PROGRAMS
        if not (is_same or tuple(command) == task.command):
            earlier = earlier.with_agent_of(Access())
    return earlier | _of_command(command) | flags


def remembered(task: Task) -> Access:
    """Return what was opened for the task, and for its own agent."""
    return _still_there(task.access or Access())


def to_remember(task: Task, program: str, given: Access) -> Access:
    """Return what to store with a task. The stored agent is that of the task's own program."""
    return given if program == task.agent else given.with_agent_of(task.access or Access())


def for_trial(gate: Gate, flags: Access, command: Sequence[str], task_ids: Iterable[int]) -> Access:
    """Return the access of `try` or the check, on changes that belong to the tasks `task_ids`.

    One task's changes are tried with what that task could read and reach. They get neither its
    agent's login nor its writable places, because a trial is expected to leave nothing behind.
    """
    inherited, tasks = Access(), set(task_ids)
    if len(tasks) == 1 and (number := tasks.pop()):
        inherited = remembered(gate.tasks.get(number))
    return replace(inherited.with_agent_of(Access()), write=()) | _of_command(command) | flags


def inherited_notice(flags: Access, access: Access) -> str:
    """Return a line that names the wide choices that came from the task and not from `flags`."""
    kept = [f"--write {place}" for place in access.write if place not in flags.write]
    if not flags.network and access.network in ("open", "none"):
        kept.append("--open-network" if access.network == "open" else "--no-network")
    return f"As in the task's earlier run: {', '.join(kept)}." if kept else ""


# What these programs start depends on their arguments, so their name alone tells nothing.
_SHARED_PROGRAMS = frozenset(
    {"env", "npx", "pnpx", "bunx", "npm", "pnpm", "yarn", "bun", "node", "sh", "bash", "zsh"}
)


def _of_command(command: Sequence[str]) -> Access:
    agent = agent_of_command(command)
    return Access(agent=agent.name if agent else "")


def _still_there(access: Access) -> Access:
    """Leave out the paths that were removed after the task was given them."""
    write, read = (tuple(filter(os.path.exists, paths)) for paths in (access.write, access.read))
    return replace(access, write=write, read=read)
