"""What a patch says, whatever its format."""

from dataclasses import dataclass
from typing import NamedTuple

LINK_MODE, EXECUTABLE_MODE = "120000", "100755"
MIXED = "mixes a unified diff with the `*** Begin Patch` form. Use one of them throughout"


class Line(NamedTuple):
    sign: str  # " ", "-" or "+"
    text: bytes  # with its ending, if it has one


@dataclass(frozen=True)
class Hunk:
    lines: tuple[Line, ...]
    start: int | None = None  # where its header puts it, counted from 0
    anchors: tuple[bytes, ...] = ()  # lines that come before it, such as `def total():`
    at_end: bool = False

    @property
    def old(self) -> list[bytes]:
        return [line.text for line in self.lines if line.sign != "+"]


class Binary(NamedTuple):
    """New content in git's binary format."""

    is_delta: bool
    size: int
    lines: tuple[str, ...]
    base: str  # git's id of the old content


@dataclass(frozen=True)
class FilePatch:
    """One file's part of a patch. With two names, it is a rename or a copy."""

    old: str | None  # None: it is created
    new: str | None  # None: it is deleted
    hunks: tuple[Hunk, ...] = ()
    binary: Binary | None = None
    old_mode: str | None = None  # as git spells them
    new_mode: str | None = None
    is_copy: bool = False
    is_folder: bool = False  # an empty one, which only our own patches name
    other_names: tuple[str, ...] = ()  # `diff -u` names two files, and either may be the one

    @property
    def name(self) -> str:
        return self.new or self.old or ""


@dataclass(frozen=True)
class Patch:
    """Commits in order. Within one, a rename or a copy starts from the files before it."""

    commits: tuple[tuple[FilePatch, ...], ...]
    is_envelope: bool = False  # Codex's form, which may add over a file, and leaves empty folders


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
