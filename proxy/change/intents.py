"""What a tool call asks for, whatever its dialect.

Paths are as the agent gave them, made absolute. Their links are resolved each time the intent is
planned, so that a folder that has become a link is noticed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from proxy.change.kinds import Kind
from proxy.change.nodes import File, Node, files_in
from proxy.change.questions import Question


@dataclass(frozen=True)
class Write:
    path: str
    content: File
    create_parents: bool = True
    must_exist: bool = False
    # Text, in UTF-8 here, that is to be saved in this encoding, or with "" as the file is. It is
    # queued as the bytes that it amounts to at that moment.
    encoding: str | None = None


@dataclass(frozen=True)
class Replacement:
    old: str
    new: str
    everywhere: bool = False


@dataclass(frozen=True)
class Edit:
    path: str
    replacements: tuple[Replacement, ...]
    encoding: str = "utf-8"


@dataclass(frozen=True)
class Append:
    path: str
    content: File  # in UTF-8


@dataclass(frozen=True)
class Delete:
    path: str
    recursive: bool = False


@dataclass(frozen=True)
class Move:
    source: str
    target: str
    overwrite: bool = False


@dataclass(frozen=True)
class Copy:
    source: str
    target: str
    overwrite: bool = False


@dataclass(frozen=True)
class Mkdir:
    path: str
    create_parents: bool = True


@dataclass(frozen=True, slots=True)
class Transition:
    """This path was A and is now B. None is nothing, and a folder comes with all that it holds."""

    path: str
    was: Node | None
    now: Node | None
    source: str = ""  # where A stood, if it was moved to this path, which was free


@dataclass(frozen=True)
class Transform:
    """Transitions as one change. Each A is the base of a three-way merge with what is there now,
    so only what differs between A and B is touched."""

    transitions: tuple[Transition, ...]
    kind: Kind = Kind.UPDATE


@dataclass(frozen=True)
class Patch:
    """A patch's text. It is queued as the `Transform` that it amounts to at that moment."""

    text: str
    folder: str = "."  # where its paths start
    working_folder: str = ""  # where its writer may have run diff, if `folder` is only a default


Intent = Write | Edit | Append | Delete | Move | Copy | Mkdir | Transform | Patch | Question

PATH_FIELDS = ("path", "source", "target")


_KINDS = {
    Write: Kind.WRITE,
    Edit: Kind.EDIT,
    Append: Kind.APPEND,
    Delete: Kind.DELETE,
    Move: Kind.MOVE,
    Copy: Kind.COPY,
    Mkdir: Kind.MKDIR,
    Patch: Kind.PATCH,
}


def kind_of(intent: Intent) -> Kind:
    return intent.kind if isinstance(intent, Transform | Question) else _KINDS[type(intent)]


def can_lead_to_writes(intent: Intent) -> bool:
    return not isinstance(intent, Question) or intent.can_lead_to_writes


def given_files(intent: Intent) -> Iterator[File]:
    """The content that an intent carries."""
    if isinstance(intent, Transform):
        for transition in intent.transitions:
            yield from files_in(transition.was)
            yield from files_in(transition.now)
    yield from (value for value in vars(intent).values() if isinstance(value, File))


def with_paths(intent: Intent, spelled: Callable[[str], str]) -> Intent:
    """The same intent, with each path that it names spelled another way."""
    if isinstance(intent, Transform):
        transitions = tuple(
            replace(each, path=spelled(each.path), source=each.source and spelled(each.source))
            for each in intent.transitions
        )
        return replace(intent, transitions=transitions)
    paths: dict[str, Any] = {name: spelled(path) for name, path in named_paths(intent).items()}
    return replace(intent, **paths)


def named_paths(intent: Intent) -> dict[str, str]:
    return {name: getattr(intent, name) for name in PATH_FIELDS if hasattr(intent, name)}
