"""Look up a session in OpenCode's own database, which a sandboxed command has written."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from typing import BinaryIO

_LATEST = """
SELECT id FROM session WHERE parent_id IS NULL AND time_updated >= ? ORDER BY time_updated DESC
"""
_MOST_STEPS = 10_000_000  # The command could have put an endless view in place of the table.


def latest_session(database: str, read: Callable[[str], BinaryIO], since: float) -> str:
    """Return the id of the session that was used last, or "" if none was used after `since`.

    A copy is asked, because SQLite writes beside a file that it opens.
    """
    with tempfile.TemporaryDirectory() as folder, suppress(sqlite3.Error):
        copy = os.path.join(folder, "copy")
        for suffix in ("", "-wal"):
            with (
                suppress(FileNotFoundError),
                read(database + suffix) as source,
                open(copy + suffix, "wb") as target,
            ):
                shutil.copyfileobj(source, target)
        with closing(sqlite3.connect(copy)) as connection:
            connection.set_progress_handler(lambda: 1, _MOST_STEPS)
            for (found,) in connection.execute(_LATEST, [since * 1000]):
                return str(found)
    return ""
