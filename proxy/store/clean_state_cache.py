"""Cache the state in which a conversation's hook last had nothing to record or report.

Most shell commands change nothing, and opening the gate costs several times as much as checking
this cache. For that reason, this module imports nothing from the gate.
"""

import json
import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

# After this long the gate is opened anyway, which keeps the task active and renews its checkpoint.
LONGEST_SECONDS = 300


class CleanState(NamedTuple):
    """The state of a root and of the store at a moment when a hook had nothing to do."""

    root: str
    version: int  # This is the store's version.
    cache: str  # This file holds the root's last scan.
    extras_cache: str  # This file holds the last scan of ignored paths and git history.
    keep_size: int  # The size budget of the extras scan depends on this setting.
    mode: int  # The last three fields are the root's state, as a checkpoint holds it.
    tree: str
    extras: str


class CleanStateCache:
    def __init__(self, home: str) -> None:
        self._folder, self._queue = Path(home, "lulls"), Path(home, "queue.db")

    def put(self, key: str, state: CleanState) -> None:
        """Cache a state, and delete expired ones.

        A reader treats a half-written file as missing.
        """
        with suppress(OSError):
            self._folder.mkdir(0o700, exist_ok=True)
            (self._folder / key).write_text(json.dumps(state))
            for path in self._folder.iterdir():
                if _is_old(path):
                    path.unlink()

    def get(self, key: str) -> CleanState | None:
        """Return the cached state, or None if it has expired or the store has changed since."""
        with suppress(OSError, ValueError, TypeError, sqlite3.Error):
            state = CleanState(*json.loads((path := self._folder / key).read_bytes()))
            with closing(sqlite3.connect(f"{self._queue.as_uri()}?mode=rw", uri=True)) as queue:
                version = queue.execute("SELECT version FROM clock").fetchone()
            return state if version == (state.version,) and not _is_old(path) else None
        return None


def _is_old(path: Path) -> bool:
    return abs(time.time() - os.stat(path).st_mtime) > LONGEST_SECONDS
