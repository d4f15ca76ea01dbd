"""Record a sandbox's private layers, and list what a command wrote outside its workspace."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from proxy.disk.nofollow import walk_entries
from proxy.util.json_records import load_record, save_record

_RECORD = "layers.json"


@dataclass(frozen=True)
class Layers:
    """The private folders that take a command's writes outside its workspace.

    Each map goes from a real folder to its private folder. All of these writes are dropped. The
    record is saved, so that the user is told about the writes even after a crash.

    `furnished` is True if the private home began with placeholders for the real home's files.
    `expected` lists the places in a home folder where programs routinely write.
    """

    ignored: dict[str, str] = field(default_factory=dict)
    homes: dict[str, str] = field(default_factory=dict)
    furnished: bool = False
    expected: list[str] = field(default_factory=list)
    temporary: dict[str, str] = field(default_factory=dict)  # `/tmp` is one of these.

    @classmethod
    def load(cls, scratch: str) -> "Layers":
        """Return the saved layers, or none for a run that had no sandbox."""
        return load_record(Path(scratch, _RECORD), cls) or cls()

    def save(self, scratch: str) -> None:
        save_record(Path(scratch, _RECORD), self)

    def changed(self) -> list[str]:
        """Return the ignored folders in which the command wrote or removed something."""
        return [real for real, upper in self.ignored.items() if any(walk_entries("", upper))]

    def strays(self) -> Iterator[str]:
        """Yield the files and new folders in the home folder that may be work worth reporting.

        An example is a file that the command wrote next to the project.
        """
        for real, private in self.homes.items():
            yield from self._strays(real, private)

    def _strays(self, home: str, private: str) -> Iterator[str]:
        def is_expected(path: str) -> bool:
            is_cache = path.startswith(".") or os.path.basename(path) == "__pycache__"
            return is_cache or os.path.join(home, path) in self.expected

        def is_not_searched(path: str) -> bool:
            return is_expected(path) or not os.path.isdir(os.path.join(home, path))

        for path, entry in walk_entries("", private, is_not_searched):
            real = os.path.join(home, path)
            is_existing_folder = entry.is_dir(follow_symlinks=False) and os.path.isdir(real)
            if not (is_expected(path) or is_existing_folder or self._is_placeholder(real)):
                yield real

    def _is_placeholder(self, real: str) -> bool:
        return self.furnished and os.path.lexists(real)
