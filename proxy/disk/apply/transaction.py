"""Apply a list of steps to the user's files, all or none, and recover after a crash.

No other code changes those files. New content is built beside its destination, as `….new`, and is
renamed into place. The displaced content stays beside it, as `….old`, until the store has recorded
the change. Until then, any number of steps can be rolled back by renames alone, which need no free
space. A later process can do that after a crash, because the temporary names follow from the token
and the steps.

A `.new` or a `.copy` is always safe to remove. An `.old` or a `.move` may be somebody's only copy.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from proxy.change.nodes import Node
from proxy.change.plans import Put, Rename, Step, gives_owner_access, paths_of_step
from proxy.disk import case_collisions
from proxy.disk.apply.place import (
    Job,
    abandon_move,
    are_hard_links,
    change_mode,
    check_folders,
    discard,
    has_mode,
    holds,
    place,
    status_of,
    sync_folders,
)
from proxy.disk.apply.roll_back import finish_link, move_back, put_back, undo_partial_move
from proxy.disk.apply.temporary_trees import Saved, build
from proxy.disk.files import DISK, TEMP_PREFIX
from proxy.system import flushing
from proxy.util import write_progress
from proxy.util.errors import EXPECTED, Refusal
from proxy.util.paths import ancestors


class Transaction:
    """A list of steps that are applied, or rolled back, together.

    No step may move or remove a folder in which an earlier step displaced something. After a crash,
    `inodes` tells whether a rename's source is still the file that was to be moved.
    """

    def __init__(
        self, token: str, steps: Sequence[Step], inodes: Mapping[str, int] | None = None
    ) -> None:
        self._inodes = inodes or {}
        # This counts the steps that ran. It is None if this process does not know the count.
        self._placed: int | None = None
        self._jobs = []
        for number in case_collisions.order(steps):
            step = steps[number]
            stem = os.path.join(os.path.dirname(step.path), f"{TEMP_PREFIX}{token}-{number}")
            names = (f"{stem}.{ending}" for ending in ("new", "old", "copy", "move"))
            self._jobs.append(Job(step, *names))
        self._last_job_by_path = {job.step.path: job for job in self._jobs}

    def run(self, saved: Saved = lambda file: file) -> None:
        """Carry out every step.

        After a failure, call `roll_back`. After success, record the change and call `clean_up`.
        """
        placed = 0
        try:
            for batch in _batches(self._jobs):
                built: list[str] = []
                for number, job in enumerate(batch, placed + 1):
                    built += _build(job, saved)
                    write_progress.report(number, len(self._jobs))
                with _errors_naming_path(batch[0].step):
                    flushing.sync(built)
                for job in batch:
                    with _errors_naming_path(job.step):
                        place(job, saved)
                        # The step is counted first, so that a failed flush rolls it back too.
                        placed += 1
                        for step in _mode_steps([job]):
                            flushing.sync([step.path])
            sync_folders(self._jobs)
        except EXPECTED:
            # An interrupt is not caught, since it may come between a step and its count.
            self._placed = placed
            raise
        self._placed = placed

    def is_complete(self) -> bool:
        """Return True if every step had run before a crash, and in that case flush the folders."""
        for job in self._jobs:
            finish_link(job)
        if any(status_of(job.moving) for job in self._jobs) or not all(self._may_have_run()):
            return False
        later: set[str] = set()
        for job in reversed(self._jobs):
            if not self._has_run(job, has_later_step=job.step.path in later):
                return False
            later.update(path for end in paths_of_step(job.step) for path in (end, *ancestors(end)))
        sync_folders(self._jobs)
        return True

    def roll_back(self) -> list[str]:
        """Undo the steps that ran, and return a message for each step that could not be undone.

        This method can be called again after an error.
        """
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
                    undo_partial_move(job, job.step)
                elif ran:
                    move_back(job, job.step, surely_ours=self._placed is not None)
            except Refusal as refusal:
                problems.append(str(refusal))
            discard(job.built)
        sync_folders(self._jobs)
        return problems

    def clean_up(self) -> None:
        """Delete the displaced content. The steps can no longer be rolled back afterwards."""
        displacing = [job for job in self._jobs if isinstance(job.step, Put) and job.step.old]
        folders_with_leftovers = {f for job in displacing for f in ancestors(job.displaced)}
        restricting = [step for step in _mode_steps(self._jobs) if not gives_owner_access(step)]
        restricting = [step for step in restricting if step.path in folders_with_leftovers]
        # Nothing can be removed from a read-only folder, so each gets its old mode for a moment.
        for step in reversed(restricting):
            _set_mode(step.path, step.old)
        for job in displacing:
            discard(job.displaced)
        for step in restricting:
            _set_mode(step.path, step.new)
        sync_folders(displacing)

    def _may_have_run(self) -> list[bool]:
        """Return, for each job, whether its step may have run.

        If a rename has not run, no later step on its paths has, even if the files look as if one
        had.
        """
        if self._placed is not None:
            return [number < self._placed for number in range(len(self._jobs))]
        unmoved: set[str] = set()
        found = []
        for job in self._jobs:
            step = job.step
            ran = all(unmoved.isdisjoint((end, *ancestors(end))) for end in paths_of_step(step))
            if isinstance(step, Rename) and (
                not ran or status_of(job.displaced) or self._is_unmoved(step)
            ):
                ran = False
                unmoved.update(paths_of_step(step))
            found.append(ran)
        return found

    def _is_unmoved(self, step: Rename) -> bool:
        if self._is_source(step.source, step) and not self._is_refilled(step):
            return not self._is_source(step.path, step)
        # The content is compared too, because FAT changes the inode numbers of its files.
        return not status_of(step.path) and holds(step.source, step.node)

    def _is_refilled(self, step: Rename) -> bool:
        """Return True if another step has put its file at this rename's source.

        A move by copying frees the source's inode number, so the new file may have the same number.
        """
        other = self._last_job_by_path.get(step.source)
        if not other or holds(step.source, step.node):
            return False
        new = other.step.node if isinstance(other.step, Rename) else other.step.new
        return bool(status_of(other.copying)) or holds(step.source, new)

    def _is_source(self, path: str, step: Rename) -> bool:
        status = status_of(path)
        return status is not None and status.st_ino == self._inodes.get(step.source)

    def _has_run(self, job: Job, has_later_step: bool) -> bool:
        step = job.step
        if isinstance(step, Rename):
            return has_later_step or self._is_source(step.path, step) or holds(step.path, step.node)
        if step.in_place:
            return has_mode(step.path, step.new)
        if status_of(job.built) or status_of(job.copying):
            return False
        if status_of(job.displaced):
            is_back = not has_later_step and are_hard_links(job.displaced, step.path)
            return not is_back and holds(job.displaced, step.old)
        if step.makes_empty_folder:
            return has_later_step or DISK.kind(step.path) == "folder"
        return step.old != step.new and holds(step.path, step.new)


def source_inodes(steps: Iterable[Step]) -> dict[str, int]:
    """Return the inode number of each rename's source, by path."""
    sources = (step.source for step in steps if isinstance(step, Rename))
    return {source: status.st_ino for source in sources if (status := status_of(source))}


def _batches(jobs: Iterable[Job]) -> Iterator[list[Job]]:
    """Group the jobs into batches whose content can all be built before any step is placed.

    A full disk is then noticed early.
    """
    batch: list[Job] = []
    changing: set[str] = set()
    for job in jobs:
        if not changing.isdisjoint(ancestors(job.step.path)):
            yield batch
            batch, changing = [], set()
        batch.append(job)
        changing.update(paths_of_step(job.step))
    if batch:
        yield batch


@contextmanager
def _errors_naming_path(step: Step) -> Iterator[None]:
    """Make any OSError name the step's path, since a temporary name means nothing to the user."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, step.path) from None


def _build(job: Job, saved: Saved) -> list[str]:
    step = job.step
    if not (isinstance(step, Put) and step.new) or step.in_place:
        return []
    check_folders(step)
    with _errors_naming_path(step):
        return build(job.built, step.new, step.path, saved)


def _mode_steps(jobs: Iterable[Job]) -> list[Put]:
    return [job.step for job in jobs if isinstance(job.step, Put) and job.step.in_place]


def _set_mode(folder: str, node: Node | None) -> None:
    if change_mode(folder, node):
        flushing.sync([folder])
