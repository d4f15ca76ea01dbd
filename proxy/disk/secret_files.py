"""Find the secret files on disk, and those among them that git does not track."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

from proxy.change.secrets.files import JUDGED_BYTES, is_secret_file
from proxy.change.trees import absolute, joined
from proxy.disk.files import DISK, Files
from proxy.disk.git import dirs, index
from proxy.util.errors import EXPECTED
from proxy.util.paths import relative, within

# Keys in these folders are the test data of other people's packages.
_PACKAGE_FOLDERS = frozenset({"node_modules", "bower_components", ".pnpm-store", "site-packages"})
_MOST_SURVEYED = 10_000  # A survey looks at this many names, which takes about 10 ms.


def holds_secrets(files: Files, path: str, name: str = "") -> bool:
    """Return True if a secret file is at the real `path`, judged by `name` if that is given."""
    name = name or path
    if not is_secret_file(name):
        return False
    try:
        kind = files.kind(path)
        return kind in ("file", "link") and is_secret_file(name, lambda: _start(files, path, kind))
    except EXPECTED:  # What cannot be judged counts as a secret.
        return True


def _start(files: Files, path: str, kind: str | None) -> bytes:
    if kind == "link":  # The link's target is judged under its own name.
        return b""
    with files.open(path) as file:
        return file.read(JUDGED_BYTES)


class UntrackedSecrets:
    """The secret files of a project that git does not track, apart from the `opened` ones.

    Paths are relative to the project's root. Each answer is about the real project as it is at
    that moment, so it holds for a copy of the project too, and for a file that appears later.
    """

    def __init__(self, root: str, opened: Iterable[str] = ()) -> None:
        self._root = root
        # Opening a folder above the project, such as home, does not open the project's secrets.
        self.opened = sorted({name for path in opened for name in _names(path, root)})

    def __contains__(self, path: str) -> bool:
        if not is_secret_file(path) or is_in_packages(path.rpartition("/")[0]):
            return False
        real = absolute(self._root, path)
        if any(within(real, place) for place in self.opened):
            return False
        return holds_secrets(DISK, real, path) and not _is_tracked(real)

    def survey(self) -> Iterator[str]:
        """Yield those nearest to the top. In a large project, the deepest may be missed."""
        folders, left = deque([""]), _MOST_SURVEYED
        while folders and left > 0:
            folder = folders.popleft()
            with suppress(OSError), os.scandir(absolute(self._root, folder)) as listing:
                for entry, _ in zip(listing, range(_MOST_SURVEYED), strict=False):
                    path, left = joined(folder, entry.name), left - 1
                    if not entry.is_dir(follow_symlinks=False):
                        if path in self:
                            yield path
                    elif entry.name != ".git" and not is_in_packages(path):
                        folders.append(path)


def is_in_packages(folder: str) -> bool:
    """Return True if a project's folder is, or lies in, a folder of installed packages.

    A part of the project may be called `vendor` too, so the files at the top of that do not count.
    """
    return not _PACKAGE_FOLDERS.isdisjoint(names := folder.split("/")) or "vendor" in names[:-1]


def _names(path: str, root: str) -> list[str]:
    """Return the path and, if it is a link, its target, as far as they are in the project."""
    folder, name = os.path.split(path)
    both = os.path.join(os.path.realpath(folder), name), os.path.realpath(path)
    return [real for real in both if within(real, root)]


def _is_tracked(path: str) -> bool:
    top = dirs.top_of(os.path.dirname(path))
    tracked = index.read(top, ignore_case=False) if top else None
    return bool(top and tracked and tracked.covers(relative(path, top)))
