"""Cache the review of a large set, so that showing it again plans only its new changes.

The cache decides nothing. An approval plans every change again, and refuses a change that is not as
it was shown.
"""

import operator
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from proxy.change.plans import Plan
from proxy.change.records import Change, ChangeSummary
from proxy.disk.overlay import Overlay
from proxy.plan.summary import common_root
from proxy.queue import dependencies, task_branch
from proxy.queue.feed import PendingChanges
from proxy.queue.overlap_groups import PerGroupCache, overlap_groups
from proxy.queue.pending import bring_up_to_date, differs
from proxy.queue.replan import recheck_in_order
from proxy.queue.state import Gate
from proxy.review.net_diffs import GroupDiff, NetDiffCache, disk_statuses
from proxy.review.pending_change import OverlapGroup, Review, build_review, load_review

_MOST_CACHED_SETS = 3


@dataclass(frozen=True)
class _CachedSet:
    """A cached set holds changes that could all be applied, as they were last planned."""

    nets: PerGroupCache[Change, GroupDiff]
    entries: Sequence[ChangeSummary] = ()
    statuses: Sequence[object] = ()  # These are of the paths on disk, just before the planning.
    members: tuple[Change, ...] = ()
    view: Overlay = field(default_factory=Overlay)
    review: Review | None = None  # This review covers exactly these members.


class ReviewCache:
    """Cache the results of `load_review` for a console. Several threads may use the cache."""

    def __init__(self, gate: Gate, diffs: NetDiffCache) -> None:
        self._diffs = diffs
        self._gate, self._pending, self._lock = gate, PendingChanges(gate), threading.Lock()
        # The outer keys are task ids, and the inner keys are change ids.
        self._groups: dict[int, dict[int, tuple[ChangeSummary, ...]]] = {}
        self._cached_sets: dict[tuple[int, int], _CachedSet] = {}

    def forget(self) -> None:
        """Clear the cache, in case the disk differs in a way that no path's status shows."""
        self._diffs.clear()
        with self._lock:
            self._cached_sets = {}

    def load(self, ids: Collection[int]) -> Review:
        gate = self._gate
        if not (entries := self._with_needs(ids)):
            return load_review(gate, ids)
        key = entries[0].task, entries[0].id
        cached = None if task_branch.away(gate, entries[0].task) else self._cached_sets.get(key)
        if len(entries) > 1 and cached and (longer := self._extend(cached, entries)):
            return self._store(key, longer)
        statuses = disk_statuses(entries)
        checked = bring_up_to_date(gate, [entry.id for entry in entries])
        members = tuple(change for change, problem in checked if not problem)
        if len(members) < len(entries) or len(overlap_groups(members)) < 2:
            return build_review(gate, ids, checked)
        view = Overlay().after(step for member in members for step in member.plan.steps)
        nets = PerGroupCache(self._diffs.of)
        return self._store(key, _CachedSet(nets, entries, statuses, members, view))

    def _with_needs(self, ids: Collection[int]) -> list[ChangeSummary]:
        """Return these staged changes and those they need, or [] unless all are pending."""
        with self._lock:
            for entry in self._pending.poll():
                self._groups.pop(entry.task, None)
            pending, asked = self._pending.by_id, set(ids)
            if not (asked <= pending.keys() and (first := pending[min(asked)]).staged):
                return []
            if (group_by_id := self._groups.get(first.task)) is None:
                queue = self._pending.oldest_first()
                staged = [entry for entry in queue if entry.staged and entry.task == first.task]
                if len(staged) == len(asked):
                    return staged
                group_by_id = {
                    entry.id: group for group in overlap_groups(staged) for entry in group
                }
                self._groups[first.task] = group_by_id
        near = {
            entry.id: entry
            for number in asked
            if number in group_by_id
            for entry in group_by_id[number]
        }
        entries = [near[number] for number in sorted(near)]
        return entries if near.keys() == asked else dependencies.with_needs(entries, asked)

    def _extend(self, cached: _CachedSet, entries: Sequence[ChangeSummary]) -> _CachedSet | None:
        """Return the cached set with the new entries added.

        Return None unless changes have only been added, and each is still as it was proposed.
        """
        known = len(cached.entries)
        if len(entries) < known or not all(map(operator.is_, cached.entries, entries)):
            return None
        statuses = disk_statuses(entries)
        if statuses[: len(cached.statuses)] != cached.statuses:
            return None
        if len(entries) == known:
            return cached
        stored = [self._gate.changes.get(entry.id) for entry in entries[known:]]
        checked = recheck_in_order(self._gate, stored, cached.view)
        for (change, problem), old in zip(checked, stored, strict=True):
            if (
                problem
                or change.state != "pending"
                or not change.plan.steps
                or differs(change, old)
            ):
                return None
        added = tuple(change for change, _ in checked)
        view = cached.view.after(step for change in added for step in change.plan.steps)
        return _CachedSet(cached.nets, entries, statuses, cached.members + added, view)

    def _store(self, key: tuple[int, int], cached: _CachedSet) -> Review:
        if not (review := cached.review):
            parts = tuple(diff.for_review for diff in cached.nets.of(cached.members))
            review = Review(
                _combine_groups(self._gate, cached.members, parts), cached.members, "", parts
            )
        with self._lock:
            others = [(k, known) for k, known in self._cached_sets.items() if k != key]
            self._cached_sets = dict(
                [*others[1 - _MOST_CACHED_SETS :], (key, replace(cached, review=review))]
            )
        return review


def _combine_groups(gate: Gate, members: Sequence[Change], parts: Sequence[OverlapGroup]) -> Change:
    """Return the whole set for display. It has the listed steps, and must never be applied."""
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
