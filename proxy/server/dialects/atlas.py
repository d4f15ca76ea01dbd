"""Offer the same tools as `atlas-mcp-files`, each of which replies with one JSON object."""

import os
from collections.abc import Callable
from itertools import accumulate, takewhile
from typing import Annotated

from proxy.change import intents
from proxy.change.records import Change
from proxy.disk.files import kind_of
from proxy.disk.read import file_contents, listing
from proxy.gate.session import Session
from proxy.server import replies
from proxy.server.arguments import Json
from proxy.server.dialects import describing
from proxy.server.dialects.common import (
    Content,
    Count,
    Path,
    SavedAs,
    add_common_tools,
    content_of,
    cut_note,
    line_range,
    text_write,
)
from proxy.server.tools import Dialect, Proposal, about, as_text
from proxy.system import file_status
from proxy.util.errors import Refusal
from proxy.util.units import KB

ATLAS = Dialect(data=True, error_prefix="Error: ")
tool = ATLAS.tool

Overwrite = Annotated[bool, about("Replace what stands at `to`")]
_ROOM = replies.WIRE_LIMIT - 64 * KB
_INDENTATION = 24  # A listing adds this many bytes to each entry.


@tool("read")
def list_roots(session: Session) -> Json:
    """The directories that you may work in, and whether you may only read: `{roots, readOnly}`."""
    return {"roots": list(session.scope().roots), "readOnly": session.settings.read_only}


@tool("read")
def list_directory(
    session: Session,
    path: Path,
    include_hidden: Annotated[bool, about("Also names that start with a dot")] = False,
) -> Json:
    """List a directory, folders first. Returns `{path, count, entries: [{name, type,
    sizeBytes?, modifiedAt?}]}`."""
    scope = session.scope().with_aliases_of(path)
    folder = listing.folder(scope, path)
    kinds = listing.entries(scope, folder)
    names = [name for name in kinds if include_hidden or not name.startswith(".")]
    names.sort(key=lambda name: (kinds[name] != "folder", listing.alphabetical(name)))
    entries = [describing.entry(scope, os.path.join(folder, name), kinds[name]) for name in names]
    sizes = accumulate(replies.wire_size(as_text(entry)) + _INDENTATION for entry in entries)
    count = len(list(takewhile(lambda size: size < _ROOM, sizes)))

    def reply(count: int) -> Json:
        found = {"path": folder, "count": count, "entries": entries[:count]}
        note = f"Cut after {count:,} of {len(entries):,} entries: no more fit in a reply."
        return found | {"note": note} if count < len(entries) else found

    return _fit_reply(session, reply, count)


def _fit_reply(session: Session, reply: Callable[[int], Json], count: int) -> Json:
    """Return the reply with as many of `count` items as fit in --max-reply."""
    most = session.settings.max_reply
    if 0 < most < len(as_text(reply(count))):
        count = replies.fitting_count(count - 1, lambda fewer: as_text(reply(fewer)), most)
    return reply(count)


