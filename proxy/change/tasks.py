"""Define the stored record of a task, which groups the changes of one piece of an agent's work."""

from dataclasses import dataclass, replace
from typing import Literal

from proxy.change.access import Access
from proxy.change.landings import BranchMove, Landing

TaskSource = Literal["serve", "hook", "run", "propose"]

# A hooked conversation has no connection that closes, so its grants end after this long without
# activity.
GRANT_IDLE_SECONDS = 3600


@dataclass(frozen=True, kw_only=True)
class Task:
    """One piece of an agent's work, which can outlive the agent's process.

    A task owns its changes, its grants and its agent's unread messages.
    """

    id: int = 0  # The id is 0 until the task is stored.
    agent: str
    roots: tuple[str, ...] = ()
    way: TaskSource = "serve"
    staging: bool = False
    conversation: str = ""  # This is a hooked client's session id.
    started: float
    active: float = 0
    grants: tuple[str, ...] = ()  # Writes under these folders need no approval.
    # The task stays on this branch of the person's, such as "main". With no branch, the task
    # follows the project wherever it is.
    branch: str = ""
    sandboxed: bool = False  # Every run of the task was sandboxed, so no write bypassed the gate.
    access: Access | None = None  # What flags and answers have opened for the task's runs.
    landings: tuple[Landing, ...] = ()  # These are oldest first. An undo removes its landings.

    @property
    def exits_before_review(self) -> bool:
        """Return True if the task's agent is expected to exit before the review."""
        return self.way in ("run", "propose")

    def after(self, move: BranchMove, change: int) -> "Task":
        """Return the task once its branch has moved, together with the change of this id, or 0."""
        landing = move.landing
        if move.backwards:
            kept = (each for each in self.landings if set(each.changes).isdisjoint(landing.changes))
            return replace(self, landings=tuple(kept))
        changes = (*landing.changes, change) if change else landing.changes
        return replace(self, landings=(*self.landings, replace(landing, changes=changes)))
