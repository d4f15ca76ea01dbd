"""Approve, reject or edit the displayed change, or grant its agent writes to a folder."""

import asyncio
import os
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from functools import partial

from console.diff import choices
from console.diff.change_view import ChangeView
from console.diff.document import what_happens
from console.review.commenter import Commenter
from console.review.editor import EditorDraft
from console.review.loader import ReviewLoader
from console.review.notices import cautions_by_file
from console.text import delivery, describe
from console.text.escape import visible
from console.text.installs import install_advice
from console.widgets.bars import working
from console.widgets.dialogs import Confirm, show_advice, show_problem
from console.widgets.hand_over import terminal_handed_over
from console.widgets.key_guard import KeyGuard
from console.widgets.text_prompt import TextPrompt
from proxy.change.hosts import AnswerScope
from proxy.change.kinds import Kind
from proxy.change.records import Change
from proxy.change.text.line_selection import content_without
from proxy.frontend import agents, changes
from proxy.gate import access, decisions, edit_proposal, here
from proxy.plan.summary import MARKERS
from proxy.queue.state import Gate
from proxy.review import comments
from proxy.review.partial_approval import Choice
from proxy.review.pending_change import Review
from proxy.util.errors import EXPECTED, Refusal
from proxy.util.paths import within
from proxy.util.units import count

# A decision returns a one-line summary, or None if the user cancelled.
Decision = Callable[[Review], Awaitable[str | None]]


