"""What a sandbox let a command write outside its copy, all of which is dropped."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from proxy.disk.nofollow import below
from proxy.util.json_records import load_record, save_record

_RECORD = "layers.json"


@dataclass(frozen=True)
class Layers:
    """The private folders in which those writes land, by the real folder that each stands for. It
    is saved, so that the person hears of them after a crash too.

    A `furnished` home began with stand-ins for the real one's files. `expected` are the places in
    a home that programs write in as a matter of course."""

    ignored: dict[str, str] = field(default_factory=dict)
    homes: dict[str, str] = field(default_factory=dict)
    furnished: bool = False
    expected: list[str] = field(default_factory=list)
    temporary: dict[str, str] = field(default_factory=dict)  # such as `/tmp`

    @classmethod
    def load(cls, scratch: str) -> "Layers":
        """Return the saved layers, or none for a run that had no sandbox."""
        return load_record(Path(scratch, _RECORD), cls) or cls()

    def save(self, scratch: str) -> None:
        save_record(Path(scratch, _RECORD), self)

    def changed(self) -> list[str]:
        """The ignored folders. A removal leaves its trace in a layer too."""
        return [real for real, upper in self.ignored.items() if any(below("", upper))]

    def strays(self) -> Iterator[str]:
        """The files and new folders in the home that may be work, as beside the project."""
        for real, private in self.homes.items():
            yield from self._strays(real, private)

    def _strays(self, home: str, private: str) -> Iterator[str]:
        def is_expected(path: str) -> bool:
            is_cache = path.startswith(".") or os.path.basename(path) == "__pycache__"
            return is_cache or os.path.join(home, path) in self.expected

        def is_whole(path: str) -> bool:
            return is_expected(path) or not os.path.isdir(os.path.join(home, path))

        for path, entry in below("", private, is_whole):
            real = os.path.join(home, path)
            only_leads_on = entry.is_dir(follow_symlinks=False) and os.path.isdir(real)
            if not (is_expected(path) or only_leads_on or self._stood_in(real)):
                yield real

    def _stood_in(self, real: str) -> bool:
        return self.furnished and os.path.lexists(real)
