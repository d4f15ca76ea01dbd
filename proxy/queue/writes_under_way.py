"""Keep the gate away from a path while a wrapped server or a hooked client is writing there.

Until such a write is recorded, the file may be half written, or may look as if the person had
edited it. The other program could also overwrite what the gate writes meanwhile.
"""

import errno
from collections.abc import Collection

from proxy.store.changes import Changes
from proxy.util.paths import overlap


class WriteUnderWay(OSError):
    """Another program is writing a path. A later try may work, so a change stays pending."""

    def __init__(self, number: int) -> None:
        super().__init__(
            errno.EBUSY,
            f"Another program is still writing change {number}, to the same path. "
            "Try again when it is done.",
        )
        self.number = number


class WritesUnderWay:
    """The forwarded changes to files that other programs were writing at one moment."""

    def __init__(self, changes: Changes) -> None:
        running = (entry for entry in changes.entries(["running"]) if not entry.question)
        self._paths = {entry.id: {*entry.paths} for entry in running}

    def at(self, paths: Collection[str]) -> WriteUnderWay | None:
        """Return the error that names a write to any of these paths, or None if there is none."""
        for number, written in self._paths.items():
            if overlap(written, paths):
                return WriteUnderWay(number)
        return None

    def add_dependent_paths(self, write: WriteUnderWay, paths: Collection[str]) -> None:
        """Count these paths as part of the write, because their content depends on it."""
        self._paths[write.number].update(paths)

    def require_none_at(self, paths: Collection[str]) -> None:
        if error := self.at(paths):
            raise error