class ReviewDecider:
    """Applies decision keys to the displayed change, once the user has had time to see it."""

    def __init__(
        self,
        gate: Gate,
        view: ChangeView,
        guard: KeyGuard,
        loader: ReviewLoader,
        commenter: Commenter,
        report: Callable[[str, str], object],
    ) -> None:
        """`report` is called with a one-line summary of each decision, and with its project."""
        self._gate, self._view, self._guard = gate, view, guard
        self._loader, self._commenter, self._report = loader, commenter, report
        self._by = decisions.user_label("console")
        self._deciding = False
        # If this is not empty, a rejection covers only these of the selected changes.
        self.own: Collection[int] = ()

    def approve(self) -> None:
        self.once_seen(self._approve)

    def reject(self) -> None:
        self.once_seen(lambda _: self.ask_to_reject())

    def allow_host(self, scope: AnswerScope) -> None:
        self.once_seen(partial(self._allow_host, scope))

    def refuse_host(self) -> None:
        self.once_seen(self._refuse_host)

    def edit(self) -> None:
        self.once_seen(self._edit)

    def grant(self) -> None:
        self.once_seen(self._grant)

    def once_seen(self, decision: Decision) -> None:
        """Carry out the decision in a worker, unless the user cannot have seen the diff yet."""
        self._start(partial(self._decide, decision))

    async def ask_to_reject(self) -> None:
        """Ask for a reason, and reject the change.

        This needs neither the diff nor the key guard, because the prompt names the change and waits
        for Enter.
        """
        if not (ids := sorted(self.own or self._loader.ids) if self._loader.ids else []):
            return
        try:
            first = changes.summary(self._gate, ids[0])
        except EXPECTED as error:
            show_problem(self._view.app, error)
            return
        name = describe.name(first) if len(ids) == 1 else count(len(ids), "change")
        chosen = set(ids)
        members = (
            [m for m in self._loader.review.members if m.id in chosen]
            if self._loader.review
            else []
        )
        attached = comments.about((p.comment for p in self._commenter.unsent), members)
        title = f"Reject {name}{_with_comments(len(attached))}"
        prompt = TextPrompt(title, "A reason for the agent, if you like", "reject")
        gone = [first.task] if attached and self._loader.has_gone(first.task) else []
        reject = partial(self._reject, ids, name, gone)
        await prompt.ask(self._view.app, lambda reason: self._start(partial(reject, reason)))

    async def _reject(self, ids: list[int], name: str, gone: list[int], reason: str) -> None:
        try:
            done = await asyncio.to_thread(decisions.reject, self._gate, ids, self._by, reason)
            self._report(f"✗ Rejected {name}", done[0].root)
            self._commenter.warn_if_undelivered(gone)
        except EXPECTED as error:
            show_problem(self._view.app, error)
        self._loader.reload()

    def _start(self, job: Callable[[], Awaitable[None]]) -> None:
        self._view.run_worker(job, group="decide")

    async def _decide(self, decision: Decision) -> None:
        is_seen = await self._guard.admits()
        if self._deciding:
            self._guard.explain_refusal(self._view.app, "Your last decision is not finished yet.")
            return
        if not (is_seen and (review := self._loader.review)):
            if self._loader.ids:
                self._guard.explain_refusal(self._view.app)
            return
        if not self._view.size.height:
            show_problem(
                self._view.app, "There is no room to show the diff. Make the window taller."
            )
            return
        self._deciding = True
        try:
            if summary := await decision(review):
                self._report(summary, review.change.root)
        except EXPECTED as error:
            show_problem(self._view.app, error)
            self._loader.reader.review_cache.forget()
        finally:
            self._deciding = False
            self._loader.reload()

    async def _allow_host(self, scope: AnswerScope, review: Review) -> str:
        question = _host_question(review)
        await asyncio.to_thread(decisions.allow_host, self._gate, question.id, self._by, scope)
        where = describe.scope_words(scope, question.task, question.root)
        return f"✓ Allowed {describe.subject(question)} {where}"

    async def _refuse_host(self, review: Review) -> str:
        question = _host_question(review)
        await asyncio.to_thread(decisions.reject, self._gate, [question.id], self._by)
        return f"✗ Refused {describe.subject(question)}"

    async def _approve(self, review: Review) -> str | None:
        if review.change.host:
            return await self._allow_host("task", review)
        if review.is_away:
            return await self._merge_here(review)
        change, choice = review.change, self._loader.choices.of(review)
        attached = _with_comments(len(self._commenter.unsent))
        if warnings := reasons_to_confirm(self._loader, review, choice):
            question = f"Approve {_name(change)}{attached}?"
            if not await self._view.app.push_screen_wait(Confirm(question, warnings, "approve")):
                return None
        gone = [change.task] if attached and self._loader.has_gone(change.task) else []
        with working(self._view.app, f"Approving {_name(change)}"):
            done = await asyncio.to_thread(
                decisions.approve, self._gate, review.revisions, self._by, choice=choice
            )
        self._loader.choices.forget(review)
        self._commenter.warn_if_undelivered(gone)
        show_advice(self._view.app, install_advice([done]))
        return f"✓ Approved {'part of ' if choice else ''}{_name(done)}{attached}"

    async def _merge_here(self, review: Review) -> str | None:
        """Offer to move the task to the user's branch. The merged diff needs its own approval."""
        task = review.change.task
        obstacle = await asyncio.to_thread(here.merge_obstacle, self._gate, task)
        terms = [(visible(review.problem), "text")]
        if obstacle:
            title, verb = f"Task {task} does not merge cleanly here", "move it anyway"
            terms += [
                (f"! {visible(obstacle)}", "amber"),
                ("Cancel to leave the task on its branch, and approve it there.", "text"),
                ("If you move it, it stays here, and you settle that yourself.", "text"),
            ]
        else:
            title, verb = f"Move task {task} here?", "move"
            terms.append(("Its set is merged with the files here, and it stays here.", "text"))
        terms.append(("Nothing is written until you approve the merged diff.", "muted"))
        if not await self._view.app.push_screen_wait(Confirm(title, terms, verb)):
            return None
        await asyncio.to_thread(here.move_here, self._gate, task, despite_conflicts=bool(obstacle))
        return f"Moved task {task} here. Nothing is written until you approve it"

    async def _edit(self, review: Review) -> str | None:
        if not review.change.plan.rewrite:
            raise Refusal("Only a change that writes one file can be edited.")
        change = review.members[-1]  # The last of several staged changes has the file's final text.
        text = edit_proposal.text_to_edit(change)
        for omission in () if review.change.conflict else self._loader.choices.of(review).values():
            text = content_without(omission.diff(), omission.lines) if omission.lines else text
        draft = EditorDraft(self._gate.home, change, text)
        with terminal_handed_over(self._view.app):
            content = draft.edit()
        if content is None:
            return "Left as it was"
        try:
            await asyncio.to_thread(edit_proposal.revise, self._gate, change, content)
        except Refusal as refusal:
            raise Refusal(f"{refusal} Your text is kept in {draft.path}.") from None
        draft.discard()
        self._loader.choices.forget(review)
        return f"Edited #{change.id}. Nothing is written until you approve it"

    async def _grant(self, review: Review) -> str | None:
        change = review.members[-1]
        agent = agents.working_on(self._gate, change.task)
        folder = os.path.dirname(change.paths[-1]) if change.paths else ""
        if not agent:
            raise Refusal(
                "The agent has disconnected, and a grant lasts only while its agent is connected."
            )
        if not any(within(folder, root) for root in agent.roots):
            raise Refusal("A grant is for a folder that the agent can reach already.")
        where, who = describe.short_path(folder), visible(agent.name)
        terms = [
            (f"Until it disconnects, {who} may write under {where} without asking.", "text"),
            ("Deletes, moves, marked changes and waiting changes still need approval.", "muted"),
            ("It is listed under Roots, where you can revoke it.", "muted"),
        ]
        if not await self._view.app.push_screen_wait(Confirm("Grant writes?", terms, "grant")):
            return None
        await asyncio.to_thread(access.grant, self._gate, agent.id, folder)
        return f"Granted writes under {where}"


