"""Find what a command did that no queued change covers, such as writes to ignored folders."""

import os
from dataclasses import dataclass, field

from proxy import system
from proxy.change.trees import Dir, SkipReason, entries_in, entry_at
from proxy.disk.git import dirs
from proxy.disk.nofollow import walk_entries
from proxy.sandbox.home.written import written_in_home
from proxy.sandbox.linux.layers import Layers
from proxy.util.errors import EXPECTED
from proxy.workspace.git.labels import is_unchanged_after_move
from proxy.workspace.git.own_commits import own_work
from proxy.workspace.outside_review import OutsideReview
from proxy.workspace.to_queue.nested_repositories import align_moved_repositories
from proxy.workspace.workspace import Workspace

_CAUSES = {
    SkipReason.IGNORED_FILE: "git ignores it, and it is over 1 MB or in an ignored folder",
    SkipReason.HIDDEN: "a rule keeps it from being read, or it is a secret file that is not open",
    SkipReason.SPECIAL: "it is a pipe or a socket",
    SkipReason.UNREADABLE: "it cannot be read",
    SkipReason.TOO_LARGE: "it is over max_file_size",
    SkipReason.TOO_DEEP: "it lies too many folders deep",
    SkipReason.CHANGING: "it never stopped changing",
}
_COPIED = (
    SkipReason.IGNORED_FOLDER,
    SkipReason.IGNORED_FILE,
    SkipReason.TOO_LARGE,
    SkipReason.TOO_DEEP,
)


@dataclass
class Unreviewed:
    """The work of a command that the review will not show. All paths are real paths."""

    # These are the ignored folders and `.git` folders that the command changed.
    folders: list[str] = field(default_factory=list)
    unqueued: dict[str, str] = field(default_factory=dict)  # Each path has its cause.
    not_removed: dict[str, str] = field(default_factory=dict)
    # The command wrote these paths outside the project. Each has the place where it is kept.
    strays: dict[str, str] = field(default_factory=dict)
    # This lists the work in `folders` and `unqueued` file by file.
    outside: OutsideReview = field(default_factory=OutsideReview)
    # These are the refs with the command's own commits, by work tree.
    refs: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, workspace: Workspace, before: Dir, now: Dir, since: int, git_since: int
    ) -> "Unreviewed":
        """Compare the workspace's trees from before and after the command.

        `since` is when the command started, and `git_since` is when Writegate last wrote to the
        workspace's `.git`.
        """
        # A workspace that Writegate 0.2 made has no manifest.
        has_manifest, at_start = bool(workspace.manifest.rows("")), before
        before, now = align_moved_repositories(workspace, before, now)
        layers = Layers.load(workspace.scratch)
        unreviewed = cls(folders=layers.changed(), strays=written_in_home(workspace.home))
        gaps = {path: entry.skip_reason for path, entry in entries_in(now) if entry.skip_reason}
        earlier = {
            path: entry.skip_reason for path, entry in entries_in(before) if entry.skip_reason
        }
        for path, skip_reason in sorted(gaps.items()):
            real = workspace.absolute(path)
            if skip_reason == SkipReason.GIT:
                unreviewed._add_refs(workspace, os.path.dirname(real))
                if path in earlier and is_unchanged_after_move(
                    workspace.files, real, workspace.scratch
                ):
                    continue
            has_moved = path in earlier and not entry_at(at_start, path)
            if has_manifest and skip_reason != SkipReason.GIT and not has_moved:
                is_changed = workspace.has_changed(real)
            else:
                moment = max(since, git_since) if path == ".git" else since
                place = workspace.files.actual_path(real)
                is_changed = path not in earlier or _has_changed(place, skip_reason, moment)
            if is_changed:
                unreviewed._add(real, skip_reason, unreviewed.unqueued)
        for path, skip_reason in sorted(earlier.items()):
            real, entry = workspace.absolute(path), entry_at(now, path)
            if skip_reason == SkipReason.IGNORED_FOLDER and isinstance(entry, Dir):
                continue  # The command has made a repository in it, which is reviewed.
            if entry and not entry.skip_reason:
                unreviewed.unqueued[real] = f"what it replaces was left out ({_cause(skip_reason)})"
            elif not entry and skip_reason == SkipReason.GIT:
                if os.path.isdir(real) and dirs.is_top(os.path.dirname(real)):
                    unreviewed.not_removed[real] = "a run never deletes a repository's history"
            elif (
                not entry
                and skip_reason in _COPIED
                and real not in (*workspace.ignored, *workspace.absent)
            ):
                unreviewed._add(real, skip_reason, unreviewed.not_removed)
        return unreviewed

    def _add(self, path: str, skip_reason: SkipReason, files: dict[str, str]) -> None:
        if skip_reason in _CAUSES:
            files[path] = _CAUSES[skip_reason]
        else:
            self.folders.append(path)

    def _add_refs(self, workspace: Workspace, work_tree: str) -> None:
        try:
            refs = [*own_work(workspace.files, work_tree)]
        except EXPECTED:  # A repository that cannot be read may hold commits.
            refs = ["HEAD"]
        if refs:
            self.refs[work_tree] = refs


def _cause(skip_reason: SkipReason) -> str:
    return _CAUSES.get(skip_reason, "git ignores it")


def _has_changed(place: str, skip_reason: SkipReason, since: int) -> bool:
    def is_new(status: os.stat_result) -> bool:
        return (status.st_mtime_ns if system.WINDOWS else status.st_ctime_ns) >= since

    try:
        inner = (
            walk_entries("", place) if os.path.isdir(place) and not os.path.islink(place) else ()
        )
        # Even `git status` writes the index, and so changes the folder's time.
        if skip_reason == SkipReason.GIT:
            inner = (pair for pair in inner if pair[0] != "index")
        elif is_new(os.lstat(place)):
            return True
        return any(is_new(entry.stat(follow_symlinks=False)) for _, entry in inner)
    except OSError:
        return True
