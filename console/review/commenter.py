"""Let the user write comments on the displayed change, and send them to the agent."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from console.diff.change_view import ChangeView
from console.diff.file_diff import NEW, OLD
from console.look import keys
from console.review.loader import ReviewLoader
from console.text import delivery, describe
from console.text.escape import visible, visible_lines
from console.widgets.bars import working
from console.widgets.dialogs import show_problem
from console.widgets.text_prompt import TextPrompt
from proxy.change.comments import PlacedComment, quotation
from proxy.change.records import ChangeSummary
from proxy.frontend import changes, reviews
from proxy.gate import decisions
from proxy.queue.state import Gate
from proxy.review import comments, outbox
from proxy.util.errors import EXPECTED, explain
from proxy.util.units import count

_HINT = "For the agent. It goes with your decision"


class Commenter:
    """Handles the comment keys.

    A key that asks for text always opens its prompt. Otherwise the typed text would run as
    commands.
    """

    def __init__(
        self, gate: Gate, view: ChangeView, loader: ReviewLoader, report: Callable[[str], object]
    ) -> None:
        """`report` is called with a one-line summary of each action."""
        self._gate, self._view, self._loader, self._report = gate, view, loader, report
        self._by = decisions.user_label("console")
        self._drafts: dict[str, str] = {}

    @property
    def unsent(self) -> list[PlacedComment]:
        return self._loader.review_document.unsent if self._loader.review_document else []

    @property
    def comment_at_cursor(self) -> PlacedComment | None:
        diff = self._view.diff
        row = diff.cursor and self._loader.review_document and diff.laid_out.row(diff.cursor.row)
        return row if isinstance(row, PlacedComment) else None

    async def ask_for_comment(self) -> None:
        if placed := self.comment_at_cursor:
            number, hint = placed.comment.id, "Leave this empty to remove the comment"
            ask = partial(TextPrompt, "Edit the comment", hint, "save")
            await self._ask(ask, partial(self._reword, number), placed.comment.text)
        elif about := self._latest_change():
            await self._ask(*self._new_comment(about))

    async def ask_for_changes(self) -> None:
        if not (about := self._latest_change()):
            return
        unsent = reviews.count_unsent(self._gate, about.task)
        title = f"Send back to {visible(about.agent)}"
        if unsent:
            title += f", with {count(unsent, 'comment')}"
        effect = await self._forecast(about) if about.staged else "This call is rejected."
        hint = "Anything to add, if you like" if unsent else "What should be different?"
        ask = partial(TextPrompt, title, hint, "send", note=effect)
        await self._ask(ask, partial(self._request, about))

    async def _forecast(self, about: ChangeSummary) -> str:
        try:
            way = await asyncio.to_thread(reviews.expected_delivery, self._gate, about.task)
        except EXPECTED as error:
            return explain(error)
        return delivery.forecast(way)

    async def remove_at_cursor(self) -> None:
        if not (placed := self.comment_at_cursor):
            show_problem(
                self._view.app, f"Move to a comment with {keys.named('next_line')}, or click it."
            )
            return
        await self._attempt(partial(self._reword, placed.comment.id, ""))

    async def copy_as_prompt(self) -> None:
        await self._attempt(self._copy)

    def warn_if_undelivered(self, gone: Iterable[int]) -> None:
        """After a decision, say how to paste the comments that could not reach their agent.

        The advice is a shell command, because no key copies from a task that has left the queue.
        `gone` lists the tasks that had no agent before the decision. A hook disconnects once it is
        answered, but its client still receives the comments.
        """
        for task in reviews.with_undelivered_comments(self._gate, gone):
            can_resume = reviews.expected_delivery(self._gate, task).way == "resume"
            show_problem(self._view.app, delivery.after_decision(task, can_resume))

    def _new_comment(
        self, about: ChangeSummary
    ) -> tuple[Callable[[str], TextPrompt], Callable[[str], Any]]:
        diff = self._view.diff
        target = diff.target if self._loader.review_document else None
        ids = self._loader.ids
        # Until a set's diff has loaded, the comment cannot be about one of the set's files.
        alone = about.paths[-1:] if len(ids) == 1 else ()
        path = target.path if target else self._loader.first_path or "".join(alone)
        lines = diff.cursor.lines(diff.laid_out) if diff.cursor and target else []
        whole = describe.name(about) if len(ids) == 1 else "the whole set"
        name = describe.short_path(path, about.root) or whole
        add = partial(comments.add, self._gate, about, by=self._by, path=path)
        quote = ""
        side = NEW if any(line.new is not None for line in lines) else OLD
        numbers = [n + 1 for line in lines if (n := line.number(side)) is not None]
        if target and numbers and (texts := lines[0].file.texts):
            span = range(numbers[0], numbers[-1] + 1)
            quote = quotation(lines[0].file.own_lines[side], span[0], span[-1])
            name += f":{span[0]}-{span[-1]}" if len(span) > 1 else f":{span[0]}"
            if side == OLD:
                name += ", as it was"
            add = partial(add, lines=span, content=texts[side], removed=side == OLD)
            add = partial(add, encoding=target.encoding)

        async def save(text: str) -> str:
            if text:
                await asyncio.to_thread(add, text)
                diff.cursor = diff.cursor and replace(diff.cursor, anchor=None)
            return f"Commented on {name}" if text else ""

        quoted = quote.split("\n") if quote else []
        hint = _HINT
        if target and not lines and diff.laid_out.hunks:
            hint = f"On the whole file. For a line, pick it with {keys.named('next_line')} first"
        title = f"Comment on {name}"
        return partial(TextPrompt, title, hint, "save", about=quoted, drafts=self._drafts), save

    async def _reword(self, number: int, text: str) -> str:
        if not text:
            await asyncio.to_thread(reviews.remove_comment, self._gate, number)
            return "Removed the comment"
        await asyncio.to_thread(reviews.reword_comment, self._gate, number, text)
        return "Saved the comment"

    async def _request(self, about: ChangeSummary, text: str) -> str:
        arguments = self._gate, about.task, self._by, text, [about.id]
        with working(self._view.app, "Sending it back"):
            request, way = await asyncio.to_thread(reviews.send_back, *arguments)
        outcome = delivery.outcome(way, about.task, request.comments)
        if not way.cause:
            return f"✓ {outcome}"
        key = keys.named("copy_comments")
        show_problem(self._view.app, f"{way.cause} Press {key} to copy them as a prompt.")
        return outcome

    async def _copy(self) -> str:
        task = about.task if (about := self._latest_change()) else self._loader.latest_task
        placed = await asyncio.to_thread(comments.current, self._gate, task)
        if not (wanted := outbox.latest_round(placed)):
            return "There are no comments to copy"
        # The text will be pasted into a terminal, so an agent's control characters are escaped.
        self._view.app.copy_to_clipboard(visible_lines(outbox.as_prompt(wanted)))
        # Terminals do not report whether the copy succeeded.
        advice = f"If nothing pastes, run: {delivery.prompt_command(task)}"
        self._view.app.notify(advice, markup=False)
        return f"✓ Copied {count(len(wanted), 'comment')} as a prompt"

    def _latest_change(self) -> ChangeSummary | None:
        """Return the newest of the changes that are displayed or being loaded."""
        if self._loader.review:
            return replace(self._loader.review.members[-1], root=self._loader.review.change.root)
        try:
            return changes.summary(self._gate, self._loader.ids[-1]) if self._loader.ids else None
        except EXPECTED as error:
            show_problem(self._view.app, error)
            return None

    async def _ask(
        self,
        question: Callable[[str], TextPrompt],
        act: Callable[[str], Awaitable[str]],
        text: str = "",
    ) -> None:
        async def answered(typed: str) -> None:
            if not await self._attempt(partial(act, typed)) and typed:
                await self._ask(question, act, typed)  # Ask again, so that the text is not lost.

        await question(text).ask(
            self._view.app, lambda t: self._view.run_worker(answered(t), group="talk")
        )

    async def _attempt(self, act: Callable[[], Awaitable[str]]) -> bool:
        try:
            self._report(await act())
        except EXPECTED as error:
            show_problem(self._view.app, error)
            return False
        self._loader.reload()
        return True
