"""Reading files within a scope."""

import codecs
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO

import webencodings

from proxy.change.marks.office_documents import document_kind
from proxy.change.text.encoding import BINARY_PROBE, lookup
from proxy.disk.files import kind_of, stamp
from proxy.disk.scope import Scope
from proxy.util.errors import Refusal
from proxy.util.units import KB, format_size

_CHUNK = 256 * KB
LONGEST_ESCAPE = 6  # a control character, in JSON
UNDECODED = "\udcff"  # no decoder yields a lone surrogate of its own accord
_MARK = "writegate-mark"

codecs.register_error(_MARK, lambda error: (UNDECODED, error.end))


@dataclass(frozen=True)
class TextContent:
    """What was read of a file, decoded."""

    path: str
    text: str
    note: str = ""  # says so if some bytes did not decode


class BinaryContent(Refusal):
    """A file was asked for as text, and is not."""


class Missing(Refusal):
    """Nothing stands at a path."""


class TooLong(Refusal):
    """A text does not fit in one reply. It names a range that would."""

    def __init__(self, path: str, first: int, fitting: str) -> None:
        lines = fitting.count("\n")
        advice = (
            f"Ask for a range: startLine={first}, endLine={first + lines - 1}, and so on."
            if lines
            else f"Line {first} alone is too long, so no line range can hold it."
        )
        super().__init__(f"{path} is too large for one reply. {advice}")


def surely_fitting(text: str, limit: int) -> str:
    """Of a text that is too long for `limit` bytes on the wire, a start that is worth asking for.

    Escapes and wide characters take more room there than here.
    """
    second_line = text.find("\n", 0, -1) + 1
    return text[: max(limit // LONGEST_ESCAPE, second_line)]


def existing(scope: Scope, asked: str) -> tuple[str, os.stat_result]:
    path = scope.resolve_readable(asked)
    if (status := scope.files.stat(path)) is None:
        raise Missing(f"No such file or directory: {path}")
    return path, status


def regular_file(scope: Scope, asked: str) -> tuple[str, os.stat_result]:
    path, status = existing(scope, asked)
    if (kind := kind_of(status)) == "folder":
        raise Refusal(f"{path} is a directory. List it instead.")
    if kind != "file":
        raise Refusal(f"{path} is a pipe, socket or device, not a regular file.")
    scope.seen[path] = stamp(status)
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
    """Lines `first` to `last`, counted from 1, with their endings: at most `limit` characters.

    A range is streamed, so it works on a file of any size. It stops early, once it has more than
    `enough` characters.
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
        for part in _cut(chunks, first, last):
            parts.append(part)
            size += len(part)
            if 0 < enough < min(size, most):
                break
            if size > limit:
                raise TooLong(path, first, surely_fitting("".join(parts), limit))
            if size > most:
                raise Refusal(
                    f"That range of {path} is over the limit of {format_size(most)} "
                    "(--max-file-size). Ask for fewer lines."
                )
    return _noted(path, "".join(parts), used)


def read_tail(
    scope: Scope, asked: str, limit: int, lines: int, encoding: str
) -> TextContent | None:
    """The last lines, read from the end of a large file. None unless they are near that end."""
    path, status = regular_file(scope, asked)
    with scope.files.open(path) as file:
        _, used = decoded_chunks(file, path, encoding)
        window, most = _CHUNK, min(limit, scope.settings.max_file_size, status.st_size - 1)
        while window <= most:
            file.seek((status.st_size - window) // 2 * 2)  # between two units, should it be UTF-16
            text = lookup(used).codec_info.decode(file.read(window + 1), _MARK)[0]
            if text.count("\n") >= (endings := lines + text.endswith("\n")):
                return _noted(path, "\n".join(text.rsplit("\n", endings)[1:]), used)
            window *= 4
    return None


def _noted(path: str, text: str, encoding: str) -> TextContent:
    if UNDECODED not in text:
        return TextContent(path, text)
    note = (
        f"[Writegate: some bytes of this file are not valid {encoding} and are shown as \ufffd. "
        "Read it again with its `encoding`, such as windows-1252, and name that to rewrite it.]"
    )
    return TextContent(path, text.replace(UNDECODED, "\ufffd"), note)


def count_newlines(scope: Scope, asked: str, encoding: str = "utf-8") -> tuple[int, bool]:
    """How many line endings a file has, and whether text follows the last one."""
    path, _ = regular_file(scope, asked)
    total, chunk = 0, "\n"
    with scope.files.open(path) as file:
        for chunk in decoded_chunks(file, path, encoding)[0]:
            total += chunk.count("\n")
    return total, not chunk.endswith("\n")


def decoded_chunks(file: BinaryIO, path: str, encoding: str) -> tuple[Iterator[str], str]:
    start = file.read(_CHUNK)
    raw = chain([start], iter(lambda: file.read(_CHUNK), b""))
    chunks, used = webencodings.iter_decode(raw, lookup(encoding), errors=_MARK)
    head = next(chunks, "")
    _check_text(path, start, head)
    return filter(None, chain([head], chunks)), used.name


def decoded(data: bytes, path: str) -> str:
    """`decoded_chunks` for all of a file at once, which is far quicker for a small one."""
    text: str = webencodings.decode(data, webencodings.UTF8, errors=_MARK)[0]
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


def _cut(chunks: Iterator[str], first: int, last: int | None) -> Iterator[str]:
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
