"""Choose what the demo's guide says, from the task's progress and from what is on the screen."""

from enum import StrEnum
from typing import Literal, NamedTuple

from console.demo import words
from console.demo.progress import TaskProgress


class View(NamedTuple):
    """What the user has on the screen."""

    panel: Literal["story", "question", "all files", "test", "code"] = "story"
    has_unread: bool = True  # A file of the selected task is not marked as viewed.
    asks_to_confirm: bool = False  # A dialog asks for yes or no.


class Step(StrEnum):
    HOST = "Allow a host"
    COMMENT = "Comment on the work"
    SEND_BACK = "Send it back"
    SECOND_ROUND = "Read the second round"
    LAND = "Land it"
    APPROVE = "Approve it"
    UNDO = "Undo it"
    END = "That is the whole loop"


class Machine(NamedTuple):
    """What this machine has decides which steps the demo can show."""

    has_sandbox: bool
    has_git: bool

    @property
    def steps(self) -> list[Step]:
        host = [Step.HOST] if self.has_sandbox else []
        return [*host, Step.COMMENT, Step.SEND_BACK, Step.SECOND_ROUND, self.accept, Step.UNDO]

    @property
    def accept(self) -> Step:
        return Step.LAND if self.has_git else Step.APPROVE

    @property
    def left_out(self) -> str:
        """Return a sentence on what the demo cannot show here, or "" if it shows everything."""
        parts = []
        if not self.has_sandbox:
            parts.append("background tasks and hosts (no sandbox)")
        if not self.has_git:
            parts.append("landing (no git)")
        return f"Left out: {', '.join(parts)}." if parts else ""


class Advice(NamedTuple):
    step: Step
    text: str


def advice_for(progress: TaskProgress, view: View, machine: Machine) -> Advice:
    if progress.is_asking:
        return Advice(Step.HOST, words.ANSWER if view.panel == "question" else words.ASKING)
    if progress.is_working and progress.was_sent_back:
        return Advice(Step.SECOND_ROUND, words.WORKING_AGAIN)
    if progress.is_working:
        return Advice(
            Step.COMMENT if progress.has_waiting_work else machine.steps[0], words.WORKING
        )
    if progress.was_undone and not progress.is_approved:
        return _after_undo(progress, view, machine)
    if progress.has_waiting_work:
        return _in_review(progress, view, machine)
    return _after_review(progress, machine)


def _after_undo(progress: TaskProgress, view: View, machine: Machine) -> Advice:
    # The console offers to put the task back in review.
    if view.asks_to_confirm and not progress.has_waiting_work:
        return Advice(Step.UNDO, words.UNDONE)
    return Advice(Step.END, words.START_OR_QUIT if machine.has_sandbox else words.QUIT)


def _in_review(progress: TaskProgress, view: View, machine: Machine) -> Advice:
    if progress.has_unsent_comment:
        return Advice(Step.SEND_BACK, words.VIEW_FIRST if view.has_unread else words.SEND_BACK)
    if progress.was_sent_back and view.has_unread:
        is_on_file = view.panel in ("test", "code")
        return Advice(Step.SECOND_ROUND, words.READ_AGAIN if is_on_file else words.ANSWERED)
    if progress.was_sent_back:
        return Advice(machine.accept, words.LAND if machine.has_git else words.APPROVE)
    if view.panel == "story" and view.has_unread:
        return Advice(Step.COMMENT, words.GUESSED if progress.refused_host else words.READY)
    if view.panel == "code" or not view.has_unread:
        return Advice(Step.COMMENT, words.COMMENT)
    return Advice(Step.COMMENT, words.READ_ON if view.panel == "test" else words.PROPOSED)


def _after_review(progress: TaskProgress, machine: Machine) -> Advice:
    if progress.is_landed:
        return Advice(Step.UNDO, words.UNDO_LANDING)
    if progress.is_approved:
        return (
            Advice(Step.LAND, words.LAND_APPROVED)
            if machine.has_git
            else Advice(Step.UNDO, words.UNDO)
        )
    if progress.is_rejected:
        return Advice(Step.SECOND_ROUND if progress.was_sent_back else Step.COMMENT, words.REJECTED)
    return Advice(machine.steps[0], words.NO_WORK)
