"""Compute and cache the net diff of each group of overlapping changes.

The console's list and its review pane share the cache.
"""

import threading
from collections.abc import Sequence
from functools import cached_property
from weakref import WeakValueDictionary

from proxy.change.records import Change, ChangeSummary
from proxy.disk.files import DISK
from proxy.queue.pending import differs
from proxy.queue.sets import net_plan, set_with_plan
from proxy.queue.state import Gate
from proxy.review.file_list import steps_by_path
from proxy.review.pending_change import OverlapGroup


class GroupDiff:
    """This is the net effect of a group of staged changes on the disk as it was at one moment."""

    def __init__(self, gate: Gate, members: Sequence[Change]) -> None:
        self._gate, self._members = gate, members
        self._statuses = disk_statuses(members)
        self.plan = net_plan(gate, members)

    @cached_property
    def for_review(self) -> OverlapGroup:
        """Return the plan with its totals and marks, which are slow and which lists never need."""
        change = set_with_plan(self._gate, self._members, self.plan)
        return OverlapGroup(change, steps_by_path(change))

    def is_current(self, members: Sequence[Change]) -> bool:
        """Return True if neither the changes nor their files are different now."""
        is_altered = any(map(differs, members, self._members))
        return not is_altered and disk_statuses(members) == self._statuses


class NetDiffCache:
    """This cache keeps each group's diff while a view holds it. Several threads may use it."""

    def __init__(self, gate: Gate) -> None:
        self._gate, self._lock = gate, threading.Lock()
        self._known = WeakValueDictionary[tuple[int, ...], GroupDiff]()

    def of(self, members: Sequence[Change]) -> GroupDiff:
        numbers = tuple(member.id for member in members)
        with self._lock:
            known = self._known.get(numbers)
        if known and known.is_current(members):
            return known
        diff = GroupDiff(self._gate, members)  # This is slow, so the lock is not held.
        with self._lock:
            self._known[numbers] = diff
        return diff

    def clear(self) -> None:
        with self._lock:
            self._known.clear()


def disk_statuses(entries: Sequence[ChangeSummary]) -> list[object]:
    """Return a value for each path of the changes, which differs once that path is altered."""
    found = (DISK.stat(path) for entry in entries for path in entry.paths)
    return [s and (s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in found]
