"""Stand for a sandboxed command in the store: queue its questions, and publish its ports."""

import time
from dataclasses import replace

from proxy.change.plans import Plan
from proxy.change.questions import Connect
from proxy.change.records import Agent, Change
from proxy.gate.notify import Notifier
from proxy.network.destination import Destination
from proxy.queue.state import Gate


class Requester:
    """The agent in whose name a command asks about hosts, and the task that keeps the answers.

    A run's agent is connected already. A trial's has no id yet, and is connected only once it has
    something to show. It does not join the task that it tries, which would then count as running.
    """

    def __init__(self, gate: Gate, agent: Agent) -> None:
        self._gate, self._agent, self._is_ours = gate, agent, not agent.id
        self._notifier = Notifier(gate)
        self.name, self.root = agent.name, agent.roots[0]
        self.task = agent.task or agent.tried_task

    def ask(self, destination: Destination) -> int:
        """Queue a question about the destination's host, and return the question's id."""
        question = Change(
            agent_id=self._agent_id(),
            task=self.task,
            agent=self.name,
            tool="connect",
            kind=Connect.kind,
            created=time.time(),
            root=self.root,
            host=destination.host,
            port=destination.port,
            undoable=False,
            intent=Connect(destination.host, destination.port),
            plan=Plan(()),
            planned=self._gate.db.version(),
        )
        question = self._gate.changes.put(question)
        self._notifier.notify_queued([question])
        return question.id

    def publish_ports(self, ports: dict[int, int]) -> None:
        by_text = {str(inside): outside for inside, outside in sorted(ports.items())}
        self._gate.agents.update(self._agent_id(), lambda agent: replace(agent, ports=by_text))

    def close(self) -> None:
        if self._is_ours and self._agent.id:
            self._gate.agents.disconnect(self._agent.id)

    def _agent_id(self) -> int:
        if not self._agent.id:
            self._agent = self._gate.agents.connect(self._agent)
        return self._agent.id
