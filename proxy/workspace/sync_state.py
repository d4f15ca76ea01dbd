"""Save and load the tree that a run's workspace and the queue last agreed on."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path
from weakref import WeakKeyDictionary

import msgspec

from proxy.change.trees import Dir, IgnoreRules, Leaf, TreeEntry
from proxy.store.errors import writing
from proxy.store.saved_trees import pack_rules, unpack_rules
from proxy.util.atomic import write_atomic
from proxy.util.errors import Refusal

SAVED_FILES = _RULES, _STATE = "ignored", "agreed"
_DAMAGED = "The record of what the run started from is damaged."

_Row = tuple[bytes, int, int, bytes]  # A row has a path, and its entry's mode, size and content.


class _Folder(msgspec.Struct, array_like=True, gc=False):
    mode: int
    names: bytes  # The names of the leaves and then of the folders are joined with slashes.
    leaves: list[Leaf]


class Decided(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What the person has done with one of the task's changes."""

    is_out: bool = False  # The change is rejected or undone.
    edits: int = 0
    may_be_partial: bool = False  # It was approved with a note, as when a part is left out.


class _Saved(msgspec.Struct):
    folders: list[bytes]  # Each is an encoded `_Folder`, and is followed by the folders in it.
    last_id: int | None = None
    withdrawn: list[int] = []
    decided: dict[int, Decided] = {}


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
        self.decided: dict[int, Decided] = {}  # `base` shows these decisions, by change.
        self._saved: object = None
        # A save encodes only the folders that have changed since the last.
        self._encoded = WeakKeyDictionary[Dir, tuple[bytes, list[Dir]]]()

    @classmethod
    def load(cls, folder: str) -> "SyncState":
        rules, data = load_rules(folder), Path(folder, _STATE).read_bytes()
        try:
            saved = msgspec.msgpack.decode(data, type=_Saved | list[_Row])
            if isinstance(saved, list):  # Writegate 0.2 saved only the tree, as rows.
                return cls(folder, _tree_from_rows(saved), rules)
            sync_state = cls(folder, _decode(saved.folders[::-1]), rules)
        except (ValueError, LookupError, msgspec.DecodeError):
            raise Refusal(_DAMAGED) from None
        sync_state.last_id, sync_state.withdrawn = saved.last_id, saved.withdrawn
        sync_state.decided = saved.decided
        return sync_state

    def accounts_for(self, number: int) -> bool:
        """Return True if `base` includes the task's pending change with this number."""
        return number not in self.withdrawn and (self.last_id is None or number <= self.last_id)

    def save(self) -> None:
        if self._saved is None:
            self.save_rules()
        if (state := (self.base, self.last_id, self.withdrawn, self.decided)) != self._saved:
            folders = [*self._encode(self.base)]
            saved = _Saved(folders, self.last_id, self.withdrawn, self.decided)
            self._write(_STATE, msgspec.msgpack.encode(saved))
            self._saved = state

    def save_rules(self) -> None:
        """Save the ignore rules. They change only when the command makes a repository."""
        self._write(_RULES, pack_rules(self.rules))

    def _encode(self, folder: Dir) -> Iterator[bytes]:
        if folder not in self._encoded:
            leaves = {name: e for name, e in folder.entries.items() if isinstance(e, Leaf)}
            inner = {name: e for name, e in folder.entries.items() if isinstance(e, Dir)}
            own = _Folder(folder.mode, os.fsencode("/".join([*leaves, *inner])), [*leaves.values()])
            self._encoded[folder] = msgspec.msgpack.encode(own), [*inner.values()]
        encoded, folders = self._encoded[folder]
        yield encoded
        for each in folders:
            yield from self._encode(each)

    def _write(self, name: str, data: bytes) -> None:
        path = os.path.join(self._folder, name)
        with writing(path):
            write_atomic(path, data)


def load_rules(folder: str) -> IgnoreRules:
    """Return what git ignored when the workspace in `folder` was made."""
    try:
        return unpack_rules(Path(folder, _RULES).read_bytes())
    except (ValueError, LookupError, TypeError):
        raise Refusal(_DAMAGED) from None


def _decode(stack: list[bytes]) -> Dir:
    """Take a folder, and then all the folders in it, off the end of `stack`."""
    own = msgspec.msgpack.decode(stack.pop(), type=_Folder)
    names = os.fsdecode(own.names).split("/") if own.names else []
    entries: list[TreeEntry] = [*own.leaves, *(_decode(stack) for _ in names[len(own.leaves) :])]
    return Dir(own.mode, dict(zip(names, entries, strict=True)))


def _tree_from_rows(rows: list[_Row]) -> Dir:
    folders: dict[str, dict[str, TreeEntry]] = {"": {}}
    for encoded, mode, size, content in rows[1:]:
        folder, _, name = (path := os.fsdecode(encoded)).rpartition("/")
        if stat.S_ISDIR(mode):
            folders[folder][name] = Dir(mode, folders.setdefault(path, {}))
        else:
            folders[folder][name] = Leaf(mode, size, content)
    return Dir(rows[0][1], folders[""])
