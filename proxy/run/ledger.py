"""What a run's copy and the queue last agreed on, saved so that it outlives a crash."""

import json
import os
import stat
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from proxy.change.trees import Branch, Entry, IgnoreRules, Leaf, entries_in
from proxy.errors import Refusal

_Row = tuple[bytes, int, int, bytes]  # a path, and its entry's mode, size and content


class Ledger:
    """Where the copy differs from `agreed`, the command has changed it. Where the project with the
    task's changes differs from it, the person has.

    It is saved after the queue or the copy has changed. So a crash can only have the same change
    proposed twice, and the second then has nothing to do.
    """

    def __init__(self, folder: str, agreed: Branch, rules: IgnoreRules) -> None:
        self._folder, self.agreed, self.rules = folder, agreed, rules
        self._saved: Branch | None = None

    @classmethod
    def load(cls, folder: str) -> "Ledger":
        try:
            rules: dict[str, Any] = json.loads(Path(folder, "ignored").read_text())
            rows = msgspec.msgpack.decode(Path(folder, "agreed").read_bytes(), type=list[_Row])
            rules["tracked"] = set(rules["tracked"])
            return cls(folder, _tree(rows), IgnoreRules(**rules))
        except (ValueError, LookupError, msgspec.DecodeError):
            raise Refusal("The record of what it started from is damaged.") from None

    def save(self) -> None:
        if self._saved is None:  # git's rules stay as they were at the start
            self._write("ignored", json.dumps(asdict(self.rules), default=list).encode())
        if self.agreed is not self._saved:
            rows = [
                (os.fsencode(path), entry.mode, entry.size, _content(entry))
                for path, entry in entries_in(self.agreed)
            ]
            self._write("agreed", msgspec.msgpack.encode(rows))
            self._saved = self.agreed

    def _write(self, name: str, data: bytes) -> None:
        (draft := Path(self._folder, f"{name}.new")).write_bytes(data)
        draft.replace(Path(self._folder, name))


def _content(entry: Entry) -> bytes:
    return b"" if isinstance(entry, Branch) else entry.content


def _tree(rows: list[_Row]) -> Branch:
    folders: dict[str, dict[str, Entry]] = {"": {}}
    for encoded, mode, size, content in rows[1:]:
        folder, _, name = (path := os.fsdecode(encoded)).rpartition("/")
        if stat.S_ISDIR(mode):
            folders[folder][name] = Branch(mode, folders.setdefault(path, {}))
        else:
            folders[folder][name] = Leaf(mode, size, content)
    return Branch(rows[0][1], folders[""])
