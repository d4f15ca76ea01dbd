"""What a staging agent sees: the disk with its own pending changes on top."""

from proxy.change.plans import Step
from proxy.change.records import Change, Entry
from proxy.disk.files import DISK, Files
from proxy.disk.overlay import Overlay
from proxy.gate.gate import Gate


class Stage:
    def __init__(self, gate: Gate, agent_id: int) -> None:
        self.files: Files = DISK
        self.news: dict[int, Entry] = {}  # what did not go as proposed, until the agent is told
        self._gate, self._agent_id = gate, agent_id
        self._steps: dict[int, tuple[Step, ...]] = {}
        self._undone: set[int] = set()
        self._version = gate.db.version()

    def add(self, change: Change) -> None:
        # As stored, so that content is read from the store and not from memory or its source.
        steps = self._steps[change.id] = self._gate.changes.get(change.id).plan.steps
        self.files = (self.files if isinstance(self.files, Overlay) else Overlay()).after(steps)

    def take_news(self) -> list[Entry]:
        return [self.news.pop(number) for number in list(self.news)]

    def catch_up(self) -> None:
        version = self._gate.db.version()
        if not (self._changed() or (self._steps and self._gate.journal.busy())):
            self._version = version
            return
        with self._gate.exclusive():  # so that the disk and the queue agree
            version, before = self._gate.db.version(), dict(self._steps)
            for entry in self._changed():
                self._follow(entry)
            if self._steps != before:
                steps = (step for planned in self._steps.values() for step in planned)
                self.files = Overlay().after(steps) if self._steps else DISK
            self._version = version

    def _changed(self) -> list[Entry]:
        changed = self._gate.changes.changed_since(self._version)
        return [entry for entry in changed if entry.agent_id == self._agent_id and entry.staged]

    def _follow(self, entry: Entry) -> None:
        if entry.state == "pending":
            self._steps[entry.id] = self._gate.changes.get(entry.id).plan.steps
            return
        self._steps.pop(entry.id, None)
        if entry.state == "undone":
            self._undone.add(entry.id)
        remarkable = entry.note or entry.state != "applied" or entry.id in self._undone
        if remarkable and not entry.part_of:
            self.news[entry.id] = entry
