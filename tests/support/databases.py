"""Real SQLite databases, and real processes that hold them open."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

_PROGRAM = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
for line in sys.stdin:
    connection.execute(line).fetchall()
    print(flush=True)
connection.close()
"""


class Application:
    """Another process with a connection to a database, which has one table of rows."""

    def __init__(self, path, journal="wal"):
        self.path = Path(path)
        self._process = subprocess.Popen(
            [sys.executable, "-ISc", _PROGRAM, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.run(f"PRAGMA journal_mode = {journal}")
        self.run("PRAGMA synchronous = off")
        self.run("CREATE TABLE IF NOT EXISTS rows (id INTEGER PRIMARY KEY, text)")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def run(self, sql):
        self._process.stdin.write(f"{sql}\n".encode())
        self._process.stdin.flush()
        assert self._process.stdout.readline(), sql
        return self

    def add(self, count, size=100):
        numbers = f"WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
        return self.run(f"{numbers} INSERT INTO rows (text) SELECT randomblob({size}) FROM n")

    def flush(self):
        """Move what the -wal file holds into the main file."""
        return self.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self):
        if self._process.returncode is None:
            self._process.communicate()

    def crash(self):
        """End at once, which leaves the side files behind."""
        self._process.kill()
        self._process.communicate()


def files_of(path):
    """The content of each file of a database, by its name."""
    return {file.name: file.read_bytes() for file in path.parent.glob(f"{path.name}*")}


def rows(path):
    """How many rows SQLite finds in a copy of a database. The database has to be sound."""
    with TemporaryDirectory() as folder:
        for name in files_of(path):
            shutil.copy(path.with_name(name), folder)
        with closing(sqlite3.connect(Path(folder, path.name))) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            return connection.execute("SELECT count(*) FROM rows").fetchone()[0]
