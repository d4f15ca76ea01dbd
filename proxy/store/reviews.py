"""Store review comments, unread messages for agents, and which files the user has viewed."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from proxy.change.comments import Comment
from proxy.change.nodes import File
from proxy.change.records import OPEN
from proxy.change.viewed import Viewed
from proxy.store import codec
from proxy.store.blobs import Blobs
from proxy.store.database import LARGEST_ID, Database
from proxy.util.errors import Refusal

_UNDER_REVIEW = f"""
SELECT task FROM changes WHERE state IN {OPEN} UNION SELECT id FROM tasks WHERE active > ?
"""


class Reviews:
    """The review records. Each belongs to a task, so it outlasts the changes that it is about."""

    def __init__(self, database: Database, blobs: Blobs, load: codec.Load) -> None:
        self._db, self._blobs, self._load = database, blobs, load
        # Decoded records are cached, because a console reads them again at every key press.
        self._decode_comment = lru_cache(4096)(lambda n, text: replace(load(text, Comment), id=n))
        self._decode_viewed = lru_cache(16384)(lambda text: load(text, Viewed))

    def put(self, comment: Comment) -> Comment:
        """Add or update a comment, and return it with its id."""
        self._blobs.save([comment.content] if comment.content and not comment.id else [])
        with self._db.transaction():
            number = self._db.insert(
                "INSERT OR REPLACE INTO comments VALUES (?, ?, ?)",
                *(comment.id or None, comment.task, codec.dumps(replace(comment, id=0))),
            )
        return replace(comment, id=number)

    def comment(self, number: int) -> Comment:
        for comment in self._comments("id = ?", number) if 0 < number <= LARGEST_ID else ():
            return comment
        raise Refusal(f"There is no comment {number}. See `writegate comments`.")

    def comments(self, task: int | None = None) -> list[Comment]:
        """Return the comments of one task, or of all tasks, oldest first."""
        return self._comments("1") if task is None else self._comments("task = ?", task)

    def remove(self, number: int) -> None:
        with self._db.transaction():
            self._db.query("DELETE FROM comments WHERE id = ?", self.comment(number).id)

    def post(self, task: int, text: str) -> None:
        """Queue a message for the task's agent."""
        with self._db.transaction():
            self._db.query("INSERT INTO letters VALUES (NULL, ?, ?)", task, codec.dumps(text))

    def has_unread_messages(self, task: int) -> bool:
        return bool(self._db.query("SELECT 1 FROM letters WHERE task = ? LIMIT 1", task))

    def unread_messages(self, task: int) -> dict[int, str]:
        """Return the task's unread messages by their ids, oldest first."""
        rows = self._db.query("SELECT id, record FROM letters WHERE task = ? ORDER BY id", task)
        return {number: self._load(record, str) for number, record in rows}

    def mark_read(self, task: int, numbers: Iterable[int]) -> None:
        """Remove these messages. With the task's last one, its comments have all been received."""
        with self._db.transaction(durable=False):  # At worst, a power cut repeats a message.
            for number in numbers:
                self._db.query("DELETE FROM letters WHERE id = ?", number)
            if not self.has_unread_messages(task):
                for comment in self.comments(task):
                    if comment.waiting:
                        self.put(replace(comment, waiting=False))

    def viewed(self, task: int) -> dict[str, Viewed]:
        rows = self._db.query("SELECT record FROM viewed WHERE task = ?", task)
        return {mark.path: mark for mark in (self._decode_viewed(record) for (record,) in rows)}

    def mark(self, viewed: Viewed) -> None:
        """Mark a file as viewed.

        Its content belongs to a pending change, so it is already saved.
        """
        key = viewed.task, os.fsencode(viewed.path)
        with self._db.transaction(durable=False):
            sql = "INSERT OR REPLACE INTO viewed VALUES (?, ?, ?)"
            self._db.query(sql, *key, codec.dumps(viewed))

    def unmark(self, task: int, path: str) -> None:
        with self._db.transaction(durable=False):
            sql = "DELETE FROM viewed WHERE task = ? AND path = ?"
            self._db.query(sql, task, os.fsencode(path))

    def contents(self, active_since: float) -> Iterator[File]:
        """Yield the content needed by the reviews of tasks that have open changes, or that were
        active after `active_since`.
        """
        for table, kind in (("comments", Comment), ("viewed", Viewed)):
            sql = f"SELECT record FROM {table} WHERE task IN ({_UNDER_REVIEW})"
            records = (self._load(record, kind) for (record,) in self._db.query(sql, active_since))
            yield from (record.content for record in records if record.content)

    def forget_viewed(self, active_since: float) -> None:
        with self._db.transaction(durable=False):
            self._db.query(f"DELETE FROM viewed WHERE task NOT IN ({_UNDER_REVIEW})", active_since)

    def _comments(self, where: str, *values: object) -> list[Comment]:
        sql = f"SELECT id, record FROM comments WHERE {where} ORDER BY +id"
        return [self._decode_comment(*row) for row in self._db.query(sql, *values)]
