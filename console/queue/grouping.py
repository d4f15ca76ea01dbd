"""Group the queue's rows by project and task, with headings only if there are several."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from console.queue.listed_tasks import USUAL_RANK, ListedTask
from console.queue.rows import QueueRow, Role, count_to_decide
from proxy.change.records import ChangeSummary
from proxy.frontend import agents
from proxy.queue.state import Gate

Block = list[QueueRow]  # A block is a held change's row, or a set's row with those of its files.


def group_rows(
    gate: Gate,
    items: Sequence[QueueRow],
    listed: Mapping[int, ListedTask],
    ranks: Mapping[int, int],
) -> list[QueueRow]:
    """Return the rows with headings, by the tasks' ranks and then in the order in which they began.

    Each of the `listed` tasks gets a row, even with no change. A set is never split: a set that
    covers several roots is listed under the root of its first change.
    """
    project_of = cache(partial(agents.project_of, gate))
    by_task: dict[int, list[Block]] = {number: [] for number in listed}
    for block in _blocks(items):
        by_task.setdefault(block[0].task, []).append(block)
    projects: dict[str, dict[int, list[Block]]] = {}
    for task in sorted(by_task, key=lambda task: (ranks.get(task, USUAL_RANK), task)):
        blocks = sorted(by_task[task], key=lambda block: block[0].role == Role.SET)
        if task in listed:
            projects.setdefault(listed[task].root, {})[task] = blocks
            continue
        for block in blocks:
            project = project_of(task, block[0].entries[0].root)
            projects.setdefault(project, {}).setdefault(task, []).append(block)
    rows: list[QueueRow] = []
    for project, tasks in projects.items():
        inside: list[QueueRow] = []
        for task, blocks in tasks.items():
            held = [block for block in blocks if block[0].role != Role.SET]
            if task in listed:
                inside += _rows_of_listed(listed[task], held, blocks[len(held) :])
                continue
            # A set's own row names its agent already.
            if len(by_task) > 1 and held:
                key = "task", project, task
                inside.append(QueueRow(key, _entries(held), role=Role.TASK, depth=-1))
            inside += (row for block in blocks for row in block)
        if len(projects) > 1:
            entries = _entries([block for of_task in tasks.values() for block in of_task])
            heading = QueueRow(("project", project), entries, (), Role.PROJECT, project, depth=-2)
            rows.append(replace(heading, files=count_to_decide(inside)))
        rows += inside
    return rows


def project_at(items: Sequence[QueueRow], index: int) -> QueueRow | None:
    """Return the project heading above a row, or None if there is only one project."""
    return next((item for item in items[index::-1] if item.role == Role.PROJECT), None)


def _blocks(items: Sequence[QueueRow]) -> list[Block]:
    blocks: list[Block] = []
    for item in items:
        if item.depth:
            blocks[-1].append(item)
        else:
            blocks.append([item])
    return blocks


def _rows_of_listed(task: ListedTask, held: list[Block], sets: list[Block]) -> Iterator[QueueRow]:
    """Yield the task's own row, then its questions, and then its files."""
    whole, *files = sets[0] if sets else [QueueRow((task.id, ""), (), role=Role.SET)]
    yield replace(whole, listed=task)
    yield from (block[0] for block in held)
    yield from files


def _entries(blocks: list[Block]) -> tuple[ChangeSummary, ...]:
    return tuple(entry for block in blocks for entry in block[0].entries)
