"""The standard dialect's reads."""

import base64
import os
import pathlib
import re
import stat
import time
from collections.abc import Iterator
from typing import Annotated, Literal

from proxy import system
from proxy.disk import listing, reading
from proxy.disk.scope import Scope
from proxy.errors import EXPECTED, Refusal, explain
from proxy.gate.session import Session
from proxy.server import replies
from proxy.server.dialects.common import Path
from proxy.server.dialects.standard_searches import SEARCHES
from proxy.server.tools import Dialect, Json, about
from proxy.units import KB, format_size

READS = Dialect()
tool = READS.tool

Encoding = Annotated[
    str, about("For a file that is not UTF-8 and has no byte order mark, such as windows-1252")
]
_QUICK_READ = 256 * KB
_MEDIA_TYPES = {  # the kinds that clients pass on to a model
    **{f".{kind}": f"image/{kind}" for kind in ("png", "jpeg", "gif", "webp", "bmp")},
    **{f".{kind}": f"audio/{kind}" for kind in ("wav", "ogg", "flac")},
    ".jpg": "image/jpeg",
    ".svg": "image/svg+xml",
    ".mp3": "audio/mpeg",
}


def is_small_file(session: Session, arguments: Json) -> bool:
    """Handing a small read to a thread would take longer than the read."""
    try:
        scope = session.scope()
        status = scope.files.stat(scope.absolute(str(arguments.get("path"))))
    except EXPECTED:
        return True
    return status is not None and stat.S_ISREG(status.st_mode) and status.st_size <= _QUICK_READ


@tool("read", name="read_file", is_quick=is_small_file)
@tool("read", is_quick=is_small_file)
def read_text_file(
    session: Session,
    path: Path,
    head: Annotated[int | None, about("Only the first N lines", ge=0)] = None,
    tail: Annotated[int | None, about("Only the last N lines", ge=0)] = None,
    start_line: Annotated[int | None, about("First line to return, from 1", ge=1)] = None,
    end_line: Annotated[int | None, about("Last line to return, inclusive", ge=1)] = None,
    encoding: Encoding = "utf-8",
) -> str:
    """Read a text file: all of it, its head, its tail, or a range of lines. Ranges work on files
    of any size."""
    scope = session.scope()
    if start_line or end_line or None not in (head, tail):  # models put 0 in what they do not use
        head, tail = head or None, tail or None
    if [head is not None, tail is not None, bool(start_line or end_line)].count(True) > 1:
        raise Refusal("Give only one of head, tail, and startLine with endLine.")
    if start_line and end_line and end_line < start_line:
        raise Refusal(f"endLine {end_line} comes before startLine {start_line}.")
    first, last = start_line or 1, end_line if head is None else head
    if tail is not None:
        end = reading.read_tail(scope, path, replies.TEXT_LIMIT, tail, encoding)
        if end and replies.fits(text := _with_note(end.text, end.note)):
            return text
        last = sum(reading.count_newlines(scope, path, encoding))
        first = max(last - tail, 0) + 1
    text = _text(scope, path, first, last, encoding, chomp=head is not None)
    if start_line and start_line > 1 and not text:
        total = sum(reading.count_newlines(scope, path, encoding))
        raise Refusal(f"startLine {start_line} is past the end: the file has {total} lines.")
    return text


def _text(
    scope: Scope,
    path: str,
    first: int = 1,
    last: int | None = None,
    encoding: str = "utf-8",
    chomp: bool = False,
) -> str:
    found = reading.read_text(scope, path, replies.TEXT_LIMIT, first, last, encoding)
    text = re.sub(r"\r?\n\Z", "", found.text) if chomp else found.text
    if not replies.fits(text := _with_note(text, found.note)):
        fitting = reading.surely_fitting(found.text, replies.TEXT_LIMIT - KB)
        raise reading.TooLong(found.path, first, fitting)
    return replies.Fitting(text)


def _with_note(text: str, note: str) -> str:
    return f"{text}\n\n{note}" if note else text


