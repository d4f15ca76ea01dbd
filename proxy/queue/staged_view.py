"""Give a staging agent its view of the files: the disk with its pending changes on top."""

from proxy.change.plans import Step
from proxy.change.records import Change, ChangeSummary
from proxy.disk.files import DISK, Files
from proxy.disk.overlay import Overlay
from proxy.queue import dependencies
from proxy.queue.feed import ChangeFeed
from proxy.queue.state import Gate


class StagedView:
    """This is one task's view of the files, which follows the decisions on the task's changes."""

    def __init__(self, gate: Gate, agent_id: int) -> None:
        self.files: Files = DISK
        self._gate, self._task = gate, gate.agents.get(agent_id).task
        self._steps: dict[int, tuple[Step, ...]] = {}
        self._included: set[int] = set()
        self._version = gate.db.version()
        self._update_steps(dependencies.staged_in(gate, self._task))

    @property
    def steps(self) -> list[Step]:
        """Return the steps of all the task's staged changes, in order."""
        return [step for number in sorted(self._steps) for step in self._steps[number]]

    @property
    def scanned_steps(self) -> list[Step]:
        """Return `steps` without those of included changes, whose paths no scan enters."""
        numbers = sorted(self._steps.keys() - self._included)
        return [step for number in numbers for step in self._steps[number]]

    def add(self, change: Change) -> None:
        # Use the stored steps, so that content is read from the store and not from memory or from
        # its source file.
        steps = self._steps[change.id] = self._gate.changes.get(change.id).plan.steps
        self.files = (self.files if isinstance(self.files, Overlay) else Overlay()).after(steps)

    def catch_up(self) -> None:
        feed = ChangeFeed(self._gate, since=self._version)
        if self._staged_in_task(feed.poll()) or (self._steps and self._gate.journal.busy()):
            # The changes are read again under the lock, where the disk and the queue agree.
            with self._gate.exclusive():
                feed = ChangeFeed(self._gate, since=self._version)
                self._update_steps(self._staged_in_task(feed.poll()))
        self._version = feed.version

    def _staged_in_task(self, entries: list[ChangeSummary]) -> list[ChangeSummary]:
        return [entry for entry in entries if entry.task == self._task and entry.staged]

    def _update_steps(self, entries: list[ChangeSummary]) -> None:
        before = dict(self._steps)
        self._included |= {entry.id for entry in entries if entry.is_included}
        for entry in entries:
            if entry.state == "pending":
                self._steps[entry.id] = self._gate.changes.get(entry.id).plan.steps
            else:
                self._steps.pop(entry.id, None)
        if self._steps != before:
            self.files = Overlay().after(self.steps) if self._steps else DISK
