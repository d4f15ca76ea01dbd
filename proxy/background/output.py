"""Keep the end of a task's readable output in the task's folder, with which it is pruned."""

import os
import threading
from contextlib import suppress
from pathlib import Path

from proxy.change.secrets.masking import mask_credentials
from proxy.util.units import KB

PART_SIZE = 512 * KB  # The output is kept in two files, each of about this size at most.
_OLDER, _NEWER = "output.1", "output"


class OutputLog:
    """The writer of a task's output. Any thread may add to it.

    Until `open` is called the task may have no folder, so the text waits in memory.
    """

    def __init__(self, folder: str) -> None:
        self._older, self._newer = Path(folder, _OLDER), Path(folder, _NEWER)
        self._lock = threading.Lock()
        self._waiting: list[str] | None = []

    def open(self) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting or [], None
            self._write("".join(waiting))

    def add(self, lines: str) -> None:
        """Add one or more whole lines, given without the last line break."""
        text = mask_credentials(lines) + "\n"
        with self._lock:
            if self._waiting is None:
                self._write(text)
            else:
                self._waiting.append(text)

    def _write(self, text: str) -> None:
        data = text.encode(errors="replace")[-PART_SIZE:]
        with suppress(OSError):  # A full disk must not end the agent.
            if self._newer.exists() and self._newer.stat().st_size + len(data) > PART_SIZE:
                self._newer.replace(self._older)
            with self._newer.open("ab") as file:
                file.write(data)


def read(folder: str, most: int = 2 * PART_SIZE) -> str:
    """Return the last lines of the output that fit in `most` bytes."""
    data = b""
    for name in (_NEWER, _OLDER):
        with suppress(OSError), open(os.path.join(folder, name), "rb") as file:
            wanted = most + 1 - len(data)
            file.seek(max(0, os.fstat(file.fileno()).st_size - wanted))
            data = file.read(wanted) + data
    if len(data) > most:
        data = data.partition(b"\n")[2] or data[1:]
    return data.decode(errors="replace")


def stamp(folder: str) -> object:
    """Return a cheap value that changes when the output does."""
    with suppress(OSError):
        status = os.stat(os.path.join(folder, _NEWER))
        return status.st_ino, status.st_size
    return None
