"""Choose what a finished task keeps of its workspace, and take all the rest away."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from proxy.change.trees import SkipReason, Tree
from proxy.disk.git.repository import Head
from proxy.disk.ignore.generated import is_generated, is_generated_file
from proxy.disk.nofollow import open_folder, remove_path, remove_tree, walk_entries
from proxy.queue.state import Gate
from proxy.store import run_directory
from proxy.system import file_status
from proxy.util.errors import EXPECTED
from proxy.workspace import idle
from proxy.workspace.contents import CONTENTS
from proxy.workspace.git_head import has_own_commits
from proxy.workspace.manifest import MANIFEST
from proxy.workspace.outside_review import is_in_generated_folder
from proxy.workspace.run_folders import RunState
from proxy.workspace.sync_state import SAVED_FILES
from proxy.workspace.workspace import LAST_SCAN, Workspace

# Only an unfinished task needs these files. Writegate 0.2 kept earlier contents in `bases`.
_WORKING_FILES = (MANIFEST, LAST_SCAN, run_directory.PINNED, "bases")
# From these, a task that has committed gets its own files back when it is resumed.
_SYNC_FILES = (*SAVED_FILES, CONTENTS)
_GIT_CONTENT = ("objects", "lfs", "modules")


def lasting_work(workspace: Workspace, tree: Tree, state: RunState) -> Iterator[str]:
    """Yield the real paths outside the review that the task has changed, but no generated ones."""
    for path, skip_reason in tree.left_out().items():
        real = workspace.absolute(path)
        if skip_reason == SkipReason.GIT:
            # Following the user's branches writes to the root's `.git`, and to no submodule's.
            since = max(state.started, state.followed if path == ".git" else 0)
            if _has_git_work(workspace, real, since):
                yield real
        elif real in workspace.ignored:
            continue  # What the command wrote there is in a layer, beside the workspace.
        elif not _is_generated(workspace, path, skip_reason) and workspace.has_changed(real):
            yield real


def retire(gate: Gate, state: RunState, *, reuse: bool) -> None:
    """Leave only what the task keeps in its folder. After a crash, this can be done again.

    With `reuse`, the rest of the workspace goes to the project's next task.
    """
    workspace = Workspace(state.root, state.folder)
    reuse = reuse and state.is_whole
    if state.is_whole:
        (state := replace(state, is_whole=False)).save()
    kept = state.kept_paths()
    workspace.clear_scratch()
    for real in workspace.ignored:
        if _is_generated_in_project(real):
            remove_tree(workspace.layer_of(real))
    if reuse:
        idle.give_up(gate, workspace, [workspace.relative(path) for path in kept])
    remove_tree(workspace.top, {workspace.files.actual_path(path) for path in kept})
    workspace.clear_scratch()
    for name in _WORKING_FILES + (() if is_branch(state) else _SYNC_FILES):
        remove_path(os.path.join(state.folder, name))
    # What Writegate 0.2 kept has been waiting since its run ended.
    run_directory.mark_finished(state.folder, state.task, state.ended if state.trimmed else None)


def is_branch(state: RunState) -> bool:
    """Return True if the task has committed, so that its files no longer follow the project's."""
    if not state.head or os.path.join(state.root, ".git") not in state.kept_paths():
        return False
    try:
        return has_own_commits(Workspace(state.root, state.folder).files, Head(*state.head))
    except EXPECTED:
        return False


def _is_generated(workspace: Workspace, path: str, skip_reason: SkipReason) -> bool:
    name = path.rpartition("/")[2]
    if is_in_generated_folder(workspace, workspace.absolute(path)):
        return True
    if skip_reason == SkipReason.IGNORED_FOLDER:
        with suppress(OSError), open_folder(workspace.path, path) as folder:
            return is_generated(name, folder)
    return skip_reason == SkipReason.IGNORED_FILE and is_generated_file(name)


def _is_generated_in_project(real: str) -> bool:
    with suppress(OSError), open_folder(real, "") as folder:
        return is_generated(os.path.basename(real), folder)
    return False


def _has_git_work(workspace: Workspace, git_dir: str, since: int) -> bool:
    """Return True if a private `.git` has content of its own, or the command has changed it."""
    if workspace.files.kind(git_dir) != "folder":
        status = workspace.files.stat(git_dir)
        return bool(status and file_status.change_time(status) >= since)
    for path, entry in walk_entries("", workspace.files.actual_path(git_dir)):
        if path == "index" or entry.is_dir(follow_symlinks=False):  # `git status` writes the index.
            continue
        if path.partition("/")[0] in _GIT_CONTENT and not path.startswith("objects/info/"):
            return True
        if file_status.change_time(entry.stat(follow_symlinks=False)) >= since:
            return True
    return False
