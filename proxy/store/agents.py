"""Store a record of each agent, and track which agents are connected.

A record outlives the agent's process, because the agent's changes can still be approved.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from proxy.change.records import Agent
from proxy.change.tasks import GRANT_IDLE_SECONDS
from proxy.store import codec
from proxy.store.database import Database
from proxy.store.errors import StoreError
from proxy.store.presence import Presence
from proxy.store.tasks import Tasks
from proxy.util.errors import Refusal


class Agents:
    """The agents that are or were connected. Each agent is returned with its task's grants."""

    def __init__(self, database: Database, presence: Presence, load: codec.Load) -> None:
        self._db, self._presence, self._load = database, presence, load
        self._tasks = Tasks(database, load)

    def connect(self, agent: Agent) -> Agent:
        # This write need not be synced: SQLite writes its log in order, so syncing the agent's
        # first change also syncs this row.
        with self._db.transaction(durable=False):
            sql = "INSERT INTO agents VALUES (NULL, 1, ?, ?)"
            number = self._db.insert(sql, agent.task, _encode(agent))
            self._presence.enter(f"agent-{number}")
        return replace(agent, id=number)

    def disconnect(self, number: int) -> None:
        self._presence.leave(f"agent-{number}")
        self._mark_disconnected([number])

    def get(self, number: int) -> Agent:
        for task, record in self._db.query("SELECT task, record FROM agents WHERE id = ?", number):
            agent: Agent = self._load(record, Agent)
            grants = self._tasks.get(task).grants if task else agent.grants
            return replace(agent, id=number, task=task, grants=grants)
        raise Refusal(f"There is no agent {number}.")

    def update(self, number: int, change: Callable[[Agent], Agent]) -> Agent:
        with self._db.transaction():
            agent = change(old := self.get(number))
            sql = "UPDATE agents SET task = ?, record = ? WHERE id = ?"
            self._db.query(sql, agent.task, _encode(agent), number)
            if agent.task and agent.grants != (old.grants if old.task else ()):
                self._tasks.update(agent.task, lambda task: replace(task, grants=agent.grants))
            return self.get(number)

    def connected_or_with_grants(self) -> list[Agent]:
        """Return the connected agents, and the latest agent of each recently active conversation
        that holds a grant.
        """
        agents = self.connected()
        for task in self._tasks.recent_conversations(GRANT_IDLE_SECONDS):
            if task.grants and all(agent.task != task.id for agent in agents):
                sql = "SELECT max(id) FROM agents WHERE task = ?"
                agents.append(self.get(self._db.value(sql, task.id)))
        return agents

    def ids_in_connected_tasks(self) -> set[int]:
        """Return the ids of the connected agents, and of all agents that share a task with one."""
        sql = "SELECT id FROM agents WHERE id = ? OR (task = ? AND task != 0)"
        return {n for a in self.connected() for (n,) in self._db.query(sql, a.id, a.task)}

    def connected(self) -> list[Agent]:
        """Return the connected agents, and mark those whose process has ended as disconnected."""
        numbers = [number for (number,) in self._db.query("SELECT id FROM agents WHERE connected")]
        if gone := [n for n in numbers if not self._presence.is_running(f"agent-{n}")]:
            self._mark_disconnected(gone)
        return [self.get(number) for number in numbers if number not in gone]

    def _mark_disconnected(self, numbers: list[int]) -> None:
        # The agent's file lock decides whether it is connected, so a store that is full or locked
        # need not cause an error here.
        with suppress(StoreError), self._db.transaction(durable=False):
            for number in numbers:
                self._db.query("UPDATE agents SET connected = 0 WHERE id = ?", number)


def _encode(agent: Agent) -> str:
    """Encode an agent. Its record holds grants only until the agent has a task to hold them."""
    return codec.dumps(replace(agent, id=0, task=0, grants=() if agent.task else agent.grants))
