"""Store tasks, and the decisions that each task's agent has not been told about yet."""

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

# An unreported decision or unread message keeps a task open only if an agent can return to it.
_UNSETTLED = f"""
SELECT task FROM changes WHERE state IN {OPEN}
UNION SELECT task FROM (SELECT task FROM news UNION SELECT task FROM letters)
JOIN tasks AS t ON t.id = task
WHERE t.conversation != '' OR json_extract(t.record, '$.staging')
"""
_UNSEEN_RUN = """
active > ?1 AND json_extract(record, '$.last_run.started')
    > CASE WHEN json_extract(record, '$.last_run.prompt') != '' THEN ?1 ELSE ?2 END
AND json_extract(record, '$.last_run.dismissed') IS NOT 1
AND (json_extract(record, '$.last_run.left_changes') IS NOT 1
    OR ifnull(json_extract(record, '$.last_run.ended'), 0) = 0)
"""


class Tasks:
    def __init__(self, database: Database, load: codec.Load) -> None:
        self._db, self._load = database, load

    def add(self, task: Task) -> Task:
        # Syncing the task's first change also syncs this row.
        with self._db.transaction(durable=False):
            number = self._db.insert(
                "INSERT INTO tasks VALUES (NULL, ?, ?, ?)",
                *(_key(task.agent, task.conversation), task.started, _encode(task)),
            )
        return replace(task, id=number, active=task.started)

    def get(self, number: int) -> Task:
        for task in self._select("id = ?", number) if 0 < number <= LARGEST_ID else ():
            return task
        raise Refusal(f"There is no task {number}. See `writegate tasks`.")

    def update(self, number: int, change: Callable[[Task], Task]) -> Task:
        with self._db.transaction():
            task = change(self.get(number))
            self._db.query("UPDATE tasks SET record = ? WHERE id = ?", _encode(task), number)
        return task

    def note_active(self, number: int, when: float) -> None:
        with self._db.transaction(durable=False, quiet=True):
            self._db.query("UPDATE tasks SET active = max(active, ?) WHERE id = ?", when, number)

    def all(self) -> list[Task]:
        """Return all tasks, oldest first."""
        return self._select("1")

    def of_conversation(self, agent: str, conversation: str) -> Task | None:
        found = self._select("conversation != '' AND conversation = ?", _key(agent, conversation))
        return found[-1] if found else None

    def recent_conversations(self, seconds: float) -> list[Task]:
        """Return the tasks that belong to a conversation and were active in the last `seconds`."""
        return self._select("conversation != '' AND active > ?", time.time() - seconds)

    def unsettled(self) -> list[Task]:
        """Return the tasks that have an open change, or something left to tell their agent."""
        return self._select(f"id IN ({_UNSETTLED})")

    def with_unseen_run(self, since: float, foreground_since: float) -> list[Task]:
        """Return the tasks whose last run is live, or left no changes and is not dismissed.

        A run that began before `since` is left out, and so is one without a prompt that began
        before `foreground_since`.
        """
        return self._select(_UNSEEN_RUN, since, foreground_since)

    def counts(self, only: Iterable[int] | None = None) -> dict[int, Counter[State]]:
        """Count each task's changes by state.

        The record of a set is not counted, and neither is a question about a host once it is over.
        """
        found = defaultdict[int, Counter[State]](Counter)
        where = "1" if only is None else f"task IN ({', '.join(f'{n:d}' for n in only)})"
        for task, state, number in self._db.query(
            f"SELECT task, state, count(*) FROM changes WHERE {where} AND NOT instr(entry, ?) "
            f"AND (state IN {OPEN} OR NOT instr(entry, ?)) GROUP BY task, state",
            '"kind":"set"',
            '"kind":"connect"',
        ):
            found[task][state] = number
        return found

    def asking(self) -> set[int]:
        """Return the tasks that have a question, or a change for which an agent's call waits."""
        sql = "SELECT DISTINCT task FROM changes WHERE state = 'pending' AND NOT instr(entry, ?)"
        return {task for (task,) in self._db.query(sql, '"staged":true')}

    def add_unreported(self, task: int, changes: Iterable[int]) -> None:
        """Record that the task's agent must be told the outcome of these changes."""
        with self._db.transaction():
            for change in changes:
                self._db.query("INSERT OR IGNORE INTO news VALUES (?, ?)", task, change)

    def untold_changes(self, task: int) -> list[int]:
        """Return the changes whose outcome the task's agent has not been told, oldest first."""
        return [n for (n,) in self._db.query("SELECT change FROM news WHERE task = ?", task)]

    def mark_reported(self, task: int, changes: Iterable[int]) -> None:
        """Record that the task's agent has been told the outcome of these changes."""
        with self._db.transaction(durable=False):  # At worst, a power cut repeats a message.
            for change in changes:
                self._db.query("DELETE FROM news WHERE task = ? AND change = ?", task, change)

    def _select(self, where: str, *values: object) -> list[Task]:
        sql = f"SELECT id, active, record FROM tasks WHERE {where} ORDER BY +id"
        return [
            replace(self._load(record, Task), id=number, active=active)
            for number, active, record in self._db.query(sql, *values)
        ]


def _encode(task: Task) -> str:
    return codec.dumps(replace(task, id=0, active=0))


def _key(agent: str, conversation: str) -> str:
    """Return a conversation's key as JSON, because a client's text may not be valid Unicode."""
    return conversation and json.dumps([agent, conversation])
