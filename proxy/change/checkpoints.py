"""Checkpoints, as the store keeps them."""

from dataclasses import dataclass
from enum import StrEnum


class CheckpointReason(StrEnum):
    """Why a root's state was saved. The values are stored, and printed in JSON."""

    ASKED = "asked"
    TASK = "task"  # it made its first call
    WATCH = "watch"  # a console or `watch` started on the root
    COMMAND = "command"  # a hooked agent was about to run one


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """A root's saved state at one moment. The tree itself is stored apart, by its content."""

    id: int = 0  # 0 until it is stored
    root: str
    created: float
    occasion: CheckpointReason = CheckpointReason.ASKED
    message: str = ""
    task: int = 0
    version: int = 0  # the store's: it holds the changes applied up to then, and no later one
    mode: int = 0  # the root's own; 0 where the root was gone
    tree: str = ""
    extras: str = ""  # a second tree, of ignored paths and git's history
    rules: str = ""  # what git ignored then
    files: int = 0
    missed: int = 0  # how many paths it should have covered, but could not
    problem: str = ""  # why it was not taken. Then it has no tree
    too_large: bool = False  # if that is why

    @property
    def content(self) -> tuple[int, str, str]:
        """Equal for two checkpoints that hold the same."""
        return self.mode, self.tree, self.extras
