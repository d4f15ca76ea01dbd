"""Records as JSON. The names here, field names and defaults are all part of the store's format."""

import json
from collections.abc import Callable, Iterable
from dataclasses import MISSING, fields
from functools import cache
from typing import Any, get_args

from proxy.change import (
    checkpoints,
    comments,
    intents,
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

Load = Callable[[str, type], Any]  # a stored text, and what it has to hold

_TAG = ""  # the one key that no file and no attribute can be named
# A class may be renamed or moved. Its name here never changes.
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
    "Replacement": intents.Replacement,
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
    "Entry": records.ChangeSummary,
    "Change": records.Change,
    "Agent": records.Agent,
    "Task": tasks.Task,
    "Comment": comments.Comment,
    "Viewed": viewed.Viewed,
    "Checkpoint": checkpoints.Checkpoint,
}
_NAMES = {kind: name for name, kind in CLASSES.items()}


class Unknown(Exception):
    """A record is well formed, but holds something that this release has no name for."""


def dumps(value: object) -> str:
    return json.dumps(value, default=_tagged, separators=(",", ":"))


def loader(
    blob_path: Callable[[str], str],
    damaged: Callable[[str], Exception],
    newer: Callable[[str], Exception] = Unknown,
) -> Load:
    def revive(found: dict[str, Any]) -> object:
        if _TAG not in found:
            return found
        if not (kind := CLASSES.get(name := found.pop(_TAG))):
            raise Unknown(name)
        check_fields(found, kind)
        values = {k: tuple(v) if isinstance(v, list) else v for k, v in found.items()}
        if kind is nodes.File:
            values["source"] = blob_path(found["digest"])
        elif kind in (records.ChangeSummary, records.Change, intents.Transform):
            values |= _typed(values)
        elif kind is checkpoints.Checkpoint and "occasion" in values:
            values["occasion"] = _member(checkpoints.CheckpointReason, found["occasion"])
        for digits in _in_hex(record := kind(**values)):
            bytes.fromhex(digits)  # so that damage shows here, and not where they are used
        return record

    decode = json.JSONDecoder(object_hook=revive).decode

    def load(text: str, kind: type) -> Any:
        try:
            if not isinstance(value := decode(text), kind):
                raise TypeError(f"it is no {kind.__name__}")
        except Unknown as unknown:
            raise newer(str(unknown)) from None
        except (ValueError, KeyError, TypeError) as error:
            raise damaged(f"a record does not parse: {error}") from None
        return value

    return load


def check_fields(values: dict[str, Any], kind: type) -> None:
    if not values.keys() <= defaults(kind).keys():
        raise Unknown(min(values.keys() - defaults(kind).keys()))


def values_of(record: object, kind: type) -> dict[str, Any]:
    """The fields of `kind` that do not have their default."""
    found = ((name, getattr(record, name), default) for name, default in defaults(kind).items())
    return {name: value for name, value, default in found if value != default}


def _tagged(record: object) -> dict[str, Any]:
    values = values_of(record, type(record))
    # A mark and a decider are stored as lists, without a tag.
    if isinstance(record, records.ChangeSummary) and record.warnings:
        values["warnings"] = [(m.concern, *m.details) for m in record.warnings]
    if isinstance(record, records.ChangeSummary) and (by := record.decided_by):
        values["decided_by"] = by.authority, by.name, *by.rules
    return {_TAG: _NAMES[type(record)], **values}


def _typed(values: dict[str, Any]) -> dict[str, Any]:
    typed: dict[str, Any] = {}
    if values.get("state", "pending") not in get_args(records.State):
        raise Unknown(values["state"])
    if "kind" in values:
        typed["kind"] = _member(Kind, values["kind"])
    if marks := values.get("warnings"):
        typed["warnings"] = tuple(
            Mark(_member(Concern, name), tuple(rest)) for name, *rest in marks
        )
    if by := values.get("decided_by"):
        typed["decided_by"] = Decider(by[1], _member(Authority, by[0]), by[2:])
    return typed


def _in_hex(record: object) -> Iterable[str]:
    match record:
        case nodes.File() if record.hashed:
            return (record.digest,)
        case nodes.Meta():
            return record.xattrs.values()
        case checkpoints.Checkpoint():
            return record.tree, record.extras, record.rules
    return ()


def _member(enumeration: Callable[[str], Any], name: str) -> Any:
    try:
        return enumeration(name)
    except ValueError:
        raise Unknown(name) from None


@cache
def defaults(kind: type) -> dict[str, object]:
    return {
        field.name: field.default if field.default_factory is MISSING else field.default_factory()
        for field in fields(kind)
        if (kind, field.name) != (nodes.File, "source")
    }
