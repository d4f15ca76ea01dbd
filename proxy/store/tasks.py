"""The tasks, and what each one's agent has yet to be told."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from proxy.change.records import OPEN, State
from proxy.change.tasks import Task
from proxy.store import codec
from proxy.store.database import LARGEST_ID, Database
from proxy.util.errors import Refusal

# News or a letter keeps a task open only if an agent can come back for it.
_UNSETTLED = f"""
SELECT task FROM changes WHERE state IN {OPEN}
UNION SELECT task FROM (SELECT task FROM news UNION SELECT task FROM letters)
JOIN tasks AS t ON t.id = task
WHERE t.conversation != '' OR json_extract(t.record, '$.staging')
"""


class Tasks:
    def __init__(self, database: Database, load: codec.Load) -> None:
        self._db, self._load = database, load

    def add(self, task: Task) -> Task:
        with self._db.transaction(durable=False):  # as for an agent: its first change is durable
            number = self._db.insert(
                "INSERT INTO tasks VALUES (NULL, ?, ?, ?)",
                *(_key(task.agent, task.conversation), task.started, _record(task)),
            )
        return replace(task, id=number, active=task.started)

    def get(self, number: int) -> Task:
        for task in self._select("id = ?", number) if 0 < number <= LARGEST_ID else ():
            return task
        raise Refusal(f"There is no task {number}. See `writegate tasks`.")

    def update(self, number: int, change: Callable[[Task], Task]) -> Task:
        with self._db.transaction():
            task = change(self.get(number))
            self._db.query("UPDATE tasks SET record = ? WHERE id = ?", _record(task), number)
        return task

    def note_active(self, number: int, when: float) -> None:
        with self._db.transaction(durable=False, quiet=True):
            self._db.query("UPDATE tasks SET active = max(active, ?) WHERE id = ?", when, number)

    def all(self) -> list[Task]:
        """Oldest first."""
        return self._select("1")

    def of_conversation(self, agent: str, conversation: str) -> Task | None:
        found = self._select("conversation != '' AND conversation = ?", _key(agent, conversation))
        return found[-1] if found else None

    def conversing_within(self, seconds: float) -> list[Task]:
        return self._select("conversation != '' AND active > ?", time.time() - seconds)

    def unsettled(self) -> list[Task]:
        """Those with a change that is still open, or with something left to tell."""
        return self._select(f"id IN ({_UNSETTLED})")

    def counts(self) -> dict[int, Counter[State]]:
        """Each task's changes by state. A set is not one more of them."""
        found = defaultdict[int, Counter[State]](Counter)
        for task, state, number in self._db.query(
            "SELECT task, state, count(*) FROM changes "
            "WHERE json_extract(entry, '$.kind') != 'set' GROUP BY task, state"
        ):
            found[task][state] = number
        return found

    def add_news(self, task: int, changes: Iterable[int]) -> None:
        with self._db.transaction():
            for change in changes:
                self._db.query("INSERT OR IGNORE INTO news VALUES (?, ?)", task, change)

    def news(self, task: int) -> list[int]:
        """The changes whose fate its agent has yet to hear, oldest first."""
        return [n for (n,) in self._db.query("SELECT change FROM news WHERE task = ?", task)]

    def told(self, task: int, changes: Iterable[int]) -> None:
        with self._db.transaction(durable=False):  # at worst it is told again
            for change in changes:
                self._db.query("DELETE FROM news WHERE task = ? AND change = ?", task, change)

    def _select(self, where: str, *values: object) -> list[Task]:
        sql = f"SELECT id, active, record FROM tasks WHERE {where} ORDER BY +id"
        return [
            replace(self._load(record, Task), id=number, active=active)
            for number, active, record in self._db.query(sql, *values)
        ]


def _record(task: Task) -> str:
    return codec.dumps(replace(task, id=0, active=0))


def _key(agent: str, conversation: str) -> str:
    """As JSON, since a client's text need not be valid Unicode."""
    return conversation and json.dumps([agent, conversation])
