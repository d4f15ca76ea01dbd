"""Store and query all changes, both the pending queue and the decided history."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from typing import Any, get_args

from proxy.change.kinds import Kind
from proxy.change.nodes import File, Folder
from proxy.change.plans import Put, Rename, split_into_leaf_steps
from proxy.change.records import OPEN, Change, ChangeSummary, State
from proxy.store import codec
from proxy.store.blobs import DIGEST, Blobs
from proxy.store.database import LARGEST_ID, Database
from proxy.store.tasks import Tasks
from proxy.util.errors import Deleted, Refusal

_DETAIL = [field.name for field in fields(Change)[len(fields(ChangeSummary)) :]]
_PAGE = 500


class Changes:
    """The stored changes, pending and decided, with their content."""

    def __init__(self, database: Database, blobs: Blobs, load: codec.Load) -> None:
        self._db, self._blobs, self._load = database, blobs, load
        self._tasks = Tasks(database, load)

    def save_content(self, change: Change) -> None:
        self._blobs.save(change.contents())

    def put(self, change: Change) -> Change:
        """Add or update a change whose content is already saved, and return it with its id."""
        summary = ChangeSummary(**codec.values_of(replace(change, id=0), ChangeSummary))
        entry = codec.dumps(summary)
        detail = _encode_detail(change)
        if large_digest := self._db.large_records.put(detail):
            detail = _encode_detail(_outline(change))
        with self._db.transaction() as version:
            old_state = (
                self._row("state", change.id)[0] if change.id and change.has_call_returned else None
            )
            number = self._db.insert(
                "INSERT OR REPLACE INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(change.id or None, change.agent_id, change.task, change.state, change.forwarded),
                *(change.decided or change.created, version, large_digest, entry, detail),
            )
            if change.needs_message(old_state):
                self._tasks.add_unreported(change.task, [number])
            if change.task and not change.id and change.intent:
                self._tasks.note_active(change.task, change.created)
        return replace(change, id=number)

    def delete_dropped(self, numbers: Iterable[int]) -> None:
        """Delete the given changes if they are withdrawn or rejected.

        Their ids are never reused.
        """
        sql = "DELETE FROM changes WHERE id = ? AND state IN ('withdrawn', 'rejected')"
        # The deletion has to be durable, because their content is deleted next.
        with self._db.transaction():
            for number in numbers:
                self._db.query(sql, number)

    def digests_since(self, version: int) -> set[str]:
        """Return every digest named by a change that was stored after `version`."""
        digests: set[str] = set()
        sql = "SELECT shelved, detail FROM changes WHERE version > ?"
        for large_digest, detail in self._db.query(sql, version):
            if large_digest:
                digests.add(large_digest)
                detail = self._db.large_records.get(large_digest) or detail
            digests.update(DIGEST.findall(detail))
        return digests

    def pending_ids(self) -> set[int]:
        # One row is read several times faster than thousands of rows.
        ((ids,),) = self._db.query("SELECT group_concat(id) FROM changes WHERE state = 'pending'")
        return set(map(int, ids.split(","))) if ids else set()

    def has_open(self, task: int) -> bool:
        """Return True if one of the task's changes is still waiting or being applied."""
        sql = f"SELECT 1 FROM changes WHERE task = ? AND state IN {OPEN} LIMIT 1"
        return bool(self._db.query(sql, task))

    def last_id(self) -> int:
        """Return the highest id that a change has been given, or 0."""
        sql = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'changes'"
        return self._db.value(sql)

    def get(self, number: int) -> Change:
        entry, large_digest, detail = self._row("entry, shelved, detail", number)
        values = self._load(
            (large_digest and self._db.large_records.get(large_digest)) or detail, dict
        )
        try:
            codec.check_fields(values, Change)
            return Change(**vars(self._load_summary(number, entry)) | values)
        except codec.Unknown as unknown:
            raise self._db.newer(unknown) from None
        except TypeError as error:
            raise self._db.damaged(error) from None

    def entry(self, number: int) -> ChangeSummary:
        return self._load_summary(number, *self._row("entry", number))

    def entries(self, states: Sequence[State]) -> list[ChangeSummary]:
        """Return the changes in the given states, oldest first."""
        where = f"state IN ({', '.join('?' * len(states))})"
        return self._select(f"{where} ORDER BY id", *states)

    def of_task(self, task: int, states: Sequence[State] = get_args(State)) -> list[ChangeSummary]:
        """Return the task's changes in the given states, oldest first."""
        where = f"task = ? AND state IN ({', '.join('?' * len(states))}) ORDER BY +id"
        return self._select(where, task, *states)

    def applied_since(self, moment: float) -> list[ChangeSummary]:
        return self._select("state = 'applied' AND time >= ? ORDER BY +id", moment)

    def pending_of_kind(self, kind: Kind) -> list[ChangeSummary]:
        """Return the pending changes of one kind. Searching the text is quicker than parsing it."""
        return self._select("state = 'pending' AND instr(entry, ?)", f'"kind":"{kind}"')

    def open_forwarded(self) -> list[ChangeSummary]:
        """Return the calls to wrapped servers that are still open, oldest first."""
        return self._select(f"forwarded AND state IN {OPEN} ORDER BY +id")

    def changed_since(self, version: int) -> list[ChangeSummary]:
        return self._select("version > ? ORDER BY version, id", version)

    def newest_first(self) -> Iterator[ChangeSummary]:
        below = LARGEST_ID
        while page := self._select("id < ? ORDER BY id DESC LIMIT ?", below, _PAGE):
            yield from page
            below = page[-1].id

    def count_pending(self, agent_id: int) -> int:
        """Return the number of pending changes in the agent's task."""
        sql = "SELECT count(*) FROM changes WHERE state = 'pending' AND task = "
        return self._db.value(f"{sql}(SELECT task FROM agents WHERE id = ?)", agent_id)

    def note_rewrites(self, change: Change) -> None:
        """Record each file that this change wrote, so that the gate's own writes do not make a
        pending edit stale.
        """
        with self._db.transaction() as version:
            for step in change.plan.steps:
                for leaf in split_into_leaf_steps(step) if isinstance(step, Put) else ():
                    old, new = leaf.old, leaf.new
                    if isinstance(new, File) and isinstance(old, File | None):
                        self._db.query(
                            "INSERT INTO rewrites VALUES (?, ?, ?, ?, ?, ?)",
                            *(os.fsencode(leaf.path), version, old and old.digest),
                            *(old and old.size, new.digest, new.size),
                        )

    def rewrites(self, path: str, since: int) -> list[tuple[File | None, File]]:
        """Return the old and new file of each write that the gate made to `path` after `since`.

        The oldest comes first. After the first, writes with no other change between them are
        joined.
        """
        sql = "SELECT old, old_size, new, new_size FROM rewrites WHERE path = ? AND version > ?"
        runs: list[tuple[Any, ...]] = []
        for row in self._db.query(f"{sql} ORDER BY version", os.fsencode(path), since):
            continues = len(runs) > 1 and runs[-1][2] == row[0]
            runs.append(runs.pop()[:2] + row[2:] if continues else row)
        saved = self._blobs.saved
        return [(run[0] and saved(File(*run[:2])), saved(File(*run[2:]))) for run in runs]

    def _row(self, columns: str, number: int) -> Any:
        sql = f"SELECT {columns} FROM changes WHERE id = ?"
        if not (rows := self._db.query(sql, number) if 0 < number <= LARGEST_ID else []):
            if 0 < number <= self.last_id():
                raise Deleted(f"Change {number} is gone: its run has replaced or undone it.")
            raise Refusal(f"There is no change {number}.")
        return rows[0]

    def _select(self, where: str, *values: object) -> list[ChangeSummary]:
        rows = self._db.query(f"SELECT id, entry FROM changes WHERE {where}", *values)
        return [self._load_summary(*row) for row in rows]

    def _load_summary(self, number: int, text: str) -> ChangeSummary:
        values: dict[str, Any] = vars(self._load(text, ChangeSummary)) | {"id": number}
        return ChangeSummary(**values)


def _encode_detail(change: Change) -> str:
    return codec.dumps({name: getattr(change, name) for name in _DETAIL})


def _outline(change: Change) -> Change:
    """Return the part of a large change that stays in the database: just enough to undo a move."""
    steps = change.plan.steps
    moves = all(isinstance(step, Rename) or step.makes_empty_folder for step in steps)
    steps = tuple(replace(s, node=Folder()) if isinstance(s, Rename) else s for s in steps)
    plan = replace(change.plan, steps=steps if moves else ())
    change = replace(change, intent=None, base=None, expected=None, left_out=None, edits=())
    return replace(change, plan=plan, pruned=True)
