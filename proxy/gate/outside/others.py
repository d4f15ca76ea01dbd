"""A checkpoint with other tasks' work laid on it: the root as it would be without one task."""

import hashlib
from collections.abc import Iterable

from proxy.change.differences import Difference, differing
from proxy.change.kinds import Kind
from proxy.change.merge import merge
from proxy.change.nodes import File
from proxy.change.plans import Rename
from proxy.change.records import Change
from proxy.change.text import is_binary
from proxy.change.trees import Branch, Entry, Leaf, Tree, entry_at, joined, planted, same
from proxy.disk.files import read
from proxy.errors import Refusal
from proxy.gate.gate import Gate
from proxy.gate.outside.replay import covered_name, placed


class OthersWork:
    def __init__(self, gate: Gate, root: str, saved: Entry | None, now: Tree) -> None:
        self._gate, self._root, self._now = gate, root, now
        self.top = saved
        self.tasks: set[int] = set()
        self.entangled: list[str] = []  # where it cannot be told apart, so that all of it stays
        self._merged: dict[str, bytes] = {}

    def keep(self, changes: Iterable[Change], but: int) -> None:
        for change in changes:
            if change.task in (0, but) or change.state != "applied" or change.kind == Kind.UNDO:
                continue
            self.tasks.add(change.task)
            for step in change.plan.steps:
                if isinstance(step, Rename):
                    self._move(step)
                elif put := placed(step, self._root, self._now):
                    for difference in differing(put.was, put.now, put.path):
                        self._put(difference)
        for path in self.entangled:
            self._plant(path, self._now.at(path))

    def source(self, path: str, digest: str) -> bytes | str:
        return self._merged.get(digest, self._gate.blobs.path(digest))

    def _move(self, step: Rename) -> None:
        source, target = (covered_name(end, self._root) for end in (step.source, step.path))
        moved = None if source is None else entry_at(self.top, source)
        if source is not None:
            self._plant(source, None)
        if target is not None:
            self._plant(target, moved or self._now.at(target))
        self.entangled = [
            joined(target, path[len(source) + 1 :]).rstrip("/")
            if source and target and f"{path}/".startswith(f"{source}/")
            else path
            for path in self.entangled
        ]

    def _put(self, theirs: Difference) -> None:
        path, was, now, _ = theirs
        here = entry_at(self.top, path)
        if isinstance(here, Branch) and isinstance(now, Branch):
            self._plant(path, Branch(now.mode if was else here.mode, here.entries))
            for name, entry in now.entries.items():
                self._put(Difference(joined(path, name), None, entry))
        elif not (was and now) or same(here, was) or same(here, now):
            self._plant(path, now)
        elif merged := self._merge(was, here, now):
            self._plant(path, merged)
        elif path not in self.entangled:
            self.entangled.append(path)

    def _merge(self, was: Entry, here: Entry | None, now: Entry) -> Leaf | None:
        if not here or not all(isinstance(e, Leaf) and e.is_file for e in (was, here, now)):
            return None
        digests = [entry.content.hex() for entry in (was, here, now)]
        try:
            base, ours, theirs = (read(File(d, 0, None, self.source("", d))) for d in digests)
        except Refusal:  # pruned
            return None
        if (
            any(map(is_binary, (base, ours, theirs)))
            or (merged := merge(base, ours, theirs)).conflicts
        ):
            return None
        digest = hashlib.sha256(merged.data)
        self._merged[digest.hexdigest()] = merged.data
        mode = here.mode if was.mode == now.mode else now.mode
        return Leaf(mode, len(merged.data), digest.digest())

    def _plant(self, path: str, entry: Entry | None) -> None:
        self.top = planted(self.top, path, entry, like=self._now.top)
