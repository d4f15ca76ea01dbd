"""Preview an undo or the return of a rejected change, and carry it out if the user confirms."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Literal

from textual.app import App, ComposeResult
from textual.binding import Binding

from console.diff.change_view import ChangeView, Notice, cautions
from console.text import describe, landings, provenance
from console.text.escape import visible
from console.widgets.bars import working
from console.widgets.dialogs import Confirm, Dialog, show_problem
from console.widgets.key_guard import KeyGuard
from proxy.change.kinds import Kind
from proxy.change.marks.concerns import Concern
from proxy.change.records import Change, ChangeSummary
from proxy.frontend import changes
from proxy.gate import decisions
from proxy.history import undo_applied, undo_rejection
from proxy.history.back_to_review import back_to_review
from proxy.landing import undo as undo_landed
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED, Refusal, explain

_NAMED_OBSTACLES = 5
_NOT_WRITTEN = "Nothing is written until you approve it, and its agent is told."


class UndoPreview(Dialog[Literal["confirm", "left out"]]):
    DEFAULT_CSS = """
    UndoPreview > Vertical { width: 120; height: 85%; padding: 0; }
    UndoPreview ChangeView, UndoPreview ChangeView:focus { height: 1fr; border: none; }
    """
    BINDINGS = [Binding("enter,y", "confirm", show=False), Binding("l", "left_out", show=False)]

    def __init__(
        self,
        change: Change,
        question: str,
        verb: str,
        whose: Iterable[str],
        notices: Sequence[Notice] = (),
        *,
        has_left_out: bool = False,
    ) -> None:
        """`whose` holds the lines that name the project, the agent and the time."""
        super().__init__(f"{question} This is what it would do", verb)
        self._change, self._view, self.guard = change, ChangeView(), KeyGuard()
        self._notices = [*((line, "text") for line in whose), *notices, *cautions(change)]
        if change.kind != Kind.UNDO and len(change.plan.steps) == 1:
            # The diff of one step may have no heading, and the dialog hides the view's title.
            self._notices.append((f"{change.caption} {describe.subject(change)}", "text"))
        self._has_left_out = has_left_out
        if has_left_out:
            offer = "You left part of it out. Press l to put that part back in the queue instead."
            self._notices.append((offer, "accent"))

    def body(self) -> ComposeResult:
        yield self._view

    async def on_mount(self) -> None:
        await self._view.present(self._change, self._notices)
        self.call_after_refresh(self.guard.show)

    def action_confirm(self) -> None:
        if self.guard.is_open:
            self.action_answer("confirm")
        else:
            self.guard.explain_refusal(self.app)

    def action_left_out(self) -> None:
        if self._has_left_out:
            self.action_answer("left out")


async def undo_after_preview(app: App[Any], gate: Gate, ids: Collection[int]) -> str | None:
    """Preview and confirm an undo. Run this in a worker.

    Return a summary if something was undone or put back in the queue.
    """
    try:
        take_back = _put_back if undo_rejection.are_rejections(gate, ids) else _undo
        return await take_back(app, gate, ids, decisions.user_label("console"))
    except EXPECTED as error:
        show_problem(app, error)
        return None


async def _undo(app: App[Any], gate: Gate, ids: Collection[int], by: str) -> str | None:
    partly_approved = await asyncio.to_thread(undo_rejection.partly_approved, gate, ids)
    try:
        shown = await asyncio.to_thread(undo_applied.preview, gate, ids)
    except Refusal as refusal:
        if not partly_approved:
            raise
        return await _put_back_left_out(
            app, gate, partly_approved, by, [(_refusal_notice(refusal), "amber")]
        )
    whose = provenance.of_changes([changes.summary(gate, number) for number in shown.covers])
    names = describe.numbers(shown.covers)
    commits = await asyncio.to_thread(undo_landed.preview_commits, gate, shown)
    notices = [(visible(line), "amber") for line in landings.commits_undone(commits, done=False)]
    question = UndoPreview(
        shown, f"Undo {names}?", "undo", whose, notices, has_left_out=bool(partly_approved)
    )
    answer = await app.push_screen_wait(question)
    if partly_approved and answer == "left out":
        return await _put_back_left_out(app, gate, partly_approved, by)
    if not answer:
        return None
    with working(app, "Undoing"):
        await asyncio.to_thread(undo_landed.undo, gate, ids, by, shown, commits)
    if commits.task:
        outcome = [(visible(line), "text") for line in landings.commits_undone(commits, done=True)]
        offer = Confirm(f"Put task {commits.task} back in review?", outcome, "put back")
        if await app.push_screen_wait(offer):
            await asyncio.to_thread(back_to_review, gate, commits.task, by)
            return f"✓ Undid {names}, and task {commits.task} is back in review"
    if shown.is_marked(Concern.DATABASE_LEFT):
        return f"✓ Undid {names} except for the open database"
    return f"✓ Undid {names}"


async def _put_back(app: App[Any], gate: Gate, ids: Collection[int], by: str) -> str | None:
    plan = await asyncio.to_thread(undo_rejection.preview, gate, ids, by)
    shown = await asyncio.to_thread(plan.as_one, gate)
    notices = [(_NOT_WRITTEN, "muted"), *_put_back_warnings(plan)]
    question = f"Put {_numbers(plan.returning)} back in the queue?"
    whose = provenance.of_changes(plan.rejected)
    if not await app.push_screen_wait(UndoPreview(shown, question, "put back", whose, notices)):
        return None
    done = await asyncio.to_thread(undo_rejection.put_back, gate, ids, by)
    return f"✓ Put back {_numbers(done.returning)}"


async def _put_back_left_out(
    app: App[Any], gate: Gate, approved: ChangeSummary, by: str, notices: Sequence[Notice] = ()
) -> str | None:
    shown = await asyncio.to_thread(undo_rejection.preview_left_out, gate, approved.id, by)
    question = f"Put what you left out of #{approved.id} back in the queue?"
    whose, notices = provenance.of_changes([approved]), [(_NOT_WRITTEN, "muted"), *notices]
    if not await app.push_screen_wait(UndoPreview(shown, question, "put back", whose, notices)):
        return None
    done = await asyncio.to_thread(undo_rejection.put_back_left_out, gate, approved.id, by)
    return f"✓ Put back the rest of #{approved.id}, as #{done.id}"


def _put_back_warnings(plan: undo_rejection.PutBack) -> list[Notice]:
    """Return warnings on how the queue would differ from its state before the rejection."""
    lines = [
        f"#{number} cannot be put back. {visible(cause)}"
        for number, cause in list(plan.staying.items())[:_NAMED_OBSTACLES]
    ]
    if (more := len(plan.staying) - _NAMED_OBSTACLES) > 0:
        lines.append(f"{more:,} more cannot be put back either.")
    if stale := [change for change in plan.returning if change.stale]:
        lines.append(f"The files of {_numbers(stale)} have changed since, so this diff is new.")
    if later := [change for change in plan.replanned if change.stale]:
        lines.append(f"It also changes the diff of {_numbers(later)}, on the same files.")
    return [(f"! {line}", "amber") for line in lines]


def _refusal_notice(refusal: Refusal) -> str:
    return f"! {visible(explain(refusal))}"


def _numbers(changes: Iterable[ChangeSummary]) -> str:
    return describe.numbers([change.id for change in changes])
