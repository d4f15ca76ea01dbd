"""Choose the project folder for a run, a trial or a check."""

import os
from collections.abc import Sequence

from proxy.change.records import ChangeSummary
from proxy.disk.git.dirs import is_top, project_of
from proxy.disk.scope import real_folder
from proxy.queue.state import Gate
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors, home, within


def choose_root(gate: Gate, named: str | None = None, resumed: int | None = None) -> str:
    """Return the project's root, or refuse a folder that cannot be a project.

    The root is the resumed task's or the named folder, else git's top level, else the current
    folder.
    """
    if resumed is not None:
        root = _root_to_resume(gate, resumed, named)
    else:
        root = _current_project() if named is None else real_folder(named)
    if _holds_home(root):
        raise Refusal(
            f"{root} {'is' if root == os.path.realpath(home()) else 'holds'} your whole home "
            "folder, which is too much to copy and to review. Start in a project, or give --root."
        )
    if within(root, gate.home):
        raise Refusal(f"{root} belongs to Writegate itself.")
    return root


def root_of_changes(gate: Gate, changes: Sequence[ChangeSummary]) -> str:
    """Return the project that these changes belong to.

    The project is the one that the config names, else their run's, else the repository that
    contains their root. For a root such as ~/code, it is the repository under the root that
    contains the changes.
    """
    first, paths = changes[0], [path for change in changes for path in change.paths]
    task = gate.tasks.get(first.task) if first.task else None
    folders = {os.path.dirname(path) for path in paths} or {first.root}
    first_folder = min(folders)
    enclosing = [
        f
        for f in (first_folder, *ancestors(first_folder))
        if all(within(one, f) for one in folders)
    ]
    # The innermost folder comes first.
    enclosing = [folder for folder in enclosing if not _holds_home(folder)]
    named = {os.path.realpath(os.path.expanduser(root)) for root in gate.config.current().project}
    if task and task.way == "run":
        return next(
            (f for f in enclosing if f in named and within(f, task.roots[0])), task.roots[0]
        )
    tops = [folder for folder in enclosing if is_top(folder)]
    preferred = [f for f in enclosing if f in named] + [f for f in tops if within(first.root, f)]
    return next(iter(preferred + tops[::-1]), first.root)


def working_folder(root: str) -> str:
    """Return the current folder if it is in the project, and otherwise the root."""
    try:
        here = os.path.realpath(os.getcwd())
    except FileNotFoundError:
        return root
    return here if within(here, root) else root


def _current_project() -> str:
    try:
        here = os.path.realpath(os.getcwd())
    except FileNotFoundError:
        raise Refusal("The current folder no longer exists. Give --root.") from None
    top = project_of(here)
    return here if _holds_home(top) else top  # Some people keep their dot files in git.


def _root_to_resume(gate: Gate, number: int, named: str | None) -> str:
    task = gate.tasks.get(number)
    if task.way != "run":
        raise Refusal(f"Task {number} was not made by `writegate run`, so it cannot be resumed.")
    if named is not None and real_folder(named) != task.roots[0]:
        raise Refusal(f"Task {number} is in {task.roots[0]}, not in {named}.")
    return real_folder(task.roots[0])


def _holds_home(folder: str) -> bool:
    return within(os.path.realpath(home()), folder)
