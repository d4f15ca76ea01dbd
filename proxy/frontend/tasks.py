"""Let a front end list tasks, start, resume and stop their agents, and read their output.

The functions that start or end a process can take a moment, so a screen calls them in a thread.
"""

from collections.abc import Sequence

from proxy.background import output as output_log
from proxy.change.access import Access
from proxy.queue import task_status
from proxy.queue.state import Gate
from proxy.queue.task_status import TaskStatus
from proxy.util.errors import Refusal
from proxy.util.units import KB

_NOTHING = Access()


def current(gate: Gate) -> list[TaskStatus]:
    """Return the tasks with a workspace that are not done or are unread. A screen may poll it."""
    return task_status.current_statuses(gate)


def status_of(gate: Gate, task: int) -> TaskStatus:
    return task_status.of_task(gate, task)


def installed_agents(gate: Gate, root: str) -> list[str]:
    """Return the names that `start` takes as its agent in the project at `root`."""
    from proxy.background import choice

    return choice.installed(gate.config.current(), root)


def default_agent(gate: Gate) -> str:
    """Return the config's `default_agent`, or "" if it has none."""
    return gate.config.current().default_agent


def start(
    gate: Gate,
    prompt: str,
    agent: str | None = None,
    root: str | None = None,
    flags: Access = _NOTHING,
) -> int:
    """Start an agent in the background, and return its task's id.

    Raise `AgentNotChosen` if the person has to choose, and another `Refusal` if it cannot start.
    """
    from proxy.background import launch

    return launch.start(gate, prompt, agent, root, flags)


def resume(gate: Gate, task: int, prompt: str) -> None:
    """Give the task's agent a new prompt in the background, or refuse as `why_not_resumable` says.

    The task's `last_run.has_prompt` is set once the agent has received the prompt.
    """
    from proxy.background import launch

    launch.resume(gate, task, prompt)


def allow_hosts(gate: Gate, task: int, hosts: Sequence[str], *, and_resume: bool) -> None:
    """Allow the hosts for the task. With `and_resume`, its agent is then told to try again."""
    from proxy.background import launch
    from proxy.gate import host_answers

    if and_resume:  # A refusal must leave the hosts listed, so that the person can try again.
        launch.check_resumable(gate, task)
    for host in hosts:
        host_answers.allow(gate, host, task=task)
    if and_resume:
        prompt = f"I have now allowed {', '.join(hosts)}. Try again what was refused, and go on."
        launch.resume(gate, task, prompt)


def why_not_resumable(gate: Gate, task: int) -> str:
    """Return the sentence with which `resume` would refuse now, or "" if it would not."""
    from proxy.background import launch

    try:
        launch.check_resumable(gate, task)
    except Refusal as refusal:
        return str(refusal)
    return ""


def stop(gate: Gate, task: int) -> bool:
    """End the task's command, and wait until its work is queued. Return False if none runs."""
    from proxy.run import last_run

    return last_run.stop(gate, task)


def dismiss(gate: Gate, task: int) -> bool:
    """Mark an unread task as seen, which makes it done. Return False if it was not unread."""
    from proxy.run import last_run

    with gate.db.transaction():
        if is_unread := status_of(gate, task).is_unread:
            last_run.update(gate, task, dismissed=True)
    return is_unread


def output(gate: Gate, task: int, most: int = 1024 * KB) -> str:
    """Return the last `most` bytes of a background task's readable output, in whole lines.

    This is the agent's text, so it has to be escaped before it is shown.
    """
    return output_log.read(gate.runs.of_task(task), most)


def output_stamp(gate: Gate, task: int) -> object:
    """Return a cheap value that changes when the task's output does."""
    return output_log.stamp(gate.runs.of_task(task))
