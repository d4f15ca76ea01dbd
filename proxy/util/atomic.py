"""Replace a small file in one step, so that no reader and no crash finds half of the file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

_CREATE = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0)
_CHUNK_SIZE = 64 * 1024


def write_atomic(
    path: str | os.PathLike[str],
    data: bytes | BinaryIO,
    *,
    mode: int = 0o600,
    sync: Callable[[list[str]], object] | None = None,
    temporary: str = "",
    dir_fd: int | None = None,
) -> None:
    """Write `data` to a temporary file, and rename that file to `path`, even over a link.

    To survive a power cut, pass `flushing.sync` as `sync`. The temporary file has a random name
    beside `path`. A sole writer can name its own `temporary`, so that what a crash leaves is
    overwritten the next time. With `dir_fd`, relative paths start at that open folder.
    """
    temporary = write_temporary(path, data, mode=mode, sync=sync, name=temporary, dir_fd=dir_fd)
    with _removed_on_failure(temporary, dir_fd):
        os.replace(temporary, path, src_dir_fd=dir_fd, dst_dir_fd=dir_fd)


def write_temporary(
    path: str | os.PathLike[str],
    data: bytes | BinaryIO,
    *,
    mode: int = 0o600,
    sync: Callable[[list[str]], object] | None = None,
    name: str = "",
    dir_fd: int | None = None,
) -> str:
    """Do the first half of `write_atomic`, and return the temporary file's path.

    This is for several files that must all be written before any is renamed.
    """
    flags = _CREATE | (os.O_TRUNC if name else os.O_EXCL)
    if not name:
        name = os.path.join(os.path.dirname(path), f".writegate-{os.urandom(4).hex()}")
    descriptor = os.open(name, flags, mode, dir_fd=dir_fd)
    with _removed_on_failure(name, dir_fd):
        with open(descriptor, "wb") as file:
            if isinstance(data, bytes):
                file.write(data)
            else:
                while chunk := data.read(_CHUNK_SIZE):
                    file.write(chunk)
        if sync:
            sync([name])
    return name


@contextmanager
def _removed_on_failure(path: str, dir_fd: int | None) -> Iterator[None]:
    try:
        yield
    except BaseException:
        with suppress(OSError):
            os.unlink(path, dir_fd=dir_fd)
        raise
