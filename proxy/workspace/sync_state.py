"""Save and load the tree that a run's workspace and the queue last agreed on."""

import json
import os
import stat
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from proxy.change.trees import Dir, IgnoreRules, Leaf, TreeEntry, entries_in
from proxy.store.errors import writing
from proxy.util.atomic import write_atomic
from proxy.util.errors import Refusal

_Row = tuple[bytes, int, int, bytes]  # A row has a path, and its entry's mode, size and content.


class _Saved(msgspec.Struct):
    rows: list[_Row]
    last_id: int | None = None
    withdrawn: list[int] = []
    delivered: tuple[str, ...] = ()


class SyncState:
    """The base tree of a run's sync, which is saved so that it survives a crash.

    Where the workspace differs from `base`, the command has changed a path. Where the project
    with the task's changes differs from `base`, the user has.

    The sync state and the queue cannot be written in one atomic step. So the sync state also says
    which changes `base` includes: those up to `last_id`, apart from the `withdrawn` ones. Any
    other pending change is withdrawn after a crash, and its work is queued again from the
    workspace.
    """

    def __init__(self, folder: str, base: Dir, rules: IgnoreRules) -> None:
        self._folder, self.base, self.rules = folder, base, rules
        self.last_id: int | None = None  # This is None until the run first queues something.
        self.withdrawn: list[int] = []
        self.delivered: tuple[str, ...] = ()  # `base` shows these decisions of the person's.
        self._saved: object = None

    @classmethod
    def load(cls, folder: str) -> "SyncState":
        try:
            rules: dict[str, Any] = json.loads(Path(folder, "ignored").read_text())
            rules["tracked"] = set(rules["tracked"])
            data = Path(folder, "agreed").read_bytes()
            saved = msgspec.msgpack.decode(data, type=_Saved | list[_Row])
            if isinstance(saved, list):  # Writegate 0.2 saved only the rows.
                saved = _Saved(saved)
            sync_state = cls(folder, _tree_from_rows(saved.rows), IgnoreRules(**rules))
        except (ValueError, LookupError, msgspec.DecodeError):
            raise Refusal("The record of what the run started from is damaged.") from None
        sync_state.last_id, sync_state.withdrawn = saved.last_id, saved.withdrawn
        sync_state.delivered = saved.delivered
        return sync_state

    def accounts_for(self, number: int) -> bool:
        """Return True if `base` includes the task's pending change with this number."""
        return number not in self.withdrawn and (self.last_id is None or number <= self.last_id)

    def save(self) -> None:
        if self._saved is None:  # The ignore rules never change during a run.
            self._write("ignored", json.dumps(asdict(self.rules), default=list).encode())
        if (state := (self.base, self.last_id, self.withdrawn, self.delivered)) != self._saved:
            rows = [
                (os.fsencode(path), entry.mode, entry.size, _content(entry))
                for path, entry in entries_in(self.base)
            ]
            saved = _Saved(rows, self.last_id, self.withdrawn, self.delivered)
            self._write("agreed", msgspec.msgpack.encode(saved))
            self._saved = state

    def _write(self, name: str, data: bytes) -> None:
        path = os.path.join(self._folder, name)
        with writing(path):
            write_atomic(path, data)


def _content(entry: TreeEntry) -> bytes:
    return b"" if isinstance(entry, Dir) else entry.content


def _tree_from_rows(rows: list[_Row]) -> Dir:
    folders: dict[str, dict[str, TreeEntry]] = {"": {}}
    for encoded, mode, size, content in rows[1:]:
        folder, _, name = (path := os.fsdecode(encoded)).rpartition("/")
        if stat.S_ISDIR(mode):
            folders[folder][name] = Dir(mode, folders.setdefault(path, {}))
        else:
            folders[folder][name] = Leaf(mode, size, content)
    return Dir(rows[0][1], folders[""])