def _host_question(review: Review) -> Change:
    if not review.change.host:
        raise Refusal("That key answers a question about a host, and this is not one.")
    return review.change


def _name(change: Change) -> str:
    if change.kind == Kind.SET:
        return count(len(change.covers), "change")
    return describe.name(change)


def _with_comments(number: int) -> str:
    return f", with {count(number, 'comment')}" if number else ""


def _count_outcomes(review: Review) -> str:
    """Count the paths by outcome, as in "3 paths, changed" or "3 paths: 2 changed, 1 deleted"."""
    outcomes, paths = (
        Counter(map(what_happens, review.steps.values())),
        count(len(review.steps), "path"),
    )
    if len(outcomes) < 2:
        return ", ".join([paths, *outcomes])
    return f"{paths}: " + ", ".join(
        f"{number:,} {outcome}" for outcome, number in outcomes.most_common()
    )


def reasons_to_confirm(
    loader: ReviewLoader, review: Review, choice: Choice
) -> list[tuple[str, str]]:
    """Return the lines of a confirmation dialog. With no lines, one key approves the change."""
    change, warnings = review.change, []
    viewed = loader.review_document.viewed if loader.review_document else 0
    if change.staged and loader.is_sent_back(change.task):
        warnings.append((delivery.SENT_BACK.format(task=change.task), "amber"))
    elif change.staged and change.task in loader.unfinished_tasks:
        warnings.append(
            (f"Task {change.task} is still working, so this may be half done.", "amber")
        )
    if change.kind == Kind.SET and not change.plan.rewrite:
        warnings.append((f"{_count_outcomes(review)}  {describe.totals(change)}", "text"))
        if viewed and (unread := len(review.steps) - viewed):
            warnings.append((f"You have not viewed {unread:,} of them.", "amber"))
        if loader.hides_generated:
            folded = count(loader.hides_generated, "generated file")
            warnings.append((f"That includes {folded}, folded at the end of the diff.", "text"))
        if choice:
            warnings.append(
                (f"Without the {choices.in_words(choice)} that you left out.", "accent")
            )
        warnings += cautions_by_file(review)
        warnings.append(("They are applied together, and one undo takes them back.", "muted"))
    if change.conflict:
        warnings.append(
            ("It overwrites lines that changed on disk. They stay in the history.", "amber")
        )
    if MARKERS in change.warnings:
        warnings.append((f"It {MARKERS}.", "amber"))
    if change.too_large:
        warnings.append((f"It {describe.CANNOT_BE_UNDONE}.", "red"))
    if outdated := loader.choices.among(review.revisions).keys() - choice.keys():
        names = ", ".join(describe.short_path(path, change.root) for path in sorted(outdated))
        warning = f"It includes the hunks that you left out earlier: the diff of {names} is new."
        warnings.append((warning, "amber"))
    return warnings
