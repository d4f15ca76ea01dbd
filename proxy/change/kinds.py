"""List the kinds of change, such as write, delete or undo, as they are stored and shown."""

from enum import StrEnum


class Kind(StrEnum):
    """What a change is, in a word. The values are stored, and printed in JSON."""

    WRITE = "write"
    EDIT = "edit"
    APPEND = "append"
    DELETE = "delete"
    MOVE = "move"
    COPY = "copy"
    MKDIR = "mkdir"
    UPDATE = "update"  # A command in a run changed the path.
    PATCH = "patch"
    RESTORE = "restore"
    OUTSIDE = "outside"  # The change bypassed the gate, and was found afterwards.
    ADD_ROOT = "add-root"
    READ = "read"
    CALL = "call"
    CONNECT = "connect"
    SET = "set"
    UNDO = "undo"


TEXT_KINDS = (Kind.WRITE, Kind.EDIT, Kind.APPEND)
# These kinds may have any steps, at any number of paths, and are shown file by file.
MIXED_KINDS = (Kind.SET, Kind.UNDO, Kind.UPDATE, Kind.PATCH, Kind.RESTORE, Kind.OUTSIDE)
