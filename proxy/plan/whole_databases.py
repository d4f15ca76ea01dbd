"""Keep a SQLite database's files together in a plan, in a partial approval and in an undo."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from proxy.change.database_files import SUFFIXES, files_of
from proxy.change.intents import Copy, Delete, Intent, Move, Transform
from proxy.change.kinds import Kind
from proxy.change.marks.concerns import Concern
from proxy.change.nodes import File, Node, walk
from proxy.change.plans import Plan, Put, Rename, Step, paths_of_step, split_into_leaf_steps
from proxy.change.records import Change, ChangeSummary
from proxy.disk import databases
from proxy.disk.files import DISK, Files
from proxy.disk.overlay import Overlay
from proxy.disk.scope import Scope
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors


def complete_plan(
    scope: Scope, intent: Intent, plan: Plan, plan_of: Callable[[Intent], Plan] | None
) -> Plan:
    """Return the plan with the steps that keep each database whole, or refuse the plan.

    `plan_of` plans a further intent. It is None where no step can be added, because another
    program carries out the plan.
    """
    if not (touched := databases.touched_by(_file_steps(plan.steps), scope.files)):
        return plan
    if isinstance(intent, Transform) and intent.kind != Kind.PATCH:
        return _with_listed_files(scope, intent, plan, touched)
    if plan_of and isinstance(intent, Delete | Move | Copy):
        plan = _join_plans(plan, map(plan_of, _side_intents(scope.files, intent, plan, touched)))
    reached = {*plan.paths, *_results(plan.steps)}
    for database in touched:
        existing = databases.existing_files(scope.files, database)
        left = [path for path in existing if path not in reached]
        if left and (database in existing or database in reached):
            raise _split_refusal(database, left[0])
    return plan


def check_choice(whole: Sequence[Step], chosen: Sequence[Step]) -> None:
    """Refuse a partial approval that has only some of the change's steps on a database."""
    if not (touched := databases.touched_by(_file_steps(whole))):
        return
    wanted, kept = _results(whole), _results(chosen)
    for database in touched:
        changed = [path for path in files_of(database) if path in wanted]
        taken = [path for path in changed if path in kept]
        left = [path for path in changed if path not in kept or kept[path] != wanted[path]]
        if taken and left:
            raise Refusal(
                f"{left[0]} cannot be left out without {taken[0]}. They are one SQLite database."
            )


def open_databases(steps: Iterable[Step]) -> list[str]:
    return databases.open_among(databases.touched_by(steps))


def without_databases(steps: Iterable[Step], left: Iterable[str]) -> list[Step]:
    """Return the steps that name neither a file of these databases nor a folder around one."""
    paths = _files_and_folders(left)
    return [step for step in steps if paths.isdisjoint(paths_of_step(step))]


def only_databases(steps: Iterable[Step], left: Iterable[str]) -> list[Step]:
    """Return the steps that `without_databases` leaves out."""
    paths = _files_and_folders(left)
    return [step for step in steps if not paths.isdisjoint(paths_of_step(step))]


def left_by(undo: ChangeSummary) -> list[str]:
    """Return the databases that an undo left as they were, because they were open."""
    marks = (mark for mark in undo.warnings if mark.concern is Concern.DATABASE_LEFT)
    return [str(mark.details[0]) for mark in marks]


def changes_any(change: Change, left: Iterable[str]) -> bool:
    """Return True if the change touches one of the databases in `left`."""
    return bool(only_databases(change.plan.steps, left))


def check_undo(change: Change, steps: Sequence[Step], view: Overlay) -> None:
    """Refuse to take steps back if a database's other files are not as the change left them.

    `view` is the disk with the later changes of the same undo already taken back.
    """
    if not (touched := databases.touched_by(_file_steps(steps), view)):
        return
    changed = _results(steps)
    # A change made outside the gate is decided after its scan, and a write between the two is not
    # part of that change.
    made = change.created if change.kind == Kind.OUTSIDE else change.decided or 0
    for database in touched:
        for path in (path for path in files_of(database) if path not in changed):
            is_on_disk = view.kind(path) == "file" and view.origin(path) == path
            if is_on_disk and (status := DISK.stat(path)) and status.st_mtime > made:
                raise Refusal(
                    f"The database {database} has changed since, in {os.path.basename(path)}, "
                    "and that work would be lost."
                )


