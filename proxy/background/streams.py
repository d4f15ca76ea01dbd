"""Point this process's standard streams at a prompt and at readers, for a command to inherit."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryFile

from proxy.util.errors import EXPECTED
from proxy.util.units import MB

_LONGEST_LINE = 16 * MB  # An event can hold a whole file. The rest of a longer line is dropped.

LineReader = Callable[[str], object]


def set_input(text: str, folder: str) -> None:
    """Make `text` the standard input, through a nameless file in `folder`."""
    with TemporaryFile(dir=folder) as file:
        file.write(text.encode(errors="replace"))
        file.seek(0)
        os.dup2(file.fileno(), 0)


@contextmanager
def reading(descriptor: int, take: LineReader) -> Iterator[None]:
    """Give `take` each line that is written to the descriptor. The block waits for the last."""
    before, (ours, theirs) = os.dup(descriptor), os.pipe()
    os.dup2(theirs, descriptor)
    os.close(theirs)
    thread = threading.Thread(target=_read_lines, args=(ours, take), daemon=True)
    thread.start()
    try:
        yield
    finally:
        os.dup2(before, descriptor)
        os.close(before)
        thread.join()


def _read_lines(pipe: int, take: LineReader) -> None:
    with open(pipe, "rb") as source:
        is_continued = False
        while line := source.readline(_LONGEST_LINE):
            if not is_continued:
                with suppress(*EXPECTED):  # The command would hang if nobody read its output.
                    take(line.removesuffix(b"\n").decode(errors="replace"))
            is_continued = not line.endswith(b"\n")
