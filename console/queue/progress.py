"""Work out which queue rows have been viewed, commented on, checked or sent back."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from console.queue.rows import QueueRow, Role
from proxy.change.comments import Comment
from proxy.change.viewed import Viewed, fingerprint
from proxy.frontend import changes, reviews
from proxy.queue.shared_paths import SharedPaths, shared_paths
from proxy.queue.state import Gate
from proxy.review.file_list import Steps, steps_by_path
from proxy.run import check


@dataclass
class Progress:
    """The review status of the queue's rows. Rows are identified by their keys."""

    viewed: set[Hashable] = field(default_factory=set)
    # These rows have changed since they were viewed.
    changed: set[Hashable] = field(default_factory=set)
    # This counts each row's unsent comments.
    unsent: Counter[Hashable] = field(default_factory=Counter)
    to_send: set[int] = field(default_factory=set)  # These tasks have unsent comments.
    # These tasks have not yet answered a request for changes.
    sent_back: set[int] = field(default_factory=set)
    # This says whether the check passed on each row's current content.
    passed: dict[Hashable, bool] = field(default_factory=dict)
    shared: SharedPaths = field(default_factory=dict)  # Several tasks change these paths.
    newest: int = 0  # This is the id of the newest change.


def progress_of(gate: Gate, items: Sequence[QueueRow]) -> Progress:
    progress, by_task = Progress(), dict[int, list[QueueRow]]()
    items = [item for item in items if item.entries]
    for item in items:
        if item.depth >= 0 and item.role != Role.FOLDER:
            by_task.setdefault(item.entries[0].task, []).append(item)
    wholes = {item.key: item.entries for item in items if not item.depth}
    progress.passed = check.results(gate, wholes)
    if len(by_task) > 1:
        progress.shared = shared_paths([entry for whole in wholes.values() for entry in whole])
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
            if reviews.is_sent_back(gate, task):
                progress.sent_back.add(task)
    return progress


def mark(gate: Gate, item: QueueRow, viewed: bool) -> None:
    """Mark the row's files as viewed, or as not viewed."""
    reviews.set_viewed(gate, item.entries[0].task, _files_of(gate, item), viewed)


def _files_of(gate: Gate, item: QueueRow) -> Mapping[str, Steps]:
    """Return the files that a row stands for: one file of a set, or all of a held change."""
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