@tool("read")
def read_text_file(
    session: Session,
    path: Path,
    start_line: Annotated[int, about("First line to return, from 1", ge=1)] = 1,
    end_line: Annotated[int | None, about("Last line to return, inclusive", ge=1)] = None,
    offset: Count = 0,
    limit: Count = 0,
) -> Json:
    """Read a text file, or a range of its lines, which works on a file of any size. Lines are
    joined by LF, whatever their endings. Returns `{path, sizeBytes, totalLines, range,
    content}`."""
    # Read twice the limit, because each CRLF becomes one LF.
    scope, enough = session.scope(), 2 * session.settings.max_reply
    start, end = line_range(start_line if start_line > 1 else None, end_line, offset, limit)
    first = start or 1
    found = file_contents.read_text(scope, path, _ROOM, first, end, enough=enough)
    total = file_contents.count_newlines(scope, path)[0] + 1
    size = file_contents.resolve_existing(scope, path)[1].st_size
    text = found.text.replace("\r\n", "\n")

    def reply(room: int) -> Json:
        content, last, note = text, min(end or total, total), found.note
        if room < len(text):
            content = replies.whole_lines(text, room)
            last = first + max(content.count("\n") - 1, 0)
            note = f"{cut_note(content, first)} {note}".rstrip()
        return {
            "path": found.path,
            "sizeBytes": size,
            "totalLines": total,
            "range": {"startLine": first, "endLine": last},
            "content": content.removesuffix("\n") if last < total else content,
        } | ({"note": note} if note else {})

    if not replies.fits(
        as_text(shown := _fit_reply(session, reply, len(text))), replies.WIRE_LIMIT
    ):
        raise file_contents.TooLong(
            found.path, first, file_contents.prefix_that_fits(text, _ROOM // 2)
        )
    return shown


@tool("read")
def stat_path(session: Session, path: Path) -> Json:
    """Describe a file or directory: `{path, type, sizeBytes, createdAt, modifiedAt, accessedAt,
    mode}`."""
    real, status = file_contents.resolve_existing(session.scope(), path)
    return {
        "path": real,
        "type": describing.type_name(kind_of(status)),
        "sizeBytes": status.st_size,
        "createdAt": describing.timestamp(file_status.birth_time(real, status)),
        "modifiedAt": describing.timestamp(status.st_mtime),
        "accessedAt": describing.timestamp(status.st_atime),
        "mode": status.st_mode,
    }


@tool("write")
def write_text_file(
    session: Session,
    path: Path,
    content: Content,
    create_parents: Annotated[bool, about("Create missing parent directories")] = True,
    encoding: SavedAs = "",
) -> Proposal:
    """Create a file, or replace all of its content. Returns `{ok, path, bytesWritten}`."""
    intent = text_write(path, content, encoding, create_parents=create_parents)
    return Proposal(
        intent, lambda change: _path_reply(change) | {"bytesWritten": _size(session, change)}
    )


@tool("write")
def append_text_file(session: Session, path: Path, content: Content) -> Proposal:
    """Add text to the end of a file, which is created if it does not exist. Returns `{ok, path,
    sizeBytes}`."""
    intent = intents.Append(path, content_of(content))
    return Proposal(
        intent, lambda change: _path_reply(change) | {"sizeBytes": _size(session, change)}
    )


@tool("delete")
def delete_path(
    session: Session,
    path: Path,
    recursive: Annotated[bool, about("Needed for a directory")] = False,
) -> Proposal:
    """Delete a file, a link (not its target) or a directory. Returns `{ok, deleted}`."""
    scope = session.scope()
    if not recursive and scope.files.kind(real := scope.resolve(path, follow=False)) == "folder":
        raise Refusal(f"{real} is a directory. Pass recursive=true to delete it.")
    intent = intents.Delete(path, recursive)
    return Proposal(intent, lambda change: {"ok": True, "deleted": change.paths[0]})


@tool("move")
def move_path(_: Session, from_: Path, to: Path, overwrite: Overwrite = False) -> Proposal:
    """Move or rename a file, a link or a directory. Returns `{ok, from, to}`."""
    return Proposal(intents.Move(from_, to, overwrite), _from_to_reply)


@tool("write")
def copy_path(_: Session, from_: Path, to: Path, overwrite: Overwrite = False) -> Proposal:
    """Copy a file or a whole directory. `to` is the copy's own path. Returns `{ok, from, to}`."""
    return Proposal(intents.Copy(from_, to, overwrite), _from_to_reply)


@tool("create")
def create_directory(
    _: Session,
    path: Path,
    recursive: Annotated[bool, about("Create missing parent directories")] = True,
) -> Proposal:
    """Create a directory. Succeeds if it exists already. Returns `{ok, path}`."""
    return Proposal(intents.Mkdir(path, recursive), _path_reply)


add_common_tools(ATLAS)


def _path_reply(change: Change) -> Json:
    return {"ok": True, "path": change.paths[0]}


def _from_to_reply(change: Change) -> Json:
    return {"ok": True, "from": change.paths[0], "to": change.paths[1]}


def _size(session: Session, change: Change) -> int:
    if change.plan.rewrite:
        return change.plan.rewrite[1].size
    return file_contents.resolve_existing(session.scope(), change.paths[0])[1].st_size
