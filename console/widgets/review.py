"""A pending change, and the keys that decide it."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Collection
from contextlib import nullcontext
from dataclasses import dataclass

from textual import work
from textual.message import Message

from console import keys
from console.editor import Draft
from console.render import words
from console.render.document import listed_steps
from console.render.visible import visible
from console.screens.dialogs import Confirm, Prompt, complain
from console.widgets.change_view import cautions
from console.widgets.pending_view import PendingView
from proxy.change.diff import Diff
from proxy.change.records import Change
from proxy.disk.files import read
from proxy.errors import EXPECTED, Refusal
from proxy.gate import access, deciding, revisions
from proxy.gate.gate import Gate
from proxy.gate.review import Review
from proxy.gate.summary import MARKERS
from proxy.paths import within
from proxy.units import count


class ReviewPanel(PendingView):
    BINDINGS = keys.bindings(keys.DECIDE)

    @dataclass
    class Decided(Message):
        summary: str

    def __init__(self, gate: Gate) -> None:
        super().__init__(gate)
        self.own: Collection[int] = ()  # what a rejection is about, if not all that was asked for
        self._by = deciding.person("console")
        self._deciding = False

    def action_approve(self) -> None:
        self._decide(self._approve)

    def action_reject(self) -> None:
        self._decide(lambda _: self.ask_to_reject())

    def action_edit(self) -> None:
        self._decide(self._edit)

    def action_grant(self) -> None:
        self._decide(self._grant)

    def action_toggle_hunk(self) -> None:
        if self.diff.choosable:
            self.diff.toggle_current_hunk()
        elif self.change and self.change.forwarded:
            complain(
                self.app, "Another program writes this, so it is approved whole or not at all."
            )
        elif self.change:
            complain(self.app, "Hunks can be chosen where one file has several.")

    async def ask_to_reject(self) -> None:
        """It needs no diff, and no guard: the question names the change, and Enter decides."""
        if not (ids := sorted(self.own or self._ids) if self._ids else []):
            return
        try:
            first = self.gate.changes.entry(ids[0])
        except EXPECTED as error:
            complain(self.app, error)
            return
        name = words.name(first) if len(ids) == 1 else count(len(ids), "staged change")
        prompt = Prompt(f"Reject {name}", "A reason for the agent, if you like", "reject")
        await prompt.ask(self.app, lambda reason: self._reject(ids, name, reason))

    @work(group="decide")
    async def _reject(self, ids: list[int], name: str, reason: str) -> None:
        try:
            await asyncio.to_thread(deciding.reject, self.gate, ids, self._by, reason)
            self.post_message(self.Decided(f"✗ Rejected {name}"))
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
                self.post_message(self.Decided(summary))
        except EXPECTED as error:
            complain(self.app, error)
        finally:
            self._deciding = False
            self.reload()

    async def _approve(self, review: Review) -> str | None:
        change, hunks, doubts = review.change, self._chosen_hunks(), _doubts(review)
        if hunks is None and self.choices.ids & review.revisions.keys():
            doubts.append(("It includes the hunks that you left out earlier.", "amber"))
        if doubts:
            question = f"Approve {_name(change)}?"
            if not await self.app.push_screen_wait(Confirm(question, doubts, "approve")):
                return None
        done = await asyncio.to_thread(
            deciding.approve, self.gate, review.revisions, self._by, hunks, change
        )
        self.choices.forget(review)
        return f"✓ Approved {count(len(hunks), 'hunk') + ' of ' if hunks else ''}{_name(done)}"

    def _chosen_hunks(self) -> set[int] | None:
        """None where all are."""
        if not self.diff.left_out:
            return None
        return set(range(1, self.diff.laid_out.hunks + 1)) - self.diff.left_out

    async def _edit(self, review: Review) -> str | None:
        if not review.change.plan.rewrite:
            raise Refusal("Only a change that writes one file can be edited.")
        change = review.members[-1]  # of several staged ones, the last has the file's final text
        text = revisions.draft(change)
        if (hunks := self._chosen_hunks()) is not None and not review.change.conflict:
            old, new = review.change.plan.rewrite
            text = Diff.between(old, new, read, review.change.plan.encoding).select(hunks)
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
            await asyncio.to_thread(revisions.revise, self.gate, change, content)
        except Refusal as refusal:
            raise Refusal(f"{refusal} Your text is kept in {draft.path}.") from None
        draft.discard()
        self.choices.forget(review)
        return f"Edited #{change.id}. Nothing is written until you approve it"

    async def _grant(self, review: Review) -> str | None:
        change = review.members[-1]
        agent = next((a for a in self.gate.agents.connected() if a.id == change.agent_id), None)
        folder = os.path.dirname(change.paths[-1]) if change.paths else ""
        if not agent:
            raise Refusal("Its agent has gone, and a grant ends with its agent.")
        if not any(within(folder, root) for root in agent.roots):
            raise Refusal("A grant is for a folder inside the agent's roots.")
        where, who = words.short_path(folder), visible(agent.name)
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
    if change.kind == "set":
        return count(len(change.covers), "staged change")
    return words.name(change)


def _doubts(review: Review) -> list[tuple[str, str]]:
    """What deserves a second question. Anything else is one key."""
    change, doubts = review.change, []
    if change.kind == "set" and not change.plan.rewrite:
        paths = count(len({step.path for step in listed_steps("set", change.plan.steps)}), "path")
        doubts.append((f"{paths}  {words.totals(change)}", "text"))
        doubts += cautions(change)
        doubts.append(("They are applied together, and one undo takes them back.", "muted"))
    if change.conflict:
        doubts.append(
            ("It overwrites lines that changed on disk. They stay in the history.", "amber")
        )
    if MARKERS in change.warnings:
        doubts.append((f"It {MARKERS}.", "amber"))
    if change.too_large:
        doubts.append((f"It {words.CANNOT_BE_UNDONE}.", "red"))
    return doubts
