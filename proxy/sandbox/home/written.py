"""List what a task wrote in its home that may be someone's work."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from proxy.agents.registry import agent_folders
from proxy.disk.nofollow import walk_entries
from proxy.sandbox.home import places
from proxy.sandbox.home.finder import is_under
from proxy.sandbox.home.task_home import HomeRecord, TaskHome
from proxy.sandbox.home.view import HomeView
from proxy.util.paths import ancestors, relative, tree_order, within

_AGENT_WORK = ("plans", "settings.json", "config.toml", "opencode.json*", "hooks*", "skills")


def written_in_home(folder: str) -> dict[str, str]:
    """Return each real path that a task wrote, with the place where that is kept.

    `folder` is the task's home, in use or not. Caches, logins and history are left out, and a new
    folder stands for all that is in it.
    """
    home = TaskHome(folder)
    paths, last = [], None
    for path in sorted(_written_files(home), key=tree_order):
        if not (last and within(path, last)):
            paths.append(last := _outermost_new(home.record, path))
    return {path: home.files.actual_path(path) for path in sorted(paths)}


def note_unlisted(record: HomeRecord, view: HomeView) -> None:
    """Record what is not listed, since the process that lists may have other variables."""
    unlisted = [os.path.join(view.home, pattern) for pattern in places.CACHES]
    unlisted += map(os.path.realpath, view.finder.matching(places.CACHES))
    folders = agent_folders()
    for folder in folders:
        backups = (f"{name}.*" for name in folder.keys)
        names = [name for name in folder.kept() if name != "settings.json"]
        unlisted += (
            os.path.join(folder.path, name) for name in (*names, *backups, *folder.routine)
        )
    record.unlisted = [*dict.fromkeys(unlisted)]
    record.agent_folders = [folder.path for folder in folders if not folder.shared]


def _written_files(home: TaskHome) -> Iterator[str]:
    unlisted = set(home.record.unlisted)
    patterns = [one for one in unlisted if "*" in one]

    def is_unlisted(path: str) -> bool:
        real = f"/{path}"
        is_named = real in unlisted or real.endswith("/__pycache__")
        return is_named or any(_matches(real, pattern) for pattern in patterns)

    for path, entry in walk_entries("", home.files.top, is_unlisted):
        with suppress(OSError):
            is_content = entry.is_file(follow_symlinks=False) or entry.is_symlink()
            if is_content and not is_unlisted(path):
                real, status = f"/{path}", entry.stat(follow_symlinks=False)
                if not (home.is_provided(real, status) or _is_routine(home.record, real)):
                    yield real


def _matches(path: str, pattern: str) -> bool:
    """Match a path against a pattern in which only `*` is special, and stays within one name."""
    if not path.startswith(pattern.partition("*")[0]):
        return False  # Most patterns are never compiled, which a run's end would wait for.
    return bool(re.fullmatch(re.escape(pattern).replace(r"\*", "[^/]*"), path))


def _is_routine(record: HomeRecord, path: str) -> bool:
    """Return True for a file in an agent's folder, unless it is a plan, a note or a setting."""
    for folder in record.agent_folders:
        if within(path, folder):
            return not (path.endswith(".md") or is_under(relative(path, folder), _AGENT_WORK))
    return False


def _outermost_new(record: HomeRecord, path: str) -> str:
    """Return the outermost folder around a file that is new, and is no tool's or agent's own."""
    if any(within(path, folder) for folder in record.agent_folders):
        return path
    known = (*record.unlisted, *record.agent_folders)
    for folder in ancestors(path):
        if os.path.lexists(folder) or any(within(one, folder) for one in known):
            break
        path = folder
    return path
