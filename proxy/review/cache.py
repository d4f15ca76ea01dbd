"""Looking at a large set again and again, at the cost of only what is new in it.

It decides nothing. An approval plans every change anew, and refuses one that is not as shown.
"""

import operator
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from proxy.change.plans import Plan
from proxy.change.records import Change, ChangeSummary
from proxy.disk.overlay import Overlay
from proxy.plan.summary import common_root
from proxy.queue import dependencies
from proxy.queue.feed import PendingChanges
from proxy.queue.overlap_groups import PerGroupCache, overlap_groups
from proxy.queue.pending import differs, up_to_date
from proxy.queue.replan import recheck_in_order
from proxy.queue.state import Gate
from proxy.review.net_diffs import GroupDiff, NetDiffCache, disk_statuses
from proxy.review.pending_change import OverlapGroup, Review, look, reviewed

_REMEMBERED = 3


@dataclass(frozen=True)
class _Memory:
    """Changes that all could be applied, as they were last planned."""

    nets: PerGroupCache[Change, GroupDiff]
    entries: Sequence[ChangeSummary] = ()
    statuses: Sequence[object] = ()  # of their paths on disk, just before that
    members: tuple[Change, ...] = ()
    view: Overlay = field(default_factory=Overlay)
    review: Review | None = None  # of just these members


class ReviewCache:
    """`look`, for a console. Several threads may use it at once."""

    def __init__(self, gate: Gate, diffs: NetDiffCache) -> None:
        self._diffs = diffs
        self._gate, self._pending, self._lock = gate, PendingChanges(gate), threading.Lock()
        self._strands: dict[
            int, dict[int, tuple[ChangeSummary, ...]]
        ] = {}  # by task, then by change
        self._memories: dict[tuple[int, int], _Memory] = {}

    def forget(self) -> None:
        """For when the disk may differ in a way that the status of no listed path shows."""
        self._diffs.clear()
        with self._lock:
            self._memories = {}

    def look(self, ids: Collection[int]) -> Review:
        gate = self._gate
        if not (entries := self._group(ids)):
            return look(gate, ids)
        key = entries[0].task, entries[0].id
        memory = self._memories.get(key)
        if len(entries) > 1 and memory and (longer := self._extended(memory, entries)):
            return self._remember(key, longer)
        statuses = disk_statuses(entries)
        checked = up_to_date(gate, [entry.id for entry in entries])
        members = tuple(change for change, problem in checked if not problem)
        if len(members) < len(entries) or len(overlap_groups(members)) < 2:
            return reviewed(gate, ids, checked)
        view = Overlay().after(step for member in members for step in member.plan.steps)
        nets = PerGroupCache(self._diffs.of)
        return self._remember(key, _Memory(nets, entries, statuses, members, view))

    def _group(self, ids: Collection[int]) -> list[ChangeSummary]:
        """Staged changes with those that they need. Nothing unless all of them are pending."""
        with self._lock:
            for entry in self._pending.poll():
                self._strands.pop(entry.task, None)
            pending, asked = self._pending.by_id, set(ids)
            if not (asked <= pending.keys() and (first := pending[min(asked)]).staged):
                return []
            if (of := self._strands.get(first.task)) is None:
                queue = self._pending.oldest_first()
                staged = [entry for entry in queue if entry.staged and entry.task == first.task]
                if len(staged) == len(asked):
                    return staged
                of = {entry.id: strand for strand in overlap_groups(staged) for entry in strand}
                self._strands[first.task] = of
        near = {entry.id: entry for number in asked if number in of for entry in of[number]}
        entries = [near[number] for number in sorted(near)]
        return entries if near.keys() == asked else dependencies.with_needs(entries, asked)

    def _extended(self, memory: _Memory, entries: Sequence[ChangeSummary]) -> _Memory | None:
        """None unless changes have only been added, and each is just as it was proposed."""
        known = len(memory.entries)
        if len(entries) < known or not all(map(operator.is_, memory.entries, entries)):
            return None
        statuses = disk_statuses(entries)
        if statuses[: len(memory.statuses)] != memory.statuses:
            return None
        if len(entries) == known:
            return memory
        stored = [self._gate.changes.get(entry.id) for entry in entries[known:]]
        checked = list(recheck_in_order(self._gate, stored, memory.view))
        for (change, problem), old in zip(checked, stored, strict=True):
            if (
                problem
                or change.state != "pending"
                or not change.plan.steps
                or differs(change, old)
            ):
                return None
        added = tuple(change for change, _ in checked)
        view = memory.view.after(step for change in added for step in change.plan.steps)
        return _Memory(memory.nets, entries, statuses, memory.members + added, view)

    def _remember(self, key: tuple[int, int], memory: _Memory) -> Review:
        if not (review := memory.review):
            parts = tuple(diff.for_review for diff in memory.nets.of(memory.members))
            review = Review(_sum(self._gate, memory.members, parts), memory.members, "", parts)
        with self._lock:
            others = [(k, known) for k, known in self._memories.items() if k != key]
            self._memories = dict(
                [*others[1 - _REMEMBERED :], (key, replace(memory, review=review))]
            )
        return review


def _sum(gate: Gate, members: Sequence[Change], parts: Sequence[OverlapGroup]) -> Change:
    """The set, to be shown and never applied: its steps are those that are listed."""
    nets = [part.change for part in parts]
    steps = tuple(step for part in parts for here in part.steps.values() for step in here)
    roots = tuple({net.root for net in nets if net.paths})
    return replace(
        nets[0],
        plan=(plan := Plan.of(steps, "utf-8")),
        paths=plan.paths,
        root=common_root(roots, gate.agents.get(members[0].agent_id).roots),
        covers=tuple(member.id for member in members),
        added=sum(net.added for net in nets),
        removed=sum(net.removed for net in nets),
        size=sum(net.size for net in nets),
        files=sum(bool(net.paths) if net.files is None else net.files for net in nets),
        stale=any(net.stale for net in nets),
        conflict=any(net.conflict for net in nets),
        edited=any(net.edited for net in nets),
        undoable=all(net.undoable for net in nets),
        warnings=tuple(dict.fromkeys(warning for net in nets for warning in net.warnings)),
    )
