"""Read a file or a stream up to a size limit, and quickly refuse a larger or endless one."""

import os
import stat
from typing import IO

from proxy.util.errors import Refusal
from proxy.util.units import MB, format_size

LARGEST_CLIENT_CONFIG = 64 * MB  # Some clients keep their history in their config file.


class TooLarge(Refusal):
    """An input is over the limit for its kind."""


def read_stream(stream: IO[bytes], limit: int, name: str, setting: str = "") -> bytes:
    """Return the rest of the stream, or raise `TooLarge` if that is over `limit` bytes.

    `name` is what the error calls the input. `setting` is the config key that sets the limit, if
    there is one.
    """
    pieces, size = [], 0
    while piece := stream.read(min(MB, limit + 1 - size)):
        pieces.append(piece)
        size += len(piece)
        if size > limit:
            set_by = f" ({setting})" if setting else ""
            raise TooLarge(f"{name} is over the limit of {format_size(limit)}{set_by}.")
    return b"".join(pieces)


def read_file(path: str, limit: int, name: str = "") -> bytes:
    """Return a file's bytes, following links. An error calls the file `name`, or uses its path."""
    if stat.S_ISFIFO(os.stat(path).st_mode):  # Opening a pipe would wait for a writer.
        raise Refusal(f"{name or path} is a pipe, not a file.")
    with open(path, "rb") as file:
        return read_stream(file, limit, name or path)
