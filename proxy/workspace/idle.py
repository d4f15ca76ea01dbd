"""Hand the files of a workspace that is no longer needed on to the project's next task.

An idle workspace is still a command's work. `copy/plan.py` checks every file before it is reused.
"""

import os
import time
from collections.abc import Collection
from contextlib import suppress

from proxy.change.trees import joined
from proxy.disk.nofollow import is_folder, remove_tree
from proxy.queue.state import Gate
from proxy.store.saved_trees import root_key
from proxy.workspace.manifest import MANIFEST, Manifest
from proxy.workspace.workspace import Workspace

MOST_IDLE = 8  # A project keeps at most this many idle workspaces.
_FILES = "files"


def give_up(gate: Gate, workspace: Workspace, kept: Collection[str] = ()) -> None:
    """Make an idle workspace of all but the `kept` paths, which stay where they are.

    Whatever cannot be moved stays too, for the caller to remove.
    """
    if "" in kept or len(_idle_of(gate, workspace.root)) >= MOST_IDLE:
        return
    leaving = os.path.join(workspace.drafts, "leaving")
    with suppress(OSError):
        os.makedirs(leaving, 0o700)
        os.rename(os.path.join(workspace.folder, MANIFEST), os.path.join(leaving, MANIFEST))
        _move_around(workspace.path, os.path.join(leaving, _FILES), kept)
        os.makedirs(gate.runs.idle, 0o700, exist_ok=True)
        name = f"{_prefix(workspace.root)}{time.time_ns():x}-{os.getpid()}"
        os.rename(leaving, os.path.join(gate.runs.idle, name))


def claim(gate: Gate, workspace: Workspace) -> Manifest:
    """Take the project's newest idle workspace, and return its manifest, which may be empty."""
    for folder in reversed(_idle_of(gate, workspace.root)):
        with suppress(OSError):  # Another task may have been quicker.
            os.rename(folder, _claimed(workspace))
            return Manifest.load(_claimed(workspace))
    return Manifest()


def move_in(workspace: Workspace, kept: Collection[str]) -> None:
    """Move the claimed files, if there are any, into the workspace around its `kept` paths."""
    with suppress(OSError):
        _move_around(os.path.join(_claimed(workspace), _FILES), workspace.path, kept)
    remove_tree(_claimed(workspace))


def _claimed(workspace: Workspace) -> str:
    return os.path.join(workspace.drafts, "claimed")


def _prefix(root: str) -> str:
    return f"{root_key(root).hex()}-"


def _idle_of(gate: Gate, root: str) -> list[str]:
    prefix = _prefix(root)
    return [f for f in gate.runs.idle_folders() if os.path.basename(f).startswith(prefix)]


def _move_around(source: str, target: str, kept: Collection[str], path: str = "") -> None:
    """Move a folder, without the kept paths. The files next to the way to those are left behind.

    A move gives a file a new change time, so it could not be reused anyway.
    """
    if not any(not path or each.startswith(f"{path}/") for each in kept):
        os.rename(source, target)
        return
    os.makedirs(target, 0o700, exist_ok=True)
    with os.scandir(source) as listing:
        names = [entry.name for entry in listing if is_folder(entry)]
    for name in names:
        if (inner := joined(path, name)) not in kept:
            with suppress(OSError):
                _move_around(os.path.join(source, name), os.path.join(target, name), kept, inner)
