"""Store the person's answers about hosts, and what each task has sent to each host."""

import os
from collections.abc import Iterable

from proxy.change.hosts import HostAnswer, HostPattern, HostTraffic, RefusalCause
from proxy.store import codec
from proxy.store.database import Database

_ADD_TRAFFIC = """
INSERT INTO traffic VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (task, host) DO UPDATE SET
    connections = connections + excluded.connections, sent = sent + excluded.sent,
    refusals = refusals + excluded.refusals, cause = coalesce(excluded.cause, cause)
"""


class Hosts:
    def __init__(self, database: Database, load: codec.Load) -> None:
        self._db, self._load = database, load

    def remember(self, answer: HostAnswer) -> None:
        """Store an answer, in place of any for the same pattern in the same scope."""
        with self._db.transaction():
            sql = "REPLACE INTO host_answers VALUES (?, ?, ?, ?)"
            self._db.query(sql, *_key(answer), codec.dumps(answer))

    def forget(self, answer: HostAnswer) -> None:
        with self._db.transaction():
            sql = "DELETE FROM host_answers WHERE task = ? AND project = ? AND pattern = ?"
            self._db.query(sql, *_key(answer))

    def all_answers(self) -> list[HostAnswer]:
        return self._answers("1")

    def answers_for(self, task: int, project: str) -> list[HostAnswer]:
        """Return the answers that hold for a task: its own, then its project's, then the rest."""
        return self._answers("task IN (0, ?) AND project IN (x'', ?)", task, os.fsencode(project))

    def add_traffic(self, task: int, additions: Iterable[HostTraffic], *, quiet: bool) -> None:
        """Add to a task's totals. A `quiet` addition does not wake the processes that poll."""
        with self._db.transaction(durable=False, quiet=quiet):
            for addition in additions:
                self._db.query(_ADD_TRAFFIC, task, *addition)

    def traffic(self, task: int) -> list[HostTraffic]:
        """Return a task's totals, starting with the host that was sent the most."""
        rows = self._db.query(
            "SELECT host, connections, sent, refusals, cause FROM traffic WHERE task = ? "
            "ORDER BY sent DESC, host",
            task,
        )
        return [
            HostTraffic(host, connections, sent, refusals, cause and RefusalCause(cause))
            for host, connections, sent, refusals, cause in rows
        ]

    def _answers(self, where: str, *values: object) -> list[HostAnswer]:
        sql = f"SELECT record FROM host_answers WHERE {where}"
        answers = (self._load(record, HostAnswer) for (record,) in self._db.query(sql, *values))
        return sorted(answers, key=_narrowest_first)


def _narrowest_first(answer: HostAnswer) -> tuple[object, ...]:
    """Sort by scope. Within one, a name comes before a wildcard, and a port before all ports."""
    scope = not answer.task, not answer.project, answer.task, answer.project
    host, port = HostPattern.parse(answer.pattern)
    return *scope, "*" in host, -len(host) if "*" in host else 0, host, not port, port


def _key(answer: HostAnswer) -> tuple[int, bytes, str]:
    return answer.task, os.fsencode(answer.project), answer.pattern
