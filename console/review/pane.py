"""A pending change, and the keys that decide it."""

import asyncio
import os
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

from textual import work
from textual.message import Message

from console.diff import choices
from console.diff.document import what_happens
from console.diff.readable_diff import Derived
from console.diff.sections import Line
from console.look import keys
from console.queue.progress import Progress
from console.review.commenting import Conversation
from console.review.editor import Draft
from console.review.pending_view import cautions_by_file
from console.text import describe
from console.text.escape import visible
from console.widgets.dialogs import Confirm, complain
from console.widgets.text_prompt import Writing
from proxy.change.kinds import Kind
from proxy.change.records import Change
from proxy.change.text.line_selection import without
from proxy.frontend import agents, changes
from proxy.gate import access, decisions, edit_proposal
from proxy.plan.summary import MARKERS
from proxy.queue.state import Gate
from proxy.review import comments
from proxy.review.partial_approval import Choice
from proxy.review.pending_change import Review
from proxy.util.errors import EXPECTED, Refusal
from proxy.util.paths import within
from proxy.util.units import count

# The footer's ranks while the line cursor is out.
_AT_CURSOR = {
    **dict.fromkeys(("comment", "remove_comment", "toggle_hunk", "drop_cursor"), 1),
    **dict.fromkeys(("next_line", "previous_line", "toggle_range"), 2),
    **dict.fromkeys(("request_changes", "approve_all"), 3),
}


