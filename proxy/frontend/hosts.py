"""Answer a front end's queries about hosts: what was answered, reached, refused and listened on."""

from collections.abc import Iterable

from proxy.change.hosts import HostAnswer, HostPattern, HostTraffic, RefusalCause
from proxy.change.records import Agent
from proxy.network.destination import Destination
from proxy.queue.state import Gate
from proxy.run.network.rules import HostRules


def all_answers(gate: Gate) -> list[HostAnswer]:
    """Return every remembered answer: those for tasks, then for projects, then for everywhere."""
    return gate.hosts.all_answers()


def answers_for(gate: Gate, task: int) -> list[HostAnswer]:
    """Return the answers that hold for a task, in the order in which they are tried."""
    return gate.hosts.answers_for(task, next(iter(gate.tasks.get(task).roots), ""))


def answers_of_runs(gate: Gate, agents: Iterable[Agent]) -> dict[int, list[HostAnswer]]:
    """Return the answers that hold for each of the agents whose network asks, by the agent's id."""
    return {
        agent.id: gate.hosts.answers_for(agent.task or agent.tried_task, agent.roots[0])
        for agent in agents
        if agent.has_own_network and agent.roots
    }


def traffic(gate: Gate, task: int) -> list[HostTraffic]:
    """Return each host that the task reached or was refused, with the largest sender first."""
    return gate.hosts.traffic(task)


def unanswered(gate: Gate, task: int) -> list[str]:
    """Return the hosts that were refused for want of an answer, and still have none."""
    refused = [t.host for t in traffic(gate, task) if t.cause is RefusalCause.UNANSWERED]
    if not refused:
        return []
    record = gate.tasks.get(task)
    configured = gate.config.current().for_project(next(iter(record.roots), "")).hosts
    given = record.access.hosts if record.access else ()
    rules = HostRules((*given, *configured), answers_for(gate, task), (), ())
    return [host for host in refused if rules.judge(Destination(*HostPattern.parse(host))) is None]


def ports_by_task(gate: Gate) -> dict[int, dict[str, int]]:
    """Return the ports of each task's running commands, from the inside number to the outside."""
    found: dict[int, dict[str, int]] = {}
    # The ports of a task's own run replace those of its check.
    for agent in sorted(gate.agents.connected(), key=lambda agent: agent.task):
        found.setdefault(agent.task or agent.tried_task, {}).update(agent.ports)
    return found
