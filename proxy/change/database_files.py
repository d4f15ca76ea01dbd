"""Recognise the files of a SQLite database, by their names and first bytes.

A database is its main file together with the `-wal`, `-shm` and `-journal` files beside it. If
these come from different moments, SQLite mixes them and corrupts the data. A database is named by
the path of its main file, which need not exist.
"""

import os
from collections.abc import Iterator

START_SIZE = 16  # This many leading bytes tell whether a file belongs to a database.
MAIN_START = b"SQLite format 3\0"
_SIDE_STARTS = {
    "-wal": (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83"),
    "-shm": (b"\x18\xe2\x2d\x00", b"\x00\x2d\xe2\x18"),
    "-journal": (b"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7",),
}
SUFFIXES = tuple(_SIDE_STARTS)
_SMALLEST_PAGE = 512
_LONGEST_NAME = 255


def files_of(database: str) -> tuple[str, ...]:
    """Return the paths that a database can have, with the main file first."""
    room = _LONGEST_NAME - len(os.fsencode(os.path.basename(database)))
    return (database, *(database + suffix for suffix in SUFFIXES if len(suffix) <= room))


def main_file(path: str) -> str:
    """Return the path without the suffix of a side file."""
    return path.rpartition("-")[0] if path.endswith(SUFFIXES) else path


def candidates(path: str, size: int) -> Iterator[str]:
    """Yield the databases that a file could belong to, going by its name and size alone."""
    if size and size % _SMALLEST_PAGE == 0:
        yield path
    if path.endswith(SUFFIXES) and os.path.basename(path) not in SUFFIXES:
        yield main_file(path)


def proves_database(database: str, path: str, start: bytes) -> bool:
    """Return True if `start`, the first bytes of `path`, proves that `database` is a database.

    Names prove nothing: `work` and `work-journal` may be two texts. The side files are enough,
    because the main file may be encrypted, empty or gone.
    """
    return start.startswith(_SIDE_STARTS.get(path.removeprefix(database), MAIN_START))
