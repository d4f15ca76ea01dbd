"""The tools of `atlas-mcp-files`. Each reply is one JSON object."""

import os
from itertools import accumulate, takewhile
from typing import Annotated

from proxy import system
from proxy.change import intents
from proxy.change.records import Change
from proxy.disk import listing, reading
from proxy.disk.files import kind_of
from proxy.errors import Refusal
from proxy.gate.session import Session
from proxy.server import replies
from proxy.server.dialects import describing
from proxy.server.dialects.common import Content, Path, add_common_tools, content_of
from proxy.server.tools import Dialect, Json, Proposal, about, as_text
from proxy.units import KB

ATLAS = Dialect(data=True, error_prefix="Error: ")
tool = ATLAS.tool

Overwrite = Annotated[bool, about("Replace what stands at `to`")]
_ROOM = replies.WIRE_LIMIT - 64 * KB
_INDENTATION = 24  # that a listing adds to each entry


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
    scope = session.scope().through(path)
    folder = listing.folder(scope, path)
    kinds = listing.entries(scope, folder)
    names = [name for name in kinds if include_hidden or not name.startswith(".")]
    names.sort(key=lambda name: (kinds[name] != "folder", listing.alphabetical(name)))
    entries = [describing.entry(scope, os.path.join(folder, name), kinds[name]) for name in names]
    sizes = accumulate(replies.wire_size(as_text(entry)) + _INDENTATION for entry in entries)
    count = len(list(takewhile(lambda size: size < _ROOM, sizes)))
    reply = {"path": folder, "count": count, "entries": entries[:count]}
    if count < len(entries):
        reply["note"] = f"Cut after {count:,} of {len(entries):,} entries: no more fit in a reply."
    return reply


@tool("read")
def read_text_file(
    session: Session,
    path: Path,
    start_line: Annotated[int, about("First line to return, from 1", ge=1)] = 1,
    end_line: Annotated[int | None, about("Last line to return, inclusive", ge=1)] = None,
) -> Json:
    """Read a text file, or a range of its lines, which works on a file of any size. Lines are
    joined by LF, whatever their endings. Returns `{path, sizeBytes, totalLines, range,
    content}`."""
    scope = session.scope()
    found = reading.read_text(scope, path, _ROOM, start_line, end_line)
    total = reading.count_newlines(scope, path)[0] + 1
    last = min(end_line or total, total)
    content = found.text.replace("\r\n", "\n")
    reply = {
        "path": found.path,
        "sizeBytes": reading.existing(scope, path)[1].st_size,
        "totalLines": total,
        "range": {"startLine": start_line, "endLine": last},
        "content": content.removesuffix("\n") if last < total else content,
    }
    if not replies.fits(as_text(reply), replies.WIRE_LIMIT):
        raise reading.TooLong(found.path, start_line, reading.surely_fitting(content, _ROOM // 2))
    return reply | {"note": found.note} if found.note else reply


@tool("read")
def stat_path(session: Session, path: Path) -> Json:
    """Describe a file or directory: `{path, type, sizeBytes, createdAt, modifiedAt, accessedAt,
    mode}`."""
    real, status = reading.existing(session.scope(), path)
    return {
        "path": real,
        "type": describing.type_name(kind_of(status)),
        "sizeBytes": status.st_size,
        "createdAt": describing.timestamp(system.birth_time(real, status)),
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
) -> Proposal:
    """Create a file, or replace all of its content. Returns `{ok, path, bytesWritten}`."""
    intent = intents.Write(path, content_of(content), create_parents)
    return Proposal(intent, lambda change: _done(change) | {"bytesWritten": _size(session, change)})


@tool("write")
def append_text_file(session: Session, path: Path, content: Content) -> Proposal:
    """Add text to the end of a file, which is created if it does not exist. Returns `{ok, path,
    sizeBytes}`."""
    intent = intents.Append(path, content_of(content))
    return Proposal(intent, lambda change: _done(change) | {"sizeBytes": _size(session, change)})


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
    return Proposal(intents.Move(from_, to, overwrite), _transferred)


@tool("write")
def copy_path(_: Session, from_: Path, to: Path, overwrite: Overwrite = False) -> Proposal:
    """Copy a file or a whole directory. `to` is the copy's own path. Returns `{ok, from, to}`."""
    return Proposal(intents.Copy(from_, to, overwrite), _transferred)


@tool("create")
def create_directory(
    _: Session,
    path: Path,
    recursive: Annotated[bool, about("Create missing parent directories")] = True,
) -> Proposal:
    """Create a directory. Succeeds if it exists already. Returns `{ok, path}`."""
    return Proposal(intents.Mkdir(path, recursive), _done)


add_common_tools(ATLAS)


def _done(change: Change) -> Json:
    return {"ok": True, "path": change.paths[0]}


def _transferred(change: Change) -> Json:
    return {"ok": True, "from": change.paths[0], "to": change.paths[1]}


def _size(session: Session, change: Change) -> int:
    if change.plan.rewrite:
        return change.plan.rewrite[1].size
    return reading.existing(session.scope(), change.paths[0])[1].st_size
