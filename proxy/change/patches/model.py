"""Define the data classes of a parsed patch (files, hunks and lines), for every patch format."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

LINK_MODE, EXECUTABLE_MODE = "120000", "100755"
MIXED = "mixes a unified diff with the `*** Begin Patch` form. Use one of them throughout"


class PatchLine(NamedTuple):
    sign: str  # The sign is " ", "-" or "+".
    text: bytes  # The text includes the line ending, if there is one.


class LineCounts(NamedTuple):
    """A number of lines for each side of a hunk."""

    old: int = 0
    new: int = 0


@dataclass(frozen=True)
class PatchHunk:
    lines: tuple[PatchLine, ...]
    start: int | None = None  # This is the line that the header names, counted from 0.
    anchors: tuple[bytes, ...] = ()  # These lines, such as `def total():`, precede the hunk.
    at_end: bool = False
    # These are the header's counts minus the actual counts.
    missing: LineCounts = field(default_factory=LineCounts)

    @property
    def old(self) -> list[bytes]:
        return [line.text for line in self.lines if line.sign != "+"]

    @property
    def new(self) -> list[bytes]:
        return [line.text for line in self.lines if line.sign != "-"]

    @property
    def is_short(self) -> bool:
        """Return True if the hunk has fewer lines than its header says."""
        return max(self.missing) > 0


class BinaryPatch(NamedTuple):
    """New content in git's binary format."""

    is_delta: bool
    size: int
    lines: tuple[str, ...]


class IndexLine(NamedTuple):
    """The ids on git's `index` line. An id is empty where there is no file or no such line."""

    old: str = ""
    new: str = ""


class ComparisonKind(Enum):
    """What a patch's writer compared, as far as a file's header shows."""

    FILES = auto()  # The writer ran `diff -u X Y`.
    FOLDERS = auto()  # The writer ran `diff -r X Y`, or used the customary folders `a` and `b`.
    GIT_FILES = auto()  # The writer ran `git diff --no-index X Y`.
    GIT_PREFIXES = auto()  # The writer ran `git diff` with custom prefixes.


class NamePair(NamedTuple):
    """Two different names that a header gives to the versions of one file."""

    old: str
    new: str
    comparison: ComparisonKind


@dataclass(frozen=True)
class FilePatch:
    """One file's part of a patch. If the two names differ, the file is renamed or copied."""

    old: str | None  # The old name is None if the file is created.
    new: str | None  # The new name is None if the file is deleted.
    hunks: tuple[PatchHunk, ...] = ()
    binary: BinaryPatch | None = None
    old_mode: str | None = None  # The modes are in git's notation, such as "100644".
    new_mode: str | None = None
    is_copy: bool = False
    is_folder: bool = False  # Only Writegate's own patches name an empty folder.
    has_git_header: bool = False
    index: IndexLine = field(default_factory=IndexLine)
    # If this is set, `targets.resolve` has yet to find the file's real name.
    pair: NamePair | None = None
    doubt: str = ""  # This says why this part of the patch may be truncated.

    @property
    def name(self) -> str:
        return self.new or self.old or ""

    @property
    def may_be_new(self) -> bool:
        """Return True if the patch may be creating the file.

        A hand-written unified diff may name a new file on both sides, in place of /dev/null.
        """
        only_adds = bool(self.hunks) and not any(hunk.old for hunk in self.hunks)
        return not self.old or (only_adds and not self.index.old)


@dataclass(frozen=True)
class ParsedPatch:
    """A patch's commits, in order.

    A rename or a copy starts from the files as they were before its commit.
    """

    commits: tuple[tuple[FilePatch, ...], ...]
    # Codex's format may add a file over an existing one, and leaves emptied folders in place.
    is_envelope: bool = False
    doubt: str = ""  # This says why whole files may be missing from the patch.


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
