"""Reading an input whole, up to a limit, so that a huge or endless one is refused quickly."""

import os
import stat
from typing import IO

from proxy.util.errors import Refusal
from proxy.util.units import MB, format_size

LARGEST_CLIENT_CONFIG = 64 * MB  # some clients keep their history in it


class TooLarge(Refusal):
    """An input is over the limit for its kind."""


def read_stream(stream: IO[bytes], limit: int, name: str, setting: str = "") -> bytes:
    """All that is left in the stream. `name` begins the sentence that refuses a longer one,
    and `setting` is the key of the config that sets the limit, if there is one."""
    pieces, size = [], 0
    while piece := stream.read(min(MB, limit + 1 - size)):
        pieces.append(piece)
        size += len(piece)
        if size > limit:
            set_by = f" ({setting})" if setting else ""
            raise TooLarge(f"{name} is over the limit of {format_size(limit)}{set_by}.")
    return b"".join(pieces)


def read_file(path: str, limit: int, name: str = "") -> bytes:
    """A file's bytes. Links are followed. A refusal calls the file `name`, or else by its path."""
    if stat.S_ISFIFO(os.stat(path).st_mode):  # to open a pipe would wait for a writer
        raise Refusal(f"{name or path} is a pipe, not a file.")
    with open(path, "rb") as file:
        return read_stream(file, limit, name or path)
