"""What a patch says, whatever its format."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

LINK_MODE, EXECUTABLE_MODE = "120000", "100755"
MIXED = "mixes a unified diff with the `*** Begin Patch` form. Use one of them throughout"


class PatchLine(NamedTuple):
    sign: str  # " ", "-" or "+"
    text: bytes  # with its ending, if it has one


class LineCounts(NamedTuple):
    """A number of lines for each side of a hunk."""

    old: int = 0
    new: int = 0


@dataclass(frozen=True)
class PatchHunk:
    lines: tuple[PatchLine, ...]
    start: int | None = None  # the line that its header names, counted from 0
    anchors: tuple[bytes, ...] = ()  # lines that come before the hunk, such as `def total():`
    at_end: bool = False
    missing: LineCounts = field(
        default_factory=LineCounts
    )  # the header's counts, less the true ones

    @property
    def old(self) -> list[bytes]:
        return [line.text for line in self.lines if line.sign != "+"]

    @property
    def new(self) -> list[bytes]:
        return [line.text for line in self.lines if line.sign != "-"]

    @property
    def is_short(self) -> bool:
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

    FILES = auto()  # `diff -u X Y`
    FOLDERS = auto()  # `diff -r X Y`, or the customary folders `a` and `b`
    GIT_FILES = auto()  # `git diff --no-index X Y`
    GIT_PREFIXES = auto()  # `git diff`, with prefixes of the writer's own choice


class NamePair(NamedTuple):
    """Two different names that a header gives to the versions of one file."""

    old: str
    new: str
    comparison: ComparisonKind


@dataclass(frozen=True)
class FilePatch:
    """One file's part of a patch. With two names, it is a rename or a copy."""

    old: str | None  # None if the file is created
    new: str | None  # None if the file is deleted
    hunks: tuple[PatchHunk, ...] = ()
    binary: BinaryPatch | None = None
    old_mode: str | None = None  # as git spells a mode
    new_mode: str | None = None
    is_copy: bool = False
    is_folder: bool = False  # an empty folder, which only Writegate's own patches name
    has_git_header: bool = False
    index: IndexLine = field(default_factory=IndexLine)
    pair: NamePair | None = None  # if set, `targets.resolve` has yet to find the file's real name
    doubt: str = ""  # why this part may have been cut short

    @property
    def name(self) -> str:
        return self.new or self.old or ""

    @property
    def may_be_new(self) -> bool:
        """A typed unified diff may name a new file on both sides, in place of /dev/null."""
        only_adds = bool(self.hunks) and not any(hunk.old for hunk in self.hunks)
        return not self.old or (only_adds and not self.index.old)


@dataclass(frozen=True)
class ParsedPatch:
    """Commits in order. Within a commit, a rename or a copy starts from the files before it."""

    commits: tuple[tuple[FilePatch, ...], ...]
    is_envelope: bool = False  # Codex's form, which may add over a file, and leaves empty folders
    doubt: str = ""  # why whole files may be missing from the patch


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
