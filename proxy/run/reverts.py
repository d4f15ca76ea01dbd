"""Telling when a command's change takes back the person's own work, as `git stash` does."""

import io
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

from proxy.change.merge import merge
from proxy.change.text import is_binary
from proxy.disk.files import DISK
from proxy.disk.git import fields, git
from proxy.disk.git_dirs import top_of
from proxy.errors import EXPECTED
from proxy.paths import relative
from proxy.run.repository import read_small

Content = bytes | None  # a file's bytes, a link's target, or nothing

_NO_OBJECT = b"0" * 40


def reverts(before: Content, after: Content, now: Content) -> bool:
    """Whether some of what `after` changed is in `now` as it was `before`."""
    if before is None or after is None or now is None:
        return now == before != after
    if any(map(is_binary, (before, after, now))):
        return now == before != after
    # Git may keep other line endings than those on disk.
    before, after, now = (data.replace(b"\r\n", b"\n") for data in (before, after, now))
    return merge(before, after, now).favouring_theirs != now


def drops(before: Content, after: Content, now: Content) -> bool:
    """Or whether a line that it added is gone, as when a file is written from an older read."""
    was, then, left = (Counter((data or b"").splitlines()) for data in (before, after, now))
    return reverts(before, after, now) or any(line not in left for line in then - was)


class Uncommitted:
    """The work in the real project that git does not have, as of one moment."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._versions: dict[str, list[Content]] = {}  # as committed, and as staged
        tops: dict[str, str | None] = {}
        by_repository: dict[str, set[str]] = {}
        for path in paths:
            if (folder := os.path.dirname(path)) not in tops:
                tops[folder] = top_of(folder)
            if top := tops[folder]:
                by_repository.setdefault(top, set()).add(path)
        for top, inside in by_repository.items():
            with suppress(*EXPECTED):  # then the command could not use git either
                self._load(top, inside)

    def __contains__(self, path: str) -> bool:
        return path in self._versions

    def is_reverted(self, path: str, was: Content, now: Content) -> bool:
        """`was` is what the command started from. A save that it never saw is merged, not lost."""
        on_disk = _on_disk(path)
        return any(
            now == version or (reverts(version, on_disk, now) and reverts(version, was, now))
            for version in self._versions[path]
        )

    def _load(self, top: str, paths: set[str]) -> None:
        options = "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules"
        found = fields(git(top, "status", *options, "-uall", "--ignored=matching"))
        named = {os.fsencode(relative(path, top)): path for path in paths}
        dirty = [(named[name], one) for name, one in _objects(found) if name in named]
        if not dirty:
            return
        asked = b"".join(one + b"\n" for _, one in dirty)
        answers = io.BytesIO(git(top, "cat-file", "--batch", given=asked))
        for path, _ in dirty:
            self._versions.setdefault(path, []).append(_next_object(answers))


def _objects(status: list[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Each name that `git status` lists, with each object that git could put in its place."""
    for line in status:
        if line.startswith(b"1 "):
            _, state, *_, committed, staged, name = line.split(b" ", 8)
            yield name, committed
            if not state.endswith(b"."):
                yield name, staged
        elif line.startswith(b"u "):
            *_, ours, _, name = line.split(b" ", 10)
            yield name, ours
        elif line.startswith((b"? ", b"! ")):
            yield line[2:], _NO_OBJECT


def _next_object(answers: io.BytesIO) -> Content:
    *_, kind, size = answers.readline().split()
    if not size.isdigit():
        return None
    data = answers.read(int(size) + 1)[:-1]
    return data if kind == b"blob" else None


def _on_disk(path: str) -> Content:
    kind = DISK.kind(path)
    if kind == "link":
        return os.fsencode(DISK.link_target(path))
    return read_small(DISK, path) if kind == "file" else None
