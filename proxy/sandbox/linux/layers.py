"""Record a sandbox's private layers, which take what a command writes outside its workspace."""

from dataclasses import dataclass, field
from pathlib import Path

from proxy.disk.nofollow import walk_entries
from proxy.util.json_records import load_record, save_record

_RECORD = "layers.json"


@dataclass(frozen=True)
class Layers:
    """The private folders that take a command's writes outside its workspace.

    Each map goes from a real folder to its private folder. The record is saved, so that a file
    that was moved into one of them is found even after a crash.
    """

    ignored: dict[str, str] = field(default_factory=dict)
    homes: dict[str, str] = field(default_factory=dict)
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