class ReviewPanel(Conversation):
    """What is on show is what a key decides, and only once it has been seen."""

    BINDINGS = keys.bindings(keys.DECIDE)

    @dataclass
    class Decided(Message):
        summary: str
        project: str = ""  # where a change was approved or rejected

    def __init__(self, gate: Gate) -> None:
        super().__init__(gate)
        self.own: Collection[int] = ()  # what a rejection is about, if not all that was asked for
        self._deciding = False

    def report(self, summary: str) -> None:
        self.post_message(self.Decided(summary))

    def offered(self, every: Iterable[keys.Key], progress: Progress) -> tuple[keys.Key, ...]:
        """For the footer: those keys that would do something now."""
        change, diff, cursor = self.change, self.diff, self.diff.cursor
        usable = {
            "edit": change and not (change.forwarded or self._is_several) and change.plan.rewrite,
            "grant": change and not self.has_gone(change.task),
            "toggle_hunk": diff.choosable and (cursor or diff.laid_out.hunks > 1),
            "step_hunk": diff.matches or (diff.laid_out.hunks > 1 and not cursor),
            "toggle_exact": diff.has_two_forms,
            "toggle_whitespace": diff.laid_out.hunks,
            "toggle_split": diff.laid_out.hunks,
            "step_line": diff.laid_out.hunks,
            "toggle_range": cursor,
            "drop_cursor": cursor or diff.search,
            "remove_comment": self.comment_at_cursor,
            "request_changes": change and (self.unsent or change.task in progress.to_send),
            "mark_viewed": change and change.staged and not cursor,
        }
        keys_now = (key for key in every if usable.get(key.action.partition("(")[0], True))
        return tuple(map(self._as_offered, keys_now))

    def _as_offered(self, key: keys.Key) -> keys.Key:
        """Those for what the person is in the midst of move up."""
        if self.diff.matches and key.action.startswith("step_hunk"):
            return replace(key, label="matches", footer=1)
        if key.action == "toggle_exact":
            return replace(key, footer=2)
        return (
            replace(key, footer=_AT_CURSOR.get(key.name, key.footer)) if self.diff.cursor else key
        )

    @property
    def _is_several(self) -> bool:
        return bool(self.review and self.review.strands)

    def action_approve(self) -> None:
        self._decide(self._approve)

    def action_reject(self) -> None:
        self._decide(lambda _: self.ask_to_reject())

    def action_edit(self) -> None:
        self._decide(self._edit)

    def action_grant(self) -> None:
        self._decide(self._grant)

    def action_toggle_hunk(self) -> None:
        if not (self.change and self.review):
            return
        if problem := self._why_not_choose(self.review):
            complain(self.app, problem)
        elif self.diff.cursor:
            self.diff.toggle_at_cursor()
        else:
            self.diff.toggle_current_hunk()

    def _why_not_choose(self, review: Review) -> str:
        diff, layout = self.diff, self.diff.laid_out
        row = layout.row(diff.cursor.row) if diff.cursor else None
        file = row.file if isinstance(row, Line) else None
        file = layout.hunk(diff.current)[0] if layout.hunks and not diff.cursor else file
        if review.change.forwarded:
            return "Another program writes this, so it is approved whole or not at all."
        if not diff.choosable:
            return f"A {review.change.kind} is approved whole or not at all."
        if file and not file.is_exact:
            way = "toggle_whitespace" if layout.hidden else "toggle_exact"
            way = way if isinstance(file, Derived) else "toggle_whole"
            advice = f" Press {keys.named(way)} for it." * bool(file.texts)
            return f"Lines are chosen in the exact and whole diff.{advice}"
        if diff.cursor or layout.hunks > 1 or (layout.hunks and len(review.steps) > 1):
            return ""
        return f"There are no hunks to choose among. Press {keys.named('next_line')} for lines."

    async def ask_to_reject(self) -> None:
        """It needs no diff, and no guard: the question names the change, and Enter decides."""
        if not (ids := sorted(self.own or self._ids) if self._ids else []):
            return
        try:
            first = changes.summary(self.gate, ids[0])
        except EXPECTED as error:
            complain(self.app, error)
            return
        name = describe.name(first) if len(ids) == 1 else count(len(ids), "staged change")
        chosen = set(ids)
        members = [m for m in self.review.members if m.id in chosen] if self.review else []
        going = comments.about((p.comment for p in self.unsent), members)
        title = f"Reject {name}{_with_comments(len(going))}"
        prompt = Writing(title, "A reason for the agent, if you like", "reject")
        gone = [first.task] if going and self.has_gone(first.task) else []
        await prompt.ask(self.app, partial(self._reject, ids, name, gone))

    @work(group="decide")
    async def _reject(self, ids: list[int], name: str, gone: list[int], reason: str) -> None:
        try:
            done = await asyncio.to_thread(decisions.reject, self.gate, ids, self._by, reason)
            self.post_message(self.Decided(f"✗ Rejected {name}", done[0].root))
            self.tell_if_unheard(gone)
        except EXPECTED as error:
            complain(self.app, error)
        self.reload()

    @work(group="decide")
    async def _decide(self, decision: Callable[[Review], Awaitable[str | None]]) -> None:
        if not await self.guard.admits() or self._deciding or not (review := self.review):
            return
        if not self.size.height:
            complain(self.app, "There is no room to show the diff. Make the window taller.")
            return
        self._deciding = True
        try:
            if summary := await decision(review):
                self.post_message(self.Decided(summary, review.change.root))
        except EXPECTED as error:
            complain(self.app, error)
            self.reader.lookout.forget()
        finally:
            self._deciding = False
            self.reload()

    async def _approve(self, review: Review) -> str | None:
        change, choice = review.change, self.choices.of(review)
        viewed = self.reading.viewed if self.reading else 0
        doubts, going = _doubts(review, choice, viewed), _with_comments(len(self.unsent))
        if outdated := self.choices.among(review.revisions).keys() - choice.keys():
            names = ", ".join(describe.short_path(path, change.root) for path in sorted(outdated))
            doubt = f"It includes the hunks that you left out earlier: the diff of {names} is new."
            doubts.append((doubt, "amber"))
        if doubts:
            question = f"Approve {_name(change)}{going}?"
            if not await self.app.push_screen_wait(Confirm(question, doubts, "approve")):
                return None
        gone = [change.task] if going and self.has_gone(change.task) else []
        done = await asyncio.to_thread(
            decisions.approve, self.gate, review.revisions, self._by, choice=choice
        )
        self.choices.forget(review)
        self.tell_if_unheard(gone)
        return f"✓ Approved {'part of ' * bool(choice)}{_name(done)}{going}"

    async def _edit(self, review: Review) -> str | None:
        if not review.change.plan.rewrite:
            raise Refusal("Only a change that writes one file can be edited.")
        change = review.members[-1]  # of several staged ones, the last has the file's final text
        text = edit_proposal.draft(change)
        for omission in () if review.change.conflict else self.choices.of(review).values():
            text = without(omission.diff(), omission.lines) if omission.lines else text
        draft = Draft(self.gate.home, change, text)
        with nullcontext() if self.app.is_headless else self.app.suspend():
            try:
                content: bytes | Refusal | None = draft.edit()
            except Refusal as refusal:  # raised in here, it would leave the screen suspended
                content = refusal
        if isinstance(content, Refusal):
            raise content
        if content is None:
            return "Left as it was"
        try:
            await asyncio.to_thread(edit_proposal.revise, self.gate, change, content)
        except Refusal as refusal:
            raise Refusal(f"{refusal} Your text is kept in {draft.path}.") from None
        draft.discard()
        self.choices.forget(review)
        return f"Edited #{change.id}. Nothing is written until you approve it"

    async def _grant(self, review: Review) -> str | None:
        change = review.members[-1]
        agent = agents.working_on(self.gate, change.task)
        folder = os.path.dirname(change.paths[-1]) if change.paths else ""
        if not agent:
            raise Refusal("Its agent has gone, and a grant ends with its agent.")
        if not any(within(folder, root) for root in agent.roots):
            raise Refusal("A grant is for a folder inside the agent's roots.")
        where, who = describe.short_path(folder), visible(agent.name)
        terms = [
            (f"Until it disconnects, {who} may write under {where} without asking.", "text"),
            ("Deletes, moves, marked changes and what waits now still need you.", "muted"),
            ("It is listed under Roots, where you can revoke it.", "muted"),
        ]
        if not await self.app.push_screen_wait(Confirm("Grant writes?", terms, "grant")):
            return None
        await asyncio.to_thread(access.grant, self.gate, agent.id, folder)
        return f"Granted writes under {where}"


