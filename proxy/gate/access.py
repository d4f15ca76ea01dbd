"""Let the person add and revoke a running agent's roots and its grants to write unasked."""

from dataclasses import replace

from proxy.change.kinds import Kind
from proxy.change.questions import AddRoots
from proxy.change.records import Agent
from proxy.disk.scope import real_folder
from proxy.gate import decisions
from proxy.plan.planner import Planner
from proxy.queue import dependencies
from proxy.queue.self_approval import require_person
from proxy.queue.state import Gate
from proxy.util.errors import Refusal
from proxy.util.paths import within


def add_root(gate: Gate, agent_id: int, folder: str) -> str:
    """Give the agent access to another folder, and return that folder's real path."""
    require_person(gate)
    path = real_folder(folder)

    def with_root(agent: Agent) -> Agent:
        if not Planner(gate.scope_of(agent), 0).plan(AddRoots((path,))).paths:
            raise Refusal(f"{path} is already inside a root of {agent.name}.")
        return replace(agent, roots=(*agent.roots, path))

    gate.agents.update(agent_id, with_root)
    return path


def revoke_root(gate: Gate, agent_id: int, root: str) -> None:
    """Take a root away from the agent, with the grants inside that root."""

    def without_root(agent: Agent) -> Agent:
        roots = tuple(other for other in agent.roots if other != root)
        grants = tuple(folder for folder in agent.grants if not within(folder, root))
        return replace(agent, roots=roots, grants=grants)

    with gate.exclusive():
        scope = gate.scope_of(gate.agents.update(agent_id, without_root))
        # A staged move out of the root would let the agent go on reading under the new name.
        for entry in dependencies.staged_by(gate, agent_id):
            if entry.kind == Kind.MOVE and not scope.root_of(entry.paths[0]):
                decisions.withdraw(gate, entry.id, f"The person took away access to {root}.")


def grant(gate: Gate, agent_id: int, folder: str) -> None:
    """Let an agent's task write under a folder without asking, while the agent is present."""
    require_person(gate)
    gate.agents.update(
        agent_id, lambda agent: replace(agent, grants=tuple({*agent.grants, folder}))
    )


def revoke_grant(gate: Gate, agent_id: int, folder: str) -> None:
    gate.agents.update(
        agent_id, lambda agent: replace(agent, grants=tuple({*agent.grants} - {folder}))
    )