def _files_and_folders(left: Iterable[str]) -> set[str]:
    return {path for database in left for path in (*files_of(database), *ancestors(database))}


def _side_intents(
    files: Files, intent: Delete | Move | Copy, plan: Plan, touched: list[str]
) -> Iterator[Intent]:
    """Yield what has to happen to the side files when a main file is deleted, moved or copied."""
    source, target = plan.paths[0], plan.paths[-1]
    if target not in touched or files.kind(source) != "file":
        return
    leaving, replaced = [], databases.existing_files(files, target)
    if not isinstance(intent, Delete) and databases.is_database(files, source):
        leaving = databases.existing_files(files, source)
    for suffix in SUFFIXES:
        if source + suffix in leaving:
            assert not isinstance(intent, Delete)
            yield replace(intent, source=source + suffix, target=target + suffix)
        elif target + suffix in replaced:
            if not (isinstance(intent, Delete) or intent.overwrite):
                raise Refusal(f"Destination already exists: {target}{suffix}")
            yield Delete(target + suffix)


def _join_plans(plan: Plan, others: Iterable[Plan]) -> Plan:
    """Add the side files' plans to the main file's plan.

    The main file's paths come first, and its last step comes last, as in any move.
    """
    *preparing, last = plan.steps
    paths = plan.paths
    for other in others:
        paths += other.paths
        preparing += other.main_steps
    return replace(plan, paths=paths, steps=(*preparing, last))


def _with_listed_files(scope: Scope, intent: Transform, plan: Plan, touched: list[str]) -> Plan:
    """Make each database exactly what the transform lists, including its unchanged files.

    Databases cannot be merged. So if a file that the plan would leave alone has changed on disk,
    that file is overwritten too, and the change has a conflict.
    """
    wanted = {
        path: node
        for each in intent.transitions
        for path, node in walk(each.now, scope.resolve(each.path, follow=False, exact_name=True))
    }
    before = scope.files if isinstance(scope.files, Overlay) else Overlay()
    after = before.after(plan.steps)
    written = _results(step for step in plan.steps if isinstance(step, Put))
    added = []
    for database in touched:
        for path in files_of(database):
            if after.kind(path) not in (None, "file"):
                continue
            here, goal = after.node(path), wanted.get(path)
            if here == goal:
                continue
            if path in written or (path == database and not goal):
                raise _split_refusal(database, path)
            scope.check_readable(path)
            added.append(Put(path, here, goal.replacing(here) if isinstance(goal, File) else goal))
    paths = tuple(step.path for step in added)
    return replace(
        plan,
        paths=tuple(dict.fromkeys((*plan.paths, *paths))),
        steps=(*plan.steps, *added),
        conflicts=(*plan.conflicts, *paths),
    )


def _file_steps(steps: Iterable[Step]) -> Iterator[Step]:
    """Leave out the moves of folders, in which every database stays whole."""
    return (step for step in steps if isinstance(step, Put) or isinstance(step.node, File))


def _results(steps: Iterable[Step]) -> dict[str, Node | None]:
    """Return what the steps leave at the path of each file that they change."""
    results: dict[str, Node | None] = {}
    for step in _file_steps(steps):
        if isinstance(step, Rename):
            results |= {step.source: None, step.path: step.node}
        else:
            results |= {leaf.path: leaf.new for leaf in split_into_leaf_steps(step)}
    return results


def _split_refusal(database: str, left: str) -> Refusal:
    return Refusal(
        f"{database} is a SQLite database, whose -wal, -shm and -journal files are part of it. "
        f"This change would leave {os.path.basename(left)} as it is, which can corrupt the "
        "database. Change it through SQLite, or move or delete all of its files together."
    )
