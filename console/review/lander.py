"""Land a task from the console: approve its displayed set, and commit its work."""

import asyncio
from collections.abc import Callable

from console.diff.change_view import ChangeView
from console.look import keys
from console.review.decider import reasons_to_confirm
from console.review.land_dialog import LandDialog, LandingOffer
from console.review.loader import ReviewLoader
from console.text import landings
from console.text.escape import visible
from console.text.installs import install_advice
from console.widgets.bars import working
from console.widgets.dialogs import show_advice, show_problem
from proxy.gate import decisions
from proxy.landing import land
from proxy.landing.draft import CommitOptions
from proxy.queue.state import Gate
from proxy.review.partial_approval import Choice
from proxy.review.pending_change import Review
from proxy.util.errors import EXPECTED, Refusal

_POLL_SECONDS = 0.05


class Lander:
    """One press of the key that lands a task, from the dialog to the outcome."""

    def __init__(
        self,
        gate: Gate,
        view: ChangeView,
        loader: ReviewLoader,
        report: Callable[[str, str], object],
        task: int,
    ) -> None:
        self._gate, self._view, self._loader = gate, view, loader
        self._report, self._task = report, task
        self._review: Review | None = None
        self._choice: Choice = {}

    async def ask(self) -> None:
        """Open the dialog. The view must have been asked to show the task's set, if it has one."""

        def answered(options: CommitOptions | None) -> None:
            if options:
                self._view.run_worker(self._land(options), group="decide")

        await self._view.app.push_screen(LandDialog(self._task, self._offer), answered)

    @property
    def _revisions(self) -> dict[int, int]:
        return self._review.revisions if self._review else {}

    async def _offer(self) -> LandingOffer:
        notices = []
        if await asyncio.to_thread(land.waiting_set, self._gate, self._task):
            self._review = review = await self._displayed_set()
            self._choice = self._loader.choices.of(review)
            notices = reasons_to_confirm(self._loader, review, self._choice)
        arguments = self._gate, self._task, self._revisions, self._choice
        return LandingOffer(await asyncio.to_thread(land.preview, *arguments), notices)

    async def _displayed_set(self) -> Review:
        """Wait until the view has drawn the set, because only what was shown is approved."""
        while self._loader.is_loading:
            await asyncio.sleep(_POLL_SECONDS)
        review = self._loader.review
        if not (review and review.change.task == self._task and review.change.state == "pending"):
            raise Refusal(f"Task {self._task} has changes that wait. Select them in the queue.")
        if review.is_away:
            raise Refusal(f"{review.problem} Press {keys.named('approve')} to move it here first.")
        if review.problem:
            raise Refusal(f"It cannot be applied now. {review.problem}")
        if not self._view.size.height:
            raise Refusal("There is no room to show the diff. Make the window taller.")
        return review

    async def _land(self, options: CommitOptions) -> None:
        arguments = self._task, self._revisions, decisions.user_label("console"), options
        try:
            with working(self._view.app, f"Landing task {self._task}"):
                landed = await asyncio.to_thread(land.land, self._gate, *arguments, self._choice)
        except EXPECTED as error:
            show_problem(self._view.app, error)
            self._loader.reader.review_cache.forget()
        else:
            if self._review:
                self._loader.choices.forget(self._review)
            show_advice(self._view.app, install_advice(landed.changes))
            project = landed.changes[0].root if landed.changes else ""
            self._report(f"✓ {visible(landings.outcome(self._task, landed))}", project)
        self._loader.reload()
