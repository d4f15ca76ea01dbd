"""List the warnings (marks) that a change can carry, with the wording that the reviewer sees."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self


class Concern(StrEnum):
    """A kind of warning, with a stored name and a wording that completes "This change …"."""

    wording: str

    def __new__(cls, name: str, wording: str = "") -> Self:
        concern = str.__new__(cls, name)
        concern._value_, concern.wording = name, wording
        return concern

    GIT = "git", "touches a git hook or git's settings, which can run commands"
    GIT_DATA = "git-data", "touches git's own files, which hold your history"
    CI = "ci", "touches a CI file, which runs by itself"
    START_UP = "start-up", "touches a start-up file, which runs by itself"
    AGENT_CONFIG = (
        "agent-config",
        "touches an agent's configuration, which can open a way around the gate",
    )
    INSTRUCTIONS = "instructions", "touches instructions that agents will follow"
    EDITOR = "editor", "touches an editor's or a container's settings, which can run commands"
    SECRETS = "secrets", "touches a file that holds secrets"
    LOOK_ALIKE = "look-alike", "makes a look-alike name, with white space or a hidden character"
    INVISIBLE = "invisible", "adds invisible or bidirectional characters"
    SHRINKS = "shrinks", "removes most of the file: {:,} lines become {:,}"
    PLACEHOLDER = "placeholder", 'swaps code for a placeholder such as "rest unchanged"'
    MASKED = "masked", 'swaps a value for a mask such as "[REDACTED]"'
    NUMBERED = "numbered", "adds line numbers, as a read shows them"
    NOTICE = "notice", "adds a notice from a read, such as that it was truncated"
    UNDECODED = "undecoded", "adds U+FFFD, which a read shows for letters that it could not decode"
    BINARY = "binary", "writes text into a binary file"
    NO_DOCUMENT = "no-document", "makes a {} file that is plain text, and will not open as one"
    GARBLED = "garbled", "adds UTF-8 text to a file that is not UTF-8, where it may be garbled"
    OUTDATED = "outdated", "replaces a file that has changed since this agent last read it"
    OUTSIDE = "outside", "is outside the agent's directories"
    UNFORESEEN = "unforeseen", "is a call whose effect Writegate cannot foresee, check or undo"
    FOREIGN = "foreign", "touches another user's files: an undo could not give {} back to them"
    ADOPTED = "adopted", "cannot give {} back to another user, and restores that as yours"
    HARD_LINK = "hard-link", "writes a file that has other hard links, and may part it from them"
    MARKERS = "markers", "still holds conflict markers"
    REVERTS = "reverts", "removes or reverts your uncommitted work"
    MOVED_AWAY = "moved-away", "deletes {}, but does not put it at {}, where the command moved it"
    UNFINISHED = "unfinished", "may be half done: the command ended while {} still ran"
    OVERRIDES = "overrides", "takes back what you saved or decided while the command ran"
    NEWLY_IGNORED = "newly-ignored", "adds a folder that only the command's new ignore rules cover"
    DATABASE_LEFT = "database-left", "leaves the database {} as it is, since a program has it open"
    CUT_SHORT = "cut-short", "comes from a patch that may have been cut short: {}"
    UNCERTAIN = "uncertain", "could come out differently: {}"
    OTHER = "other", "{}"  # Nothing creates this mark now, but format 2 could store it.


# These concerns come from what the proposer knew, which the plan does not show. They are kept when
# the change is planned again.
LASTING = (
    Concern.OUTDATED,
    Concern.REVERTS,
    Concern.MOVED_AWAY,
    Concern.UNFINISHED,
    Concern.OVERRIDES,
    Concern.NEWLY_IGNORED,
    Concern.CUT_SHORT,
    Concern.UNCERTAIN,
)


@dataclass(frozen=True)
class Mark:
    """A concern about one change, with the details that the concern's wording needs."""

    concern: Concern
    details: tuple[int | str, ...] = ()

    def __str__(self) -> str:
        """Return the words that complete "This change …"."""
        return self.concern.wording.format(*self.details)
