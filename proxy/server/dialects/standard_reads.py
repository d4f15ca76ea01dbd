"""Define the standard dialect's tools that read files and list directories."""

import os
import re
import stat
import time
from collections.abc import Iterator
from typing import Annotated, Literal

from proxy.disk.read import file_contents, listing, search
from proxy.disk.scope import Scope
from proxy.gate.session import Session
from proxy.server import media, replies
from proxy.server.arguments import Json
from proxy.server.dialects.common import Count, Path, cut_note, line_range, paged
from proxy.server.dialects.standard_searches import SEARCHES
from proxy.server.tools import Dialect, about, unlisted
from proxy.system import file_status
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.units import KB, format_size

READS = Dialect()
tool = READS.tool

Encoding = Annotated[str, about("If not UTF-8 and with no byte order mark, such as windows-1252")]
_QUICK_READ_BYTES = 256 * KB
_CUT_NOTE_LENGTH = 130  # This many characters are reserved for the note on a cut reply.
_ERROR_LINE_LENGTH = 80  # This many are reserved for a file's error line, not counting its path.


def is_small_file(session: Session, arguments: Json) -> bool:
    """Return True if the read is so quick that handing it to a thread would take longer."""
    try:
        scope = session.scope()
        status = scope.files.stat(scope.absolute(str(arguments.get("path"))))
    except EXPECTED:
        return True
    return (
        status is not None and stat.S_ISREG(status.st_mode) and status.st_size <= _QUICK_READ_BYTES
    )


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
    offset: Count = 0,
    limit: Count = 0,
) -> str:
    """Read a text file, or, of any size, its head, its tail or a range of lines."""
    scope, most = session.scope(), session.settings.max_reply
    start_line, end_line = line_range(start_line, end_line, offset, limit)
    # Models send 0 for the arguments that they do not use.
    if start_line or end_line or None not in (head, tail):
        head, tail = head or None, tail or None
    if [head is not None, tail is not None, bool(start_line or end_line)].count(True) > 1:
        raise Refusal("Give only one of head, tail, and startLine with endLine.")
    if start_line and end_line and end_line < start_line:
        raise Refusal(f"endLine {end_line} comes before startLine {start_line}.")
    first, last = start_line or 1, end_line if head is None else head
    if tail is not None:
        return _read_tail(scope, path, tail, encoding, most)
    text = _read_lines(
        scope, path, first, last, encoding, strip_last_newline=head is not None, most=most
    )
    if start_line and start_line > 1 and not text:
        total = sum(file_contents.count_newlines(scope, path, encoding))
        raise Refusal(f"startLine {start_line} is past the end: the file has {total} lines.")
    return text


def _read_lines(
    scope: Scope,
    path: str,
    first: int = 1,
    last: int | None = None,
    encoding: str = "utf-8",
    strip_last_newline: bool = False,
    most: int = 0,
) -> str:
    enough = most and most + 2  # A final line break may be removed.
    found = file_contents.read_text(scope, path, replies.TEXT_LIMIT, first, last, encoding, enough)
    text = re.sub(r"\r?\n\Z", "", found.text) if strip_last_newline else found.text
    if 0 < most < len(_with_note(text, found.note)):
        kept = replies.whole_lines(text, most - _CUT_NOTE_LENGTH - len(found.note))
        text = kept.removesuffix("\n") + f"\n{cut_note(kept, first)}"
    if not replies.fits(text := _with_note(text, found.note)):
        fitting = file_contents.prefix_that_fits(found.text, replies.TEXT_LIMIT - KB)
        raise file_contents.TooLong(found.path, first, fitting)
    return replies.Fitting(text)


def _read_tail(scope: Scope, path: str, lines: int, encoding: str, most: int) -> str:
    wanted = min(lines, most + 1) if most else lines  # Each line takes at least one character.
    end = file_contents.read_tail(scope, path, replies.TEXT_LIMIT, wanted, encoding)
    if not (end and replies.fits(text := _with_note(end.text, end.note))):
        last = sum(file_contents.count_newlines(scope, path, encoding))
        text = _read_lines(scope, path, max(last - wanted, 0) + 1, last, encoding)
    if not 0 < most < len(text):
        return text
    kept = text[_CUT_NOTE_LENGTH - most :]
    kept = kept.partition("\n")[2] or kept
    return f"[Cut before this: the rest does not fit in a reply. Ask for a range of lines.]\n{kept}"


def _with_note(text: str, note: str) -> str:
    return f"{text}\n\n{note}" if note else text


@tool("read", blocks=True)
def read_media_file(session: Session, path: Path) -> list[Json]:
    """Read an image, a sound or any other binary file, in base64 with its MIME type."""
    real, data = file_contents.read_bytes(session.scope(), path, replies.TEXT_LIMIT * 3 // 4)
    return [media.block(real, data)]


@tool("read")
def read_multiple_files(
    session: Session, paths: Annotated[list[str], about("The files to read", min_length=1)]
) -> str:
    """Read several text files at once. One that fails does not stop the others."""

    most = session.settings.max_reply

    def parts() -> Iterator[str]:
        room = replies.TEXT_LIMIT - 64 * KB
        # Room is reserved for one line per file, to report an error.
        spare = max(most - sum(len(path) + _ERROR_LINE_LENGTH for path in paths), most // 2)
        for number, path in enumerate(paths):
            try:
                text = _read_lines(
                    session.scope(), path, most=most and max(spare, _CUT_NOTE_LENGTH)
                )
                part = f"{path}:\n{text}\n"
                if replies.wire_size(part) > room or (most and len(text) > spare):
                    raise Refusal("It does not fit in this reply. Read it by itself.")
                spare -= len(text)
            except EXPECTED as error:
                part = f"{path}: Error - {explain(error)}"
            room -= replies.wire_size(part) + 8
            yield f"---\n{part}" if number else part

    return replies.join_lines_that_fit(parts(), "Read fewer files at once.", most=most)


_NARROW_LISTING = "Use search_files with a pattern to see the rest."


@tool("read")
def list_directory(
    session: Session,
    path: Path,
    depth: Annotated[int, unlisted(ge=0)] = 1,
    offset: Count = 0,
    limit: Count = 0,
) -> str:
    """List a directory, with [DIR] or [FILE] before each name."""
    scope = session.scope().with_aliases_of(path)
    top = listing.folder(scope, path)
    entries = (
        search.walk(scope, top, (), depth) if depth > 1 else listing.entries(scope, top).items()
    )
    lines = paged((f"{_label(kind)} {name}" for name, kind in entries), offset, limit)
    return replies.join_lines_that_fit(lines, _NARROW_LISTING, most=session.settings.max_reply)


@tool("read")
def list_directory_with_sizes(
    session: Session,
    path: Path,
    sort_by: Annotated[Literal["name", "size"], about("Order of the entries")] = "name",
    offset: Count = 0,
    limit: Count = 0,
) -> str:
    """List a directory with the size of each file, and totals."""
    scope = session.scope().with_aliases_of(path)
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
    most = session.settings.max_reply and session.settings.max_reply - len(totals) - 1
    shown = replies.join_lines_that_fit(paged(lines, offset, limit), _NARROW_LISTING, most=most)
    return f"{shown}\n{totals}" if names else totals


def _label(kind: str) -> str:
    return "[DIR]" if kind == "folder" else "[FILE]"


@tool("read")
def get_file_info(session: Session, path: Path) -> str:
    """The size, times, type and permissions of a file or directory."""
    real, status = file_contents.resolve_existing(session.scope(), path)
    info = {
        "size": status.st_size,
        "created": _date(file_status.birth_time(real, status)),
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
