"""Answer a front end's queries about agents and their tasks."""

from proxy.change.records import Agent
from proxy.queue import task_branch
from proxy.queue.state import Gate


def with_access(gate: Gate) -> list[Agent]:
    """Return the connected agents, and those whose conversation holds a grant between calls."""
    return gate.agents.connected_or_with_grants()


def connected_roots(gate: Gate, name: str | None = None) -> list[str]:
    """Return the roots of the connected agents, or of those among them that have this name."""
    agents = gate.agents.connected()
    return [root for agent in agents if name in (None, agent.name) for root in agent.roots]


def working_on(gate: Gate, task: int) -> Agent | None:
    """Return the task's agent, if it is connected."""
    return next((agent for agent in gate.agents.connected() if agent.task == task), None)


def latest_named(gate: Gate, name: str, last_seen: Agent | None) -> Agent | None:
    """Return the newest connected agent of this name, or else `last_seen` as it is stored now."""
    if connected := [agent for agent in gate.agents.connected() if agent.name == name]:
        return connected[-1]
    return gate.agents.get(last_seen.id) if last_seen else None


def reachable(gate: Gate) -> set[int]:
    """Return the ids of the connected agents, and of the agents whose task one of them resumed."""
    return gate.agents.ids_in_connected_tasks()


def not_marked_gone(gate: Gate) -> set[int]:
    """Return the ids of the agents that a list does not mark as gone.

    Those are the reachable ones, and those that are meant to end before their work is reviewed.
    """
    ending = {task.id for task in gate.tasks.unsettled() if task.exits_before_review}
    waiting = gate.changes.entries(["pending"])
    return reachable(gate) | {entry.agent_id for entry in waiting if entry.task in ending}


def ends_before_review(gate: Gate, task: int) -> bool:
    """Return True if the task's agent is meant to end before its work is reviewed."""
    return bool(task) and gate.tasks.get(task).exits_before_review


def name_for_task(gate: Gate, task: int) -> str:
    """Return the name of the task's agent, whether or not that is connected."""
    return gate.tasks.get(task).agent


def branch_of(gate: Gate, task: int) -> str:
    """Return the branch that the task stays on, or "" if it has none."""
    return task_branch.standing(gate, task).branch


def branch_stamp(gate: Gate, task: int) -> object:
    """Return a cheap value that changes when the person leaves the task's branch, or returns."""
    return task_branch.stamp(gate, task)


def project_of(gate: Gate, task: int, root: str) -> str:
    """Return the project under which a task's change in `root` is listed."""
    roots = gate.tasks.get(task).roots if task else ()
    return root if root in roots or not roots else roots[0]
