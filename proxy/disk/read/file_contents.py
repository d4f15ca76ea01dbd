"""Read a file for an agent, as bytes, text or a range of lines, within the agent's scope."""

import codecs
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO

import webencodings

from proxy.change.marks.office_documents import document_kind
from proxy.change.text.encoding import BINARY_PROBE, lookup
from proxy.disk.files import kind_of, stat_digest
from proxy.disk.scope import Scope
from proxy.util.errors import Refusal
from proxy.util.units import KB, format_size

_CHUNK = 256 * KB
LONGEST_ESCAPE = 6  # JSON needs this many characters for a control character.
UNDECODED = "\udcff"  # This marks undecodable bytes. No decoder produces a lone surrogate itself.
_ERROR_HANDLER = "writegate-mark"

codecs.register_error(_ERROR_HANDLER, lambda error: (UNDECODED, error.end))


@dataclass(frozen=True)
class TextContent:
    """The decoded text that was read from a file."""

    path: str
    text: str
    note: str = ""  # This is a notice for the agent if some bytes did not decode.


class BinaryContent(Refusal):
    """A binary file was requested as text."""


class Missing(Refusal):
    """The requested path does not exist."""


class TooLong(Refusal):
    """A text does not fit in one reply. The message suggests a line range that would fit."""

    def __init__(self, path: str, first: int, fitting: str) -> None:
        lines = fitting.count("\n")
        advice = (
            f"Ask for a range: startLine={first}, endLine={first + lines - 1}, and so on."
            if lines
            else f"Line {first} alone is too long, so no line range can hold it."
        )
        super().__init__(f"{path} is too large for one reply. {advice}")


