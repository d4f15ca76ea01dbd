"""Applying steps to users' files, whole or not at all. Nothing else changes those files.

New content is built beside its place, as `….new`, and renamed in. What it displaces stays beside
it, as `….old`, until the store has recorded the change. So until then any number of steps can be
taken back by renames alone, which need no free space, and which a later process can do after a
crash: the temporary names follow from the token and the steps.

A `.new` or a `.copy` is always ours to remove. An `.old` or a `.move` may be somebody's only copy.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from proxy.change.nodes import Node
from proxy.change.plans import Put, Rename, Step, ends, opens
from proxy.disk import case_collisions
from proxy.disk.apply.place import (
    Job,
    abandon_move,
    are_one_file,
    change_mode,
    check_folders,
    discard,
    has_mode,
    holds,
    place,
    status_of,
    sync_folders,
)
from proxy.disk.apply.roll_back import end_move, finish_link, move_back, put_back
from proxy.disk.apply.temporary_trees import Saved, build
from proxy.disk.files import DISK, TEMP_PREFIX
from proxy.system import flushing
from proxy.util.errors import EXPECTED, Refusal
from proxy.util.paths import ancestors


class Transaction:
    """No step may move or remove a folder that an earlier step displaced something in.

    `inodes` tells, after a crash, whether a rename's source is still the one that was to move.
    """

    def __init__(
        self, token: str, steps: Sequence[Step], inodes: Mapping[str, int] | None = None
    ) -> None:
        self._inodes = inodes or {}
        self._placed: int | None = None  # how many steps ran, where this process knows it
        self._jobs = []
        for number in case_collisions.order(steps):
            step = steps[number]
            stem = os.path.join(os.path.dirname(step.path), f"{TEMP_PREFIX}{token}-{number}")
            names = (f"{stem}.{ending}" for ending in ("new", "old", "copy", "move"))
            self._jobs.append(Job(step, *names))
        self._last_at = {job.step.path: job for job in self._jobs}

    def run(self, saved: Saved = lambda file: file) -> None:
        """After a failure, `roll_back`. After success, record it, then `clean_up`."""
        placed = 0
        try:
            for batch in _batches(self._jobs):
                built = [path for job in batch for path in _build(job, saved)]
                with _naming(batch[0].step):
                    flushing.sync(built)
                for job in batch:
                    with _naming(job.step):
                        place(job, saved)
                        placed += 1  # first, so that a sync that fails takes the step back
                        for step in _mode_steps([job]):
                            flushing.sync([step.path])
            sync_folders(self._jobs)
        except EXPECTED:  # not an interrupt, which may come between a step and its count
            self._placed = placed
            raise
        self._placed = placed

    def is_complete(self) -> bool:
        """After a crash: whether every step had run. If so, they are synced."""
        for job in self._jobs:
            finish_link(job)
        if any(status_of(job.moving) for job in self._jobs) or not all(self._may_have_run()):
            return False
        later: set[str] = set()
        for job in reversed(self._jobs):
            if not self._has_run(job, built_on=job.step.path in later):
                return False
            later.update(path for end in ends(job.step) for path in (end, *ancestors(end)))
        sync_folders(self._jobs)
        return True

    def roll_back(self) -> list[str]:
        """Returns what it had to leave. After an error it can be called again."""
        problems = []
        for number, job in enumerate(self._jobs):
            abandon_move(job)
            if finish_link(job) and self._placed is not None:
                self._placed = number + 1
        for job, ran in reversed(list(zip(self._jobs, self._may_have_run(), strict=True))):
            try:
                if isinstance(job.step, Put) and job.step.in_place:
                    if ran and has_mode(job.step.path, job.step.new):
                        _set_mode(job.step.path, job.step.old)
                elif isinstance(job.step, Put):
                    put_back(job, job.step, ran)
                elif status_of(job.displaced):
                    end_move(job, job.step)
                elif ran:
                    move_back(job, job.step, surely_ours=self._placed is not None)
            except Refusal as refusal:
                problems.append(str(refusal))
            discard(job.built)
        sync_folders(self._jobs)
        return problems

    def clean_up(self) -> None:
        displacing = [job for job in self._jobs if isinstance(job.step, Put) and job.step.old]
        littered = {f for job in displacing for f in ancestors(job.displaced)}
        closed = [step for step in _mode_steps(self._jobs) if not opens(step)]
        closed = [step for step in closed if step.path in littered]
        for step in reversed(closed):  # nothing can be removed from a read-only folder
            _set_mode(step.path, step.old)
        for job in displacing:
            discard(job.displaced)
        for step in closed:
            _set_mode(step.path, step.new)
        sync_folders(displacing)

    def _may_have_run(self) -> list[bool]:
        """Where a rename has not run, what looks like a later step's work is the original."""
        if self._placed is not None:
            return [number < self._placed for number in range(len(self._jobs))]
        unmoved: set[str] = set()
        found = []
        for job in self._jobs:
            step = job.step
            ran = all(unmoved.isdisjoint((end, *ancestors(end))) for end in ends(step))
            if isinstance(step, Rename) and (
                not ran or status_of(job.displaced) or self._is_unmoved(step)
            ):
                ran = False
                unmoved.update(ends(step))
            found.append(ran)
        return found

    def _is_unmoved(self, step: Rename) -> bool:
        if self._is_source(step.source, step) and not self._is_refilled(step):
            return not self._is_source(step.path, step)
        return not status_of(step.path) and holds(step.source, step.node)  # FAT renumbers its files

    def _is_refilled(self, step: Rename) -> bool:
        """Whether another step has put its file at the source. A move by copying frees the source's
        inode number, so that file may have the same one."""
        other = self._last_at.get(step.source)
        if not other or holds(step.source, step.node):
            return False
        new = other.step.node if isinstance(other.step, Rename) else other.step.new
        return bool(status_of(other.copying)) or holds(step.source, new)

    def _is_source(self, path: str, step: Rename) -> bool:
        status = status_of(path)
        return status is not None and status.st_ino == self._inodes.get(step.source)

    def _has_run(self, job: Job, built_on: bool) -> bool:
        step = job.step
        if isinstance(step, Rename):
            return built_on or self._is_source(step.path, step) or holds(step.path, step.node)
        if step.in_place:
            return has_mode(step.path, step.new)
        if status_of(job.built) or status_of(job.copying):
            return False
        if status_of(job.displaced):
            is_back = not built_on and are_one_file(job.displaced, step.path)
            return not is_back and holds(job.displaced, step.old)
        if step.makes_empty_folder:
            return built_on or DISK.kind(step.path) == "folder"
        return step.old != step.new and holds(step.path, step.new)


