"""Copy to disk the files that a command leaves in its sandbox's `/dev` and `/dev/shm`.

Those folders are in memory, and end with the sandbox. The copies show whether a file that seems to
be deleted from the project was moved there.
"""

import errno
import os
import sys
from contextlib import suppress

from proxy.disk.nofollow import walk_entries

assert sys.platform == "linux"


class MemoryFiles:
    """The files in one sandbox's `/dev`, which are saved in the folder `copy`."""

    def __init__(self, copy: str) -> None:
        self.copy = copy
        self._descriptor: int | None = None

    def hold(self, root: str) -> None:
        """Open `/dev` under the sandbox's `root`, so that its files outlast the sandbox."""
        with suppress(OSError):  # The sandbox may have been killed already.
            self._descriptor = os.open(os.path.join(root, "dev"), os.O_RDONLY | os.O_DIRECTORY)

    def save(self) -> None:
        """Copy the regular files. Call this only when no process is left in the sandbox."""
        if self._descriptor is None:
            return
        top, device = f"/proc/self/fd/{self._descriptor}", os.fstat(self._descriptor).st_dev

        def is_other_mount(path: str) -> bool:
            with suppress(OSError):
                return os.lstat(os.path.join(top, path)).st_dev != device
            return True

        for path, entry in walk_entries("", top, is_other_mount):
            if entry.is_file(follow_symlinks=False) and not is_other_mount(path):
                try:
                    _copy_keeping_holes(entry.path, os.path.join(self.copy, path))
                except OSError as error:
                    if error.errno not in (errno.EACCES, errno.ENAMETOOLONG):
                        raise

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)


def _copy_keeping_holes(source: str, target: str) -> None:
    """Copy only the parts that hold data, since shared memory is often large and mostly unused."""
    os.makedirs(os.path.dirname(target), exist_ok=True)
    with open(source, "rb", 0) as old, open(target, "wb", 0) as new:
        new.truncate(os.fstat(old.fileno()).st_size)
        end = 0
        while (start := _next_data(old.fileno(), end)) is not None:
            end = old.seek(start, os.SEEK_HOLE)
            new.seek(start)
            while start < end:
                start += os.sendfile(new.fileno(), old.fileno(), start, end - start)


def _next_data(descriptor: int, offset: int) -> int | None:
    """Return where the next data begins, from `offset` on, or None if there is no more."""
    try:
        return os.lseek(descriptor, offset, os.SEEK_DATA)
    except OSError as error:
        if error.errno != errno.ENXIO:
            raise
        return None
