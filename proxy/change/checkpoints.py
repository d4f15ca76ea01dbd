"""Define the stored record of a checkpoint, which is a project's saved state at one moment."""

from dataclasses import dataclass
from enum import StrEnum


class CheckpointReason(StrEnum):
    """Why a root's state was saved. The values are stored, and printed in JSON."""

    ASKED = "asked"
    TASK = "task"  # A task made its first call.
    WATCH = "watch"  # A console or `watch` started on the root.
    COMMAND = "command"  # A hooked agent was about to run a shell command.


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """A root's saved state at one moment. The tree is stored separately, under its hash."""

    id: int = 0  # The id is 0 until the checkpoint is stored.
    root: str
    created: float
    occasion: CheckpointReason = CheckpointReason.ASKED
    message: str = ""
    task: int = 0
    # The checkpoint includes the changes that were applied up to this version of the store.
    version: int = 0
    mode: int = 0  # This is the mode of the root folder, or 0 if that folder was missing.
    tree: str = ""
    extras: str = ""  # This second tree holds the ignored paths and git's history.
    rules: str = ""  # These are git's ignore rules at that moment.
    files: int = 0
    missed: int = 0  # This many paths should have been saved, but could not be.
    problem: str = ""  # This says why the checkpoint failed. A failed checkpoint has no tree.
    too_large: bool = False  # This is True if the checkpoint failed because the root is too large.

    @property
    def content(self) -> tuple[int, str, str]:
        """Return a value that is equal for two checkpoints with the same content."""
        return self.mode, self.tree, self.extras
