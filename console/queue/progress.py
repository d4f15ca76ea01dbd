"""How far the review of the queue has come: what is viewed, commented on, checked and sent back."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from console.queue.rows import QueueRow, Role
from proxy.change.comments import Comment
from proxy.change.viewed import Viewed, fingerprint
from proxy.frontend import changes, reviews
from proxy.queue.state import Gate
from proxy.review.file_list import Steps, steps_by_path
from proxy.run import check


@dataclass
class Progress:
    """Rows are named by their keys."""

    viewed: set[Hashable] = field(default_factory=set)
    changed: set[Hashable] = field(default_factory=set)  # since they were viewed
    unsent: Counter[Hashable] = field(default_factory=Counter)  # comments
    to_send: set[int] = field(default_factory=set)  # the tasks that have those
    sent_back: set[int] = field(default_factory=set)  # tasks that have not answered a request yet
    passed: dict[Hashable, bool] = field(default_factory=dict)  # the check, as they are now
    newest: int = 0  # of the changes


def progress_of(gate: Gate, items: Sequence[QueueRow]) -> Progress:
    progress, by_task = Progress(), dict[int, list[QueueRow]]()
    for item in items:
        if item.depth >= 0 and item.role != Role.FOLDER:
            by_task.setdefault(item.entries[0].task, []).append(item)
    wholes = {item.key: item.entries for item in items if not item.depth}
    progress.passed = check.results(gate, wholes)
    for task, rows in by_task.items():
        latest = max((row.entries[-1] for row in rows if not row.depth), key=lambda e: e.id)
        progress.newest = max(progress.newest, latest.id)
        comments, marks = reviews.notes_on(gate, task)
        if marks:
            _note_viewed(gate, progress, rows, marks)
        if comments:
            if unsent := [comment for comment in comments if not comment.sent]:
                progress.to_send.add(task)
                _note_comments(progress, rows, unsent)
            if any(c.requested and (c.sent or 0) > latest.created for c in comments):
                progress.sent_back.add(task)
    return progress


def mark(gate: Gate, item: QueueRow, viewed: bool) -> None:
    reviews.set_viewed(gate, item.entries[0].task, _files_of(gate, item), viewed)


def _files_of(gate: Gate, item: QueueRow) -> Mapping[str, Steps]:
    """What is marked when a row is: a set's file, or those of a held change."""
    if item.role == Role.CHANGE:
        return steps_by_path(changes.with_plan(gate, item.entries[0].id))
    return {item.path: item.steps} if item.steps else {}


def _note_viewed(
    gate: Gate, progress: Progress, rows: Sequence[QueueRow], marks: Mapping[str, Viewed]
) -> None:
    for row in rows:
        if row.steps and (viewed := marks.get(row.path)):
            same = viewed.fingerprint == row.fingerprint
        elif row.role == Role.CHANGE and not marks.keys().isdisjoint(row.entries[0].paths):
            files = _files_of(gate, row).items()
            same = all(p in marks and marks[p].fingerprint == fingerprint(s) for p, s in files)
        else:
            continue
        (progress.viewed if same else progress.changed).add(row.key)


def _note_comments(progress: Progress, rows: Sequence[QueueRow], unsent: Sequence[Comment]) -> None:
    by_path = Counter(comment.path for comment in unsent)
    for row in rows:
        if row.role == Role.SET:
            number = len(unsent)
        elif row.role in (Role.MOVED, Role.CHANGE):
            paths = {path for entry in row.own or row.entries for path in entry.paths}
            number = sum(by_path[path] for path in paths)
        else:
            number = by_path.get(row.path, 0)
        if number:
            progress.unsent[row.key] = number
