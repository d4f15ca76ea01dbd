"""Collect the mounts of a sandbox, and turn them into bubblewrap's arguments."""

import os
import re
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from proxy.util.paths import split

_SOCKET_PATH = re.compile(rb"(?m)^\S+:(?: +\w+){6} (/.*)$")

# A mount shows the real files at its path, the same files through an overlay, or something else.
Shows = Literal["real", "layer", "other"]


class _Mount(NamedTuple):
    shows: Shows
    arguments: tuple[str, ...]
    sealed: bool = False


class Mounts:
    """A sandbox's mounts by resolved path, on top of a read-only view of the whole machine.

    Mounts may be added in any order. A deeper mount lies on top, and a later mount at the same path
    replaces the earlier one.
    """

    def __init__(self) -> None:
        self._at = {
            "/": _Mount("real", ()),
            "/dev": _Mount("other", ()),
            "/proc": _Mount("other", ()),
        }

    def read_only(self, path: str, source: str = "") -> None:
        if source:
            self._at[path] = _Mount("other", ("--ro-bind", source, path))
        else:
            self._at[path] = _Mount("real", ("--ro-bind-try", path, path))

    def writable(self, path: str) -> None:
        self._at[path] = _Mount("real", ("--dev-bind", path, path))

    def replace(self, path: str, source: str) -> None:
        self._at[path] = _Mount("other", ("--bind", source, path))

    def layer(self, path: str, below: Sequence[str], upper: str, work: str) -> None:
        """Mount an overlay on `path`, whose writes go to `upper`. Earlier layers lie `below` it."""
        os.makedirs(upper, exist_ok=True)
        os.chmod(upper, stat.S_IMODE(os.stat(path).st_mode) | stat.S_IRWXU)
        self.stack(path, [path, *below], upper, work)

    def stack(self, path: str, lower: Sequence[str], upper: str, work: str) -> None:
        """Mount an overlay of the folders `lower`, the lowest first. `work` is a new folder."""
        os.makedirs(work)
        sources = (word for folder in lower for word in ("--overlay-src", folder))
        self._at[path] = _Mount("layer", (*sources, "--overlay", upper, work, path))

    def empty(self, path: str, *, sealed: bool = False) -> None:
        """Mount an empty folder. If `sealed`, it is read-only once its inner mounts exist."""
        self._at[path] = _Mount("other", ("--tmpfs", path), sealed)

    def link(self, path: str) -> None:
        self._at[path] = _Mount("other", ("--symlink", os.readlink(path), path))

    def hide(self, path: str) -> None:
        """Cover a real file or folder with an empty one."""
        if self.shows(path) != "other" and os.path.exists(path):
            if os.path.isdir(path):
                self.empty(path, sealed=True)
            else:
                self.read_only(path, os.devnull)

    def points(self) -> list[str]:
        return [*self._at]

    def top_of(self, path: str) -> str:
        """Return the mount point that contains `path`."""
        while path and path not in self._at:
            path = path.rpartition("/")[0]
        return path or "/"

    def shows(self, path: str) -> Shows:
        return self._at[self.top_of(path)].shows

    def is_read_only(self, path: str) -> bool:
        """Return True if the sandbox shows the real files at `path`, and they cannot be written."""
        mount = self._at[self.top_of(path)]
        return mount.shows == "real" and "--dev-bind" not in mount.arguments

    def hide_sockets(self) -> None:
        """Hide the machine's Unix sockets that show through a read-only mount.

        The program that listens on a socket acts outside the sandbox. A read-only mount does not
        stop a connection, though an overlay does.
        """
        for name in set(_SOCKET_PATH.findall(Path("/proc/net/unix").read_bytes())):
            path = os.path.realpath(os.fsdecode(name))
            with suppress(OSError):
                if self.is_read_only(path) and Path(path).is_socket():
                    self.hide(path)

    def arguments(self) -> list[str]:
        paths = sorted(filter(self._is_needed, self._at), key=split)
        made = [word for path in paths for word in self._at[path].arguments]
        sealed = (path for path in paths if self._at[path].sealed)
        return made + [word for path in sealed for word in ("--remount-ro", path)]

    def _is_needed(self, path: str) -> bool:
        """Return False for a link that is already visible, because its real folder is shown."""
        is_link = "--symlink" in self._at[path].arguments
        return not is_link or self.shows(os.path.dirname(path)) == "other"
