"""The last moment at which a hooked conversation had nothing to record and nothing to hear.

Most shell commands change nothing, and opening the gate costs several times as much as seeing
that. This imports none of the gate.
"""

import json
import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

# Then the gate is opened all the same, which keeps the task active and its checkpoint renewed.
LONGEST_SECONDS = 300


class CleanState(NamedTuple):
    root: str
    version: int  # of the store
    cache: str  # the file of the root's last scan
    extras_cache: str  # and of the last scan of its ignored paths and git's history
    keep_size: int  # on which the budget of that scan depends
    mode: int  # these three are the root's state, which a checkpoint holds
    tree: str
    extras: str


class CleanStateCache:
    def __init__(self, home: str) -> None:
        self._folder, self._queue = Path(home, "lulls"), Path(home, "queue.db")

    def put(self, key: str, lull: CleanState) -> None:
        """A reader that meets half of it finds no lull."""
        with suppress(OSError):
            self._folder.mkdir(0o700, exist_ok=True)
            (self._folder / key).write_text(json.dumps(lull))
            for path in self._folder.iterdir():
                if _is_old(path):
                    path.unlink()

    def get(self, key: str) -> CleanState | None:
        """Unless the store has changed since."""
        with suppress(OSError, ValueError, TypeError, sqlite3.Error):
            lull = CleanState(*json.loads((path := self._folder / key).read_bytes()))
            with closing(sqlite3.connect(f"{self._queue.as_uri()}?mode=rw", uri=True)) as queue:
                version = queue.execute("SELECT version FROM clock").fetchone()
            return lull if version == (lull.version,) and not _is_old(path) else None
        return None


def _is_old(path: Path) -> bool:
    return abs(time.time() - os.stat(path).st_mtime) > LONGEST_SECONDS
