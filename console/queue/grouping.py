"""Group the queue's rows by project and task, with headings only if there are several."""

from collections.abc import Sequence
from functools import cache, partial

from console.queue.rows import QueueRow, Role
from proxy.change.records import ChangeSummary
from proxy.frontend import agents
from proxy.queue.state import Gate


def group_rows(gate: Gate, items: Sequence[QueueRow]) -> list[QueueRow]:
    """Return the rows with headings, in the order in which the tasks began.

    Decisions and new changes do not alter this order. A set is never split: a set that covers
    several roots is listed under the root of its first change.
    """
    project_of = cache(partial(agents.project_of, gate))
    blocks: list[list[QueueRow]] = []
    for item in items:
        if item.depth:
            blocks[-1].append(item)
        else:
            blocks.append([item])
    projects: dict[str, dict[int, list[list[QueueRow]]]] = {}
    for block in sorted(blocks, key=lambda block: (_first(block).task, _first(block).staged)):
        first = _first(block)
        tasks = projects.setdefault(project_of(first.task, first.root), {})
        tasks.setdefault(first.task, []).append(block)
    several_tasks = len({_first(block).task for block in blocks}) > 1
    rows: list[QueueRow] = []
    for project, tasks in projects.items():
        if len(projects) > 1:
            entries = _entries([block for of_task in tasks.values() for block in of_task])
            rows.append(
                QueueRow(("project", project), entries, (), Role.PROJECT, project, depth=-2)
            )
        for task, of_task in tasks.items():
            # A set's own row names its agent already.
            if several_tasks and (held := _entries([b for b in of_task if not _first(b).staged])):
                rows.append(QueueRow(("task", project, task), held, role=Role.TASK, depth=-1))
            rows += (item for block in of_task for item in block)
    return rows


def project_at(items: Sequence[QueueRow], index: int) -> QueueRow | None:
    """Return the project heading above a row, or None if there is only one project."""
    return next((item for item in items[index::-1] if item.role == Role.PROJECT), None)


def _first(block: list[QueueRow]) -> ChangeSummary:
    return block[0].entries[0]


def _entries(blocks: list[list[QueueRow]]) -> tuple[ChangeSummary, ...]:
    return tuple(entry for block in blocks for entry in block[0].entries)
