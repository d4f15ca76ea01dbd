"""Encode stored records as JSON, and decode them.

The class names in `CLASSES`, and those classes' field names and defaults, are all part of the
store's format.
"""

import json
from collections.abc import Callable, Iterable
from dataclasses import MISSING, fields
from functools import cache
from typing import Any, get_args

from proxy.change import (
    access,
    checkpoints,
    comments,
    hosts,
    intents,
    landings,
    nodes,
    plans,
    questions,
    records,
    tasks,
    viewed,
)
from proxy.change.deciders import Authority, Decider
from proxy.change.kinds import Kind
from proxy.change.marks.concerns import Concern, Mark
from proxy.change.text.replacement import Replacement

# A loader takes a stored text and the type that the text must hold.
Load = Callable[[str, type], Any]

_TAG = ""  # This key holds the class name. No file or attribute can have an empty name.
# A class may be renamed or moved, but its key in this table must never change.
CLASSES: dict[str, type] = {
    "Meta": nodes.Meta,
    "File": nodes.File,
    "Link": nodes.Link,
    "Special": nodes.Special,
    "Folder": nodes.Folder,
    "Put": plans.Put,
    "Rename": plans.Rename,
    "Plan": plans.Plan,
    "Write": intents.Write,
    "Replacement": Replacement,
    "Edit": intents.Edit,
    "Append": intents.Append,
    "Delete": intents.Delete,
    "Move": intents.Move,
    "Copy": intents.Copy,
    "Mkdir": intents.Mkdir,
    "Transition": intents.Transition,
    "Transform": intents.Transform,
    "AddRoots": questions.AddRoots,
    "Reveal": questions.Reveal,
    "Call": questions.WrappedCall,
    "Connect": questions.Connect,
    "HostAnswer": hosts.HostAnswer,
    "Entry": records.ChangeSummary,
    "Change": records.Change,
    "Agent": records.Agent,
    "Task": tasks.Task,
    "LastRun": tasks.LastRun,
    "SubmoduleMove": landings.SubmoduleMove,
    "Landing": landings.Landing,
    "BranchMove": landings.BranchMove,
    "Access": access.Access,
    "Comment": comments.Comment,
    "Viewed": viewed.Viewed,
    "Checkpoint": checkpoints.Checkpoint,
}
_NAMES = {kind: name for name, kind in CLASSES.items()}


class Unknown(Exception):
    """A record is well formed, but holds a class, field or value unknown to this release."""


def dumps(value: object) -> str:
    return json.dumps(value, default=_encode_record, separators=(",", ":"))


def loader(
    blob_path: Callable[[str], str],
    damaged: Callable[[str], Exception],
    newer: Callable[[str], Exception] = Unknown,
) -> Load:
    """Return a function that decodes records. `damaged` and `newer` build the errors it raises."""

    def decode_object(found: dict[str, Any]) -> object:
        if _TAG not in found:
            return found
        if not (kind := CLASSES.get(name := found.pop(_TAG))):
            raise Unknown(name)
        check_fields(found, kind)
        values = {k: tuple(v) if isinstance(v, list) else v for k, v in found.items()}
        if kind is nodes.File:
            values["source"] = blob_path(found["digest"])
        elif kind in (records.ChangeSummary, records.Change, intents.Transform):
            values |= _typed_fields(values)
        elif kind is checkpoints.Checkpoint and "occasion" in values:
            values["occasion"] = _enum_member(checkpoints.CheckpointReason, found["occasion"])
        for digits in _hex_fields(record := kind(**values)):
            bytes.fromhex(digits)  # Raise for damaged digits now, and not later when they are used.
        return record

    decode = json.JSONDecoder(object_hook=decode_object).decode

    def load(text: str, kind: type) -> Any:
        try:
            if not isinstance(value := decode(text), kind):
                raise TypeError(f"it is not of type {kind.__name__}")
        except Unknown as unknown:
            raise newer(str(unknown)) from None
        except (ValueError, KeyError, TypeError) as error:
            raise damaged(f"a record does not parse: {error}") from None
        return value

    return load


def check_fields(values: dict[str, Any], kind: type) -> None:
    """Raise `Unknown` if `values` has a key that is not a stored field of `kind`."""
    if not values.keys() <= defaults(kind).keys():
        raise Unknown(min(values.keys() - defaults(kind).keys()))


def values_of(record: object, kind: type) -> dict[str, Any]:
    """Return the record's values for those fields of `kind` that differ from their defaults."""
    found = ((name, getattr(record, name), default) for name, default in defaults(kind).items())
    return {name: value for name, value, default in found if value != default}


def _encode_record(record: object) -> dict[str, Any]:
    values = values_of(record, type(record))
    # A mark and a decider are stored as lists, without a tag.
    if isinstance(record, records.ChangeSummary) and record.warnings:
        values["warnings"] = [(m.concern, *m.details) for m in record.warnings]
    if isinstance(record, records.ChangeSummary) and (by := record.decided_by):
        values["decided_by"] = by.authority, by.name, *by.rules
    return {_TAG: _NAMES[type(record)], **values}


def _typed_fields(values: dict[str, Any]) -> dict[str, Any]:
    """Convert the fields that are stored as plain strings or lists back to their types."""
    typed: dict[str, Any] = {}
    if values.get("state", "pending") not in get_args(records.State):
        raise Unknown(values["state"])
    if "kind" in values:
        typed["kind"] = _enum_member(Kind, values["kind"])
    if marks := values.get("warnings"):
        typed["warnings"] = tuple(
            Mark(_enum_member(Concern, name), tuple(rest)) for name, *rest in marks
        )
    if by := values.get("decided_by"):
        typed["decided_by"] = Decider(by[1], _enum_member(Authority, by[0]), by[2:])
    return typed


def _hex_fields(record: object) -> Iterable[str]:
    match record:
        case nodes.File() if record.hashed:
            return (record.digest,)
        case nodes.Meta():
            return record.xattrs.values()
        case checkpoints.Checkpoint():
            return record.tree, record.extras, record.rules
    return ()


def _enum_member(enumeration: Callable[[str], Any], name: str) -> Any:
    try:
        return enumeration(name)
    except ValueError:
        raise Unknown(name) from None


@cache
def defaults(kind: type) -> dict[str, object]:
    """Return the default of each stored field of `kind`."""
    return {
        field.name: field.default if field.default_factory is MISSING else field.default_factory()
        for field in fields(kind)
        if (kind, field.name) != (nodes.File, "source")
    }