def _name(change: Change) -> str:
    if change.kind == Kind.SET:
        return count(len(change.covers), "staged change")
    return describe.name(change)


def _with_comments(number: int) -> str:
    return f", with {count(number, 'comment')}" if number else ""


def _fates(review: Review) -> str:
    """Such as "3 paths, changed", or "3 paths: 2 changed, 1 deleted"."""
    fates, paths = (
        Counter(map(what_happens, review.steps.values())),
        count(len(review.steps), "path"),
    )
    if len(fates) < 2:
        return ", ".join([paths, *fates])
    return f"{paths}: " + ", ".join(f"{number:,} {fate}" for fate, number in fates.most_common())


def _doubts(review: Review, choice: Choice, viewed: int) -> list[tuple[str, str]]:
    """What deserves a second question. Anything else is one key."""
    change, doubts = review.change, []
    if change.kind == Kind.SET and not change.plan.rewrite:
        doubts.append((f"{_fates(review)}  {describe.totals(change)}", "text"))
        if viewed and (unread := len(review.steps) - viewed):
            doubts.append((f"You have not viewed {unread:,} of them.", "amber"))
        if choice:
            doubts.append((f"Without the {choices.in_words(choice)} that you left out.", "accent"))
        doubts += cautions_by_file(review)
        doubts.append(("They are applied together, and one undo takes them back.", "muted"))
    if change.conflict:
        doubts.append(
            ("It overwrites lines that changed on disk. They stay in the history.", "amber")
        )
    if MARKERS in change.warnings:
        doubts.append((f"It {MARKERS}.", "amber"))
    if change.too_large:
        doubts.append((f"It {describe.CANNOT_BE_UNDONE}.", "red"))
    return doubts
