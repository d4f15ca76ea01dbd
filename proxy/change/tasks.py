"""Define the stored record of a task, which groups the changes of one piece of an agent's work."""

import shlex
from dataclasses import dataclass, replace
from typing import Literal

from proxy.change.access import Access
from proxy.change.landings import BranchMove, Landing

TaskSource = Literal["serve", "hook", "run", "propose"]
Status = Literal["working", "asking", "ready", "failed", "stopped", "done"]

# A hooked conversation has no connection that closes, so its grants end after this long without
# activity.
GRANT_IDLE_SECONDS = 3600
_LONGEST_TITLE = 200


@dataclass(frozen=True, kw_only=True)
class LastRun:
    """The latest run in a task's workspace, which may still be going on."""

    started: float
    lock: str  # The process that carries out the run holds the lock of this name.
    prompt: str = ""  # Only a run in the background has a prompt.
    resumes: bool = False  # The prompt goes on with the task's conversation.
    has_prompt: bool = False  # The agent has received the prompt.
    listens: bool = False  # A hook or a server inside the run has asked for the agent's messages.
    is_checking: bool = False  # The agent has ended, and the config's `check` has begun.
    stop_requested: bool = False
    stopped: bool = False  # The person ended the command, with `stop` or with Ctrl-C.
    exit_status: int | None = None  # As in a shell, a signal counts as 128 plus its number.
    problem: str = ""  # This is why the run failed, if Writegate or the agent gave a cause.
    left_changes: bool = False  # Changes were waiting for review when the command had ended.
    ended: float = 0  # This stays 0 if the run was cut off, as by a restart.
    dismissed: bool = False  # The person has seen that the run failed or was stopped.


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
    prompt: str = ""  # This is the first prompt of a task that `start` made.
    command: tuple[str, ...] = ()  # This is the command of the task's first run.
    folder: str = ""  # The first run started here. Agents file their conversations by folder.
    resume_id: str = ""  # The task's agent resumes its conversation by this id.
    closing_words: str = ""  # This is the last message of the agent's last run in the background.
    last_run: LastRun | None = None

    @property
    def title(self) -> str:
        """Return the task's prompt, else its command line, else its agent, as one short line."""
        from proxy.change.secrets.masking import mask_credentials  # Its patterns compile slowly.

        text = (self.prompt.strip() or shlex.join(self.command) or self.agent)[: 5 * _LONGEST_TITLE]
        line = " ".join(mask_credentials(text).split())
        return line if len(line) <= _LONGEST_TITLE else line[: _LONGEST_TITLE - 1] + "…"

    @property
    def exit_status(self) -> int | None:
        return self.last_run.exit_status if self.last_run else None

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
