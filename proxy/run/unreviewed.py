"""What a command did that no change carries."""

import os
from dataclasses import dataclass, field

from proxy import system
from proxy.change.trees import Dir, SkipReason, entries_in, entry_at
from proxy.disk.nofollow import below
from proxy.sandbox.linux.layers import Layers
from proxy.util.errors import EXPECTED
from proxy.workspace.private_repository import own_work
from proxy.workspace.to_queue.nested_repositories import in_their_new_places
from proxy.workspace.workspace import Workspace

_CAUSES = {
    SkipReason.IGNORED_FILE: "git ignores it, and it is over 1 MB or in an ignored folder",
    SkipReason.HIDDEN: "a rule keeps it from being read",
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
    """Its paths are the real ones."""

    folders: list[str] = field(default_factory=list)  # ignored ones, and `.git`, that it changed
    unqueued: dict[str, str] = field(default_factory=dict)  # each with the cause
    not_removed: dict[str, str] = field(default_factory=dict)
    strays: list[str] = field(default_factory=list)  # what it wrote outside the project
    refs: dict[str, list[str]] = field(default_factory=dict)  # its own, by work tree

    @classmethod
    def of(cls, copy: Workspace, before: Dir, now: Dir, since: int, git_since: int) -> "Unreviewed":
        """`since` is when the command started, and `git_since` when we last wrote its `.git`."""
        before, now = in_their_new_places(copy, before, now)
        layers = Layers.load(copy.scratch)
        remains = cls(folders=layers.changed(), strays=sorted(layers.strays()))
        gaps = {path: entry.why for path, entry in entries_in(now) if entry.why}
        earlier = {path: entry.why for path, entry in entries_in(before) if entry.why}
        for path, why in sorted(gaps.items()):
            real = copy.absolute(path)
            if why == SkipReason.GIT:
                remains._add_refs(copy, os.path.dirname(real))
            moment = max(since, git_since) if why == SkipReason.GIT else since
            if path not in earlier or _has_changed(copy.files.place_of(real), why, moment):
                remains._add(real, why, remains.unqueued)
        for path, why in sorted(earlier.items()):
            real, entry = copy.absolute(path), entry_at(now, path)
            if entry and not entry.why:
                remains.unqueued[real] = f"what it replaces was left out ({_cause(why)})"
            elif not entry and why == SkipReason.GIT:
                if os.path.isdir(real):
                    remains.not_removed[real] = "a run never deletes a repository's history"
            elif not entry and why in _COPIED and real not in (*copy.ignored, *copy.absent):
                remains._add(real, why, remains.not_removed)
        return remains

    def _add(self, path: str, why: SkipReason, files: dict[str, str]) -> None:
        if why in _CAUSES:
            files[path] = _CAUSES[why]
        else:
            self.folders.append(path)

    def _add_refs(self, copy: Workspace, work_tree: str) -> None:
        try:
            refs = [*own_work(copy.files, work_tree)]
        except EXPECTED:  # what cannot be looked into may hold commits
            refs = ["HEAD"]
        if refs:
            self.refs[work_tree] = refs


def _cause(why: SkipReason) -> str:
    return _CAUSES.get(why, "git ignores it")


def _has_changed(place: str, why: SkipReason, since: int) -> bool:
    def is_new(status: os.stat_result) -> bool:
        return (status.st_mtime_ns if system.WINDOWS else status.st_ctime_ns) >= since

    try:
        inner = below("", place) if os.path.isdir(place) and not os.path.islink(place) else ()
        if why == SkipReason.GIT:  # even `git status` writes the index, and with it the folder
            inner = (pair for pair in inner if pair[0] != "index")
        elif is_new(os.lstat(place)):
            return True
        return any(is_new(entry.stat(follow_symlinks=False)) for _, entry in inner)
    except OSError:
        return True