@tool("read", blocks=True)
def read_media_file(session: Session, path: Path) -> list[Json]:
    """Read an image, a sound or any other binary file, in base64 with its MIME type."""
    real, data = reading.read_bytes(session.scope(), path, replies.TEXT_LIMIT * 3 // 4)
    encoded = base64.b64encode(data).decode()
    if mime := _MEDIA_TYPES.get(os.path.splitext(real)[1].lower()):
        return [{"type": mime.partition("/")[0], "data": encoded, "mimeType": mime}]
    uri = pathlib.Path(real).as_uri()
    resource = {"uri": uri, "mimeType": "application/octet-stream", "blob": encoded}
    return [{"type": "resource", "resource": resource}]


@tool("read")
def read_multiple_files(
    session: Session, paths: Annotated[list[str], about("The files to read", min_length=1)]
) -> str:
    """Read several text files at once. One that fails does not stop the others."""

    def parts() -> Iterator[str]:
        room = replies.TEXT_LIMIT - 64 * KB
        for number, path in enumerate(paths):
            try:
                part = f"{path}:\n{_text(session.scope(), path)}\n"
                if replies.wire_size(part) > room:
                    raise Refusal("It does not fit in this reply. Read it by itself.")
            except EXPECTED as error:
                part = f"{path}: Error - {explain(error)}"
            room -= replies.wire_size(part) + 8
            yield f"---\n{part}" if number else part

    return replies.listed(parts(), "Read fewer files at once.")


_NARROW_LISTING = "Use search_files with a pattern to see the rest."


@tool("read")
def list_directory(session: Session, path: Path) -> str:
    """List a directory, with [DIR] or [FILE] before each name."""
    scope = session.scope().through(path)
    entries = listing.entries(scope, listing.folder(scope, path))
    lines = (f"{_label(kind)} {name}" for name, kind in entries.items())
    return replies.listed(lines, _NARROW_LISTING)


@tool("read")
def list_directory_with_sizes(
    session: Session,
    path: Path,
    sort_by: Annotated[Literal["name", "size"], about("Order of the entries")] = "name",
) -> str:
    """List a directory with the size of each file, and totals."""
    scope = session.scope().through(path)
    folder = listing.folder(scope, path)
    kinds = listing.entries(scope, folder)
    sizes = {}
    for name in (name for name, kind in kinds.items() if kind != "folder"):
        status = listing.followed_stat(scope, os.path.join(folder, name))
        sizes[name] = status.st_size if status and stat.S_ISREG(status.st_mode) else 0
    names = sorted(
        kinds, key=listing.alphabetical if sort_by == "name" else lambda n: -sizes.get(n, 0)
    )
    lines = (
        f"{_label(kinds[name])} {name:<30} "
        + (f"{format_size(sizes[name], 2):>10}" if name in sizes else "")
        for name in names
    )
    totals = (
        f"\nTotal: {len(sizes)} files, {len(kinds) - len(sizes)} directories"
        f"\nCombined size: {format_size(sum(sizes.values()), 2)}"
    )
    return f"{replies.listed(lines, _NARROW_LISTING)}\n{totals}" if names else totals


def _label(kind: str) -> str:
    return "[DIR]" if kind == "folder" else "[FILE]"


@tool("read")
def get_file_info(session: Session, path: Path) -> str:
    """The size, times, type and permissions of a file or directory."""
    real, status = reading.existing(session.scope(), path)
    info = {
        "size": status.st_size,
        "created": _date(system.birth_time(real, status)),
        "modified": _date(status.st_mtime),
        "accessed": _date(status.st_atime),
        "isDirectory": str(stat.S_ISDIR(status.st_mode)).lower(),
        "isFile": str(stat.S_ISREG(status.st_mode)).lower(),
        "permissions": f"{status.st_mode & 0o777:03o}",
    }
    return "\n".join(f"{key}: {value}" for key, value in info.items())


def _date(seconds: float) -> str:
    return time.strftime("%a %b %d %Y %H:%M:%S GMT%z (%Z)", time.localtime(seconds))


@tool("read")
def list_allowed_directories(session: Session) -> str:
    """The directories that you may work in."""
    return "Allowed directories:\n" + "\n".join(session.scope().roots)


READS.tools.update(SEARCHES.tools)
