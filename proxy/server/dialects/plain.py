"""Offer the plain JSON-RPC methods of FileSystemMcpServer (.NET), which need no MCP handshake."""

import os
from typing import Annotated

from proxy.change import intents, questions
from proxy.change.records import Change
from proxy.disk.read import file_contents, listing
from proxy.gate.session import Session
from proxy.server.arguments import Json
from proxy.server.dialects import describing
from proxy.server.dialects.common import Content, Path, SavedAs, text_write
from proxy.server.replies import sendable
from proxy.server.tools import Dialect, Proposal, Success, about
from proxy.util.errors import Refusal

PLAIN = Dialect(data=True)
method = PLAIN.tool


@method("read", name="files/read")
def read(session: Session, path: Path) -> Json:
    """Read a text file, up to the file size limit. Returns `{path, content}`."""
    scope = session.scope()
    real, status = file_contents.regular_file(scope, path)
    scope.check_size(status.st_size, real)
    found = file_contents.read_text(scope, path, scope.settings.max_file_size)
    reply = {"path": sendable(found.path), "content": found.text}
    return reply | {"note": found.note} if found.note else reply


@method("read", name="files/list")
def list_(
    session: Session,
    path: Path,
    recursive: Annotated[bool, about("All that is under it, at any depth")] = False,
) -> Json:
    """List a directory. Returns `{path, entries: [{path, name, type, sizeBytes?, modifiedAt?}]}`,
    where `type` is file, directory or other."""
    scope = session.scope().with_aliases_of(path)
    top = listing.folder(scope, path)
    entries = []
    for inner, kind in (
        listing.walk(scope, top) if recursive else listing.entries(scope, top).items()
    ):
        full = os.path.join(top, *inner.split("/"))
        entry = describing.entry(scope, full, kind)
        entries.append({"path": sendable(full)} | entry | {"name": sendable(entry["name"])})
    return {"path": sendable(top), "entries": entries}


@method("write", name="files/write")
def write(_: Session, path: Path, content: Content, encoding: SavedAs = "") -> Proposal:
    """Create a file and its missing parents, or replace its content. Returns `{ok, path}`."""
    return Proposal(text_write(path, content, encoding), _reply_with_paths("path"))


@method("delete", name="files/delete")
def delete(_: Session, path: Path) -> Proposal:
    """Delete a file, or a directory with all that it holds. Returns `{ok, path}`."""
    return Proposal(intents.Delete(path, recursive=True), _reply_with_paths("path"))


@method("move", name="files/renameOrMove")
def move(_: Session, source_path: Path, target_path: Path) -> Proposal:
    """Move or rename, never over something. Returns `{ok, sourcePath, targetPath}`."""
    return Proposal(
        intents.Move(source_path, target_path), _reply_with_paths("sourcePath", "targetPath")
    )


@method("add-root", name="filesystem/configureDirectories")
def configure_directories(
    session: Session, directories: Annotated[str, about("Paths, with commas between them")]
) -> Proposal:
    """Add to the allowed directories. Returns `{ok, directories}`, which lists them all."""
    if not (paths := tuple(filter(None, map(str.strip, directories.split(","))))):
        raise Refusal("`directories` names no directory.")

    def allowed(_: Change) -> Json:
        return {"ok": True, "directories": list(map(sendable, session.scope().roots))}

    return Proposal(questions.AddRoots(paths), allowed)


def _reply_with_paths(*keys: str) -> Success:
    return lambda change: {"ok": True} | dict(zip(keys, map(sendable, change.paths), strict=True))