def source_inodes(steps: Iterable[Step]) -> dict[str, int]:
    sources = (step.source for step in steps if isinstance(step, Rename))
    return {source: status.st_ino for source in sources if (status := status_of(source))}


def _batches(jobs: Iterable[Job]) -> Iterator[list[Job]]:
    """Steps that can all be built before any is placed. A full disk is met early that way."""
    batch: list[Job] = []
    changing: set[str] = set()
    for job in jobs:
        if not changing.isdisjoint(ancestors(job.step.path)):
            yield batch
            batch, changing = [], set()
        batch.append(job)
        changing.update(ends(job.step))
    yield batch


@contextmanager
def _naming(step: Step) -> Iterator[None]:
    """A temporary name in an error would mean nothing to the person."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, step.path) from None


def _build(job: Job, saved: Saved) -> list[str]:
    step = job.step
    if not (isinstance(step, Put) and step.new) or step.in_place:
        return []
    check_folders(step)
    with _naming(step):
        return build(job.built, step.new, step.path, saved)


def _mode_steps(jobs: Iterable[Job]) -> list[Put]:
    return [job.step for job in jobs if isinstance(job.step, Put) and job.step.in_place]


def _set_mode(folder: str, node: Node | None) -> None:
    if change_mode(folder, node):
        flushing.sync([folder])