def prefix_that_fits(text: str, limit: int) -> str:
    """Return a prefix worth requesting of a text that is too long for a reply of `limit` bytes.

    The prefix leaves room for escapes and wide characters, which take more bytes in the reply.
    """
    second_line = text.find("\n", 0, -1) + 1
    return text[: max(limit // LONGEST_ESCAPE, second_line)]


def resolve_existing(scope: Scope, asked: str) -> tuple[str, os.stat_result]:
    """Return the real path and status of a path that exists and that the agent may read."""
    path = scope.resolve_readable(asked)
    if (status := scope.files.stat(path)) is None:
        raise Missing(f"No such file or directory: {path}")
    return path, status


def regular_file(scope: Scope, asked: str) -> tuple[str, os.stat_result]:
    """Return a readable regular file's real path and status, and record its stamp as seen."""
    path, status = resolve_existing(scope, asked)
    if (kind := kind_of(status)) == "folder":
        raise Refusal(f"{path} is a directory. List it instead.")
    if kind != "file":
        raise Refusal(f"{path} is a pipe, socket or device, not a regular file.")
    scope.check_not_secret(path, asked)
    scope.seen[path] = stat_digest(status)
    return path, status


def read_bytes(scope: Scope, asked: str, limit: int) -> tuple[str, bytes]:
    path, status = regular_file(scope, asked)
    scope.check_size(status.st_size, path)
    if status.st_size > limit:
        raise Refusal(
            f"{path} is {format_size(status.st_size)}, and one reply holds {format_size(limit)}."
        )
    with scope.files.open(path) as file:
        return path, file.read(limit)


def read_text(
    scope: Scope,
    asked: str,
    limit: int,
    first: int = 1,
    last: int | None = None,
    encoding: str = "utf-8",
    enough: int = 0,
) -> TextContent:
    """Return lines `first` to `last`, counted from 1, with their endings, in `limit` characters.

    A range is streamed, so it works on a file of any size. If `enough` is set, reading stops early
    once there are more characters than that.
    """
    path, status = regular_file(scope, asked)
    if first == 1 and last is None:
        try:
            scope.check_size(status.st_size, path)
        except Refusal as refusal:
            raise Refusal(f"{refusal} Ask for a range with startLine and endLine.") from None
    most = min(limit, scope.settings.max_file_size)
    parts, size = [], 0
    with scope.files.open(path) as file:
        chunks, used = decoded_chunks(file, path, encoding)
        for part in _select_lines(chunks, first, last):
            parts.append(part)
            size += len(part)
            if 0 < enough < min(size, most):
                break
            if size > limit:
                raise TooLong(path, first, prefix_that_fits("".join(parts), limit))
            if size > most:
                raise Refusal(
                    f"That range of {path} is over the limit of {format_size(most)} "
                    "(--max-file-size). Ask for fewer lines."
                )
    return _with_decoding_note(path, "".join(parts), used)


def read_tail(
    scope: Scope, asked: str, limit: int, lines: int, encoding: str
) -> TextContent | None:
    """Return a large file's last lines by reading from its end, or None if they start too early."""
    path, status = regular_file(scope, asked)
    with scope.files.open(path) as file:
        _, used = decoded_chunks(file, path, encoding)
        window, most = _CHUNK, min(limit, scope.settings.max_file_size, status.st_size - 1)
        while window <= most:
            # The offset is even, so that it falls between two code units if the file is UTF-16.
            file.seek((status.st_size - window) // 2 * 2)
            text = lookup(used).codec_info.decode(file.read(window + 1), _ERROR_HANDLER)[0]
            endings = lines + 1 if text.endswith("\n") else lines
            if text.count("\n") >= endings:
                return _with_decoding_note(path, "\n".join(text.rsplit("\n", endings)[1:]), used)
            window *= 4
    return None


def _with_decoding_note(path: str, text: str, encoding: str) -> TextContent:
    if UNDECODED not in text:
        return TextContent(path, text)
    note = (
        f"[Writegate: some bytes of this file are not valid {encoding} and are shown as \ufffd. "
        "Read it again with its `encoding`, such as windows-1252, and name that to rewrite it.]"
    )
    return TextContent(path, text.replace(UNDECODED, "\ufffd"), note)


def count_newlines(scope: Scope, asked: str, encoding: str = "utf-8") -> tuple[int, bool]:
    """Return the number of line endings in a file, and whether text follows the last one."""
    path, _ = regular_file(scope, asked)
    total, chunk = 0, "\n"
    with scope.files.open(path) as file:
        for chunk in decoded_chunks(file, path, encoding)[0]:
            total += chunk.count("\n")
    return total, not chunk.endswith("\n")


def decoded_chunks(file: BinaryIO, path: str, encoding: str) -> tuple[Iterator[str], str]:
    """Return the file's text in chunks, and the encoding used. Refuse a binary file."""
    start = file.read(_CHUNK)
    raw = chain([start], iter(lambda: file.read(_CHUNK), b""))
    chunks, used = webencodings.iter_decode(raw, lookup(encoding), errors=_ERROR_HANDLER)
    head = next(chunks, "")
    _check_text(path, start, head)
    return filter(None, chain([head], chunks)), used.name


def decode_whole_file(data: bytes, path: str) -> str:
    """Decode a whole file at once, which is far quicker than `decoded_chunks` for a small file."""
    text: str = webencodings.decode(data, webencodings.UTF8, errors=_ERROR_HANDLER)[0]
    _check_text(path, data, text)
    return text


def _check_text(path: str, start: bytes, text: str) -> None:
    if kind := document_kind(start):
        raise BinaryContent(
            f"{path} is a binary file, {kind}, so it is not returned as text. Use "
            "read_media_file, or a program that knows the format."
        )
    if "\0" in text[:BINARY_PROBE]:
        raise BinaryContent(
            f"{path} is a binary file, so it is not returned as text. Use read_media_file, or, "
            "if it is UTF-16 with no byte order mark, pass that as `encoding`."
        )


def _select_lines(chunks: Iterator[str], first: int, last: int | None) -> Iterator[str]:
    skip, take = first - 1, None if last is None else last - first + 1
    for chunk in chunks:
        if skip:
            if (lines := chunk.count("\n")) < skip:
                skip -= lines
                continue
            chunk, skip = chunk.split("\n", skip)[-1], 0
        if take is not None:
            if (lines := chunk.count("\n")) >= take:
                yield chunk[: len(chunk) - len(chunk.split("\n", max(take, 0))[-1])]
                return
            take -= lines
        yield chunk
