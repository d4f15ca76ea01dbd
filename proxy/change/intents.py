"""Define the intents: the file operations that an agent can ask for, such as write or move.

Paths are as the agent gave them, made absolute. Their links are resolved each time the intent is
planned, so that a folder that has become a link is noticed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from proxy.change.kinds import Kind
from proxy.change.nodes import File, Node, files_in
from proxy.change.questions import Question
from proxy.change.text.replacement import Replacement


@dataclass(frozen=True)
class Write:
    path: str
    content: File
    create_parents: bool = True
    must_exist: bool = False
    # If this is set, `content` is UTF-8 text that is to be saved in this encoding. An empty string
    # means the file's own encoding. The text is converted to bytes when the change is queued.
    encoding: str | None = None


@dataclass(frozen=True)
class Edit:
    path: str
    replacements: tuple[Replacement, ...]
    encoding: str = "utf-8"


@dataclass(frozen=True)
class Append:
    path: str
    content: File  # The content is in UTF-8.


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
    """The state of one path before (`was`) and after (`now`) a change.

    None means that nothing is at the path. A folder includes all its contents.
    """

    path: str
    was: Node | None
    now: Node | None
    source: str = ""  # If the node was moved to a free path, this is the node's old path.


@dataclass(frozen=True)
class Transform:
    """Several transitions that form one change.

    Each `was` is the base of a three-way merge with what is on disk, so only the differences
    between `was` and `now` are applied.
    """

    transitions: tuple[Transition, ...]
    kind: Kind = Kind.UPDATE


@dataclass(frozen=True)
class Patch:
    """A request to apply a patch. The text is converted to a `Transform` when it is queued."""

    text: str
    folder: str = "."  # The patch's paths are relative to this folder.
    # If `folder` is only a default, the patch's author may have run diff in this folder.
    working_folder: str = ""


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
    """Yield each file whose content an intent carries."""
    if isinstance(intent, Transform):
        for transition in intent.transitions:
            yield from files_in(transition.was)
            yield from files_in(transition.now)
    yield from (value for value in vars(intent).values() if isinstance(value, File))


def with_paths(intent: Intent, convert: Callable[[str], str]) -> Intent:
    """Return a copy of an intent in which `convert` has been applied to each path."""
    if isinstance(intent, Transform):
        transitions = tuple(
            replace(each, path=convert(each.path), source=each.source and convert(each.source))
            for each in intent.transitions
        )
        return replace(intent, transitions=transitions)
    paths: dict[str, Any] = {name: convert(path) for name, path in named_paths(intent).items()}
    return replace(intent, **paths)


def named_paths(intent: Intent) -> dict[str, str]:
    """Return the intent's `path`, `source` and `target`, those that it has, by field name."""
    return {name: getattr(intent, name) for name in PATH_FIELDS if hasattr(intent, name)}
