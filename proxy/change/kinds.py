"""The kinds of change."""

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
    UPDATE = "update"  # what a command made of a path
    PATCH = "patch"
    RESTORE = "restore"
    OUTSIDE = "outside"  # it went around the gate, and was only found afterwards
    ADD_ROOT = "add-root"
    READ = "read"
    CALL = "call"
    SET = "set"
    UNDO = "undo"


TEXT_KINDS = (Kind.WRITE, Kind.EDIT, Kind.APPEND)
# These may hold steps of every sort, at any number of paths, and are shown file by file.
MIXED_KINDS = (Kind.SET, Kind.UNDO, Kind.UPDATE, Kind.PATCH, Kind.RESTORE, Kind.OUTSIDE)
