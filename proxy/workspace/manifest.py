"""Record which file each file of a workspace was copied from, and prove that it is unchanged."""

import os
import stat
import zlib
from contextlib import suppress
from pathlib import Path

import msgspec

from proxy.change.trees import joined
from proxy.disk.nofollow import OpenFolder, open_folder, stamp_of
from proxy.system import file_status
from proxy.util.atomic import write_atomic

MANIFEST = "manifest"

# A file's row has the stamp of its original, which is 0 if the copy must never be reused. Then come
# the stamp and the change time of the copy. The time is there because a command could make up a
# modification time that gives the old stamp, but it cannot set the change time.
# A folder's row has 0, the folder's mode, and 0.
Row = tuple[int, int, int]
Rows = dict[str, Row]

_decode_rows = msgspec.msgpack.Decoder(tuple[bytes, list[Row]]).decode


def file_row(original_stamp: int, copy: os.stat_result) -> Row:
    return original_stamp, stamp_of(copy), file_status.change_time(copy)


def folder_row(mode: int) -> Row:
    return 0, mode, 0


class Manifest:
    """The rows of all that was copied, by folder. `filter_key` names the filter that showed it."""

    def __init__(self, filter_key: str = "", folders: dict[bytes, bytes] | None = None) -> None:
        self.filter_key, self._folders = filter_key, folders or {}

    @classmethod
    def load(cls, folder: str) -> "Manifest":
        """Return the saved manifest, or an empty one, by which everything counts as changed."""
        with suppress(OSError, msgspec.DecodeError):
            data = memoryview(Path(folder, MANIFEST).read_bytes())
            if data[:4] == _checksum(data[4:]):  # The file is never synced.
                key, folders = msgspec.msgpack.decode(
                    data[4:], type=tuple[bytes, dict[bytes, bytes]]
                )
                return cls(os.fsdecode(key), folders)
        return cls()

    def save(self, folder: str) -> None:
        data = msgspec.msgpack.encode((os.fsencode(self.filter_key), self._folders))
        write_atomic(Path(folder, MANIFEST), _checksum(data) + data)

    def rows(self, path: str) -> Rows:
        """Return the rows of the entries in the folder at `path`."""
        if not (packed := self._folders.get(os.fsencode(path))):
            return {}
        names, rows = _decode_rows(packed)
        return dict(zip(os.fsdecode(names).split("/"), rows, strict=False))

    def row(self, path: str) -> Row | None:
        parent, _, name = path.rpartition("/")
        return self.rows(parent).get(name)

    def put(self, path: str, rows: Rows) -> None:
        packed = msgspec.msgpack.encode((os.fsencode("/".join(rows)), [*rows.values()]))
        self._folders[os.fsencode(path)] = packed

    def take_over(self, path: str, earlier: "Manifest") -> None:
        """Give a folder the rows that it has in `earlier`."""
        key = os.fsencode(path)
        self._folders[key] = earlier._folders[key]

    def add(self, path: str, rows: Rows) -> None:
        self.put(path, self.rows(path) | rows)

    def drop(self, path: str) -> None:
        """Forget all that is in the folder at `path`, at any depth."""
        prefix = os.fsencode(path) + b"/"
        self._folders = {
            key: rows for key, rows in self._folders.items() if not (key + b"/").startswith(prefix)
        }

    def matches(self, top: str, path: str) -> bool:
        """Return True if all that is at `path` in the workspace `top` is as it was copied."""
        parent, _, name = path.rpartition("/")
        row = self.row(path)
        try:
            with open_folder(top, parent) as folder:
                if row is None:
                    return name not in folder
                return self._entry_matches(folder, path, folder.status_of(name), row)
        except OSError:
            return False

    def _entry_matches(
        self, parent: OpenFolder, path: str, status: os.stat_result, row: Row
    ) -> bool:
        if not stat.S_ISDIR(status.st_mode):
            return row == file_row(row[0], status)
        if row != folder_row(status.st_mode):
            return False
        rows = self.rows(path)
        with parent.open_subfolder(path.rpartition("/")[2]) as folder:
            listing = folder.listing()
            if listing.keys() != rows.keys():
                return False
            for name, entry in listing.items():
                status, row = file_status.entry_status(entry), rows[name]
                if row != file_row(row[0], status) and not (
                    self._entry_matches(folder, joined(path, name), status, row)
                ):
                    return False
        return True


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(4)
