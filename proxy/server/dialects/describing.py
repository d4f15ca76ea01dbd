"""Describe files as JSON objects, for the dialects that reply in JSON."""

import os
from datetime import UTC, datetime, timedelta

from proxy.disk.files import Kind
from proxy.disk.scope import Scope
from proxy.server.arguments import Json

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def type_name(kind: Kind) -> str:
    return {"file": "file", "folder": "directory"}.get(kind, "other")


def timestamp(seconds: float) -> str:
    """Format a time as JavaScript's `toISOString` does."""
    moment = _EPOCH + timedelta(milliseconds=round(seconds * 1000))
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def entry(scope: Scope, path: str, kind: Kind) -> Json:
    described: Json = {"name": os.path.basename(path), "type": type_name(kind)}
    if kind == "file" and (status := scope.files.stat(path)):
        described |= {"sizeBytes": status.st_size, "modifiedAt": timestamp(status.st_mtime)}
    return described
