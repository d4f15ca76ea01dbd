"""The only code that changes users' files.

New content is built beside its place, as `….new`, and renamed in. What it displaces stays beside
it, as `….old`, until the store has recorded the change. So until then any number of steps can be
taken back by renames alone, which need no free space, and which a later process can do after a
crash: the temporary names follow from the token and the steps.

Where the file system has no atomic swap, the old file is moved aside and checked, and the new one
is linked in, which fails if somebody has saved to that name meanwhile. Where it has no hard links
either, the new file is created at its name and written there, and `….new` is called `….copy`
until that is done.

A `.new` or a `.copy` is always ours to remove. An `.old` may be somebody's only copy.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from proxy import spelling, system
from proxy.change.nodes import File, Node, files_in
from proxy.change.plans import Put, Rename, Step, ends, opens
from proxy.disk import twins
from proxy.disk.building import Saved, build, remove
from proxy.disk.files import DISK, TEMP_PREFIX
from proxy.disk.overlay import mode_of
from proxy.errors import EXPECTED, Refusal
from proxy.paths import ancestors
from proxy.units import MB


class Changed(Refusal):
    """The disk changed between the last check and the write."""

    def __init__(self, path: str) -> None:
        super().__init__(f"{path} changed while the change was being applied.")


@dataclass(frozen=True)
class _Job:
    """A step, with the temporary names of what it builds and of what it displaces."""

    step: Step
    built: str
    displaced: str
    copying: str  # The name of what was built, while a copy of it is written at the step's path.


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
        for number in twins.order(steps):
            step = steps[number]
            stem = os.path.join(os.path.dirname(step.path), f"{TEMP_PREFIX}{token}-{number}")
            self._jobs.append(_Job(step, f"{stem}.new", f"{stem}.old", f"{stem}.copy"))

    def run(self, saved: Saved = lambda file: file) -> None:
        """After a failure, `roll_back`. After success, record it, then `clean_up`."""
        placed = 0
        try:
            for batch in _batches(self._jobs):
                built = [path for job in batch for path in _build(job, saved)]
                with _naming(batch[0].step):
                    system.sync(built)
                for job in batch:
                    with _naming(job.step):
                        _place(job, saved)
                        placed += 1  # first, so that a sync that fails takes the step back
                        for step in _mode_steps([job]):
                            system.sync([step.path])
            _sync_folders(self._jobs)
        except EXPECTED:  # not an interrupt, which may come between a step and its count
            self._placed = placed
            raise
        self._placed = placed

    def is_complete(self) -> bool:
        """After a crash: whether every step had run. If so, they are synced."""
        for job in self._jobs:
            _finish_link(job)
        if not all(self._may_have_run()):
            return False
        later: set[str] = set()
        for job in reversed(self._jobs):
            if not self._has_run(job, built_on=job.step.path in later):
                return False
            later.update(path for end in ends(job.step) for path in (end, *ancestors(end)))
        _sync_folders(self._jobs)
        return True

    def roll_back(self) -> list[str]:
        """Returns what it had to leave. After an error it can be called again."""
        problems = []
        for number, job in enumerate(self._jobs):
            if _finish_link(job) and self._placed is not None:
                self._placed = number + 1
        for job, ran in reversed(list(zip(self._jobs, self._may_have_run(), strict=True))):
            try:
                if isinstance(job.step, Put) and job.step.in_place:
                    if ran and _has_mode(job.step.path, job.step.new):
                        _set_mode(job.step.path, job.step.old)
                elif isinstance(job.step, Put):
                    _put_back(job, job.step, ran)
                elif _stat(job.displaced):
                    _end_move(job, job.step)
                elif ran:
                    _move_back(job, job.step, surely_ours=self._placed is not None)
            except Refusal as refusal:
                problems.append(str(refusal))
            _discard(job.built)
        _sync_folders(self._jobs)
        return problems

    def clean_up(self) -> None:
        displacing = [job for job in self._jobs if isinstance(job.step, Put) and job.step.old]
        littered = {f for job in displacing for f in ancestors(job.displaced)}
        closed = [step for step in _mode_steps(self._jobs) if not opens(step)]
        closed = [step for step in closed if step.path in littered]
        for step in reversed(closed):  # nothing can be removed from a read-only folder
            _set_mode(step.path, step.old)
        for job in displacing:
            _discard(job.displaced)
        for step in closed:
            _set_mode(step.path, step.new)
        _sync_folders(displacing)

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
                not ran or _stat(job.displaced) or self._is_unmoved(step)
            ):
                ran = False
                unmoved.update(ends(step))
            found.append(ran)
        return found

    def _is_unmoved(self, step: Rename) -> bool:
        if self._is_source(step.source, step):
            return not self._is_source(step.path, step)
        return not _stat(step.path) and _holds(step.source, step.node)  # FAT renumbers its files

    def _is_source(self, path: str, step: Rename) -> bool:
        status = _stat(path)
        return status is not None and status.st_ino == self._inodes.get(step.source)

    def _has_run(self, job: _Job, built_on: bool) -> bool:
        step = job.step
        if isinstance(step, Rename):
            return built_on or self._is_source(step.path, step) or _holds(step.path, step.node)
        if step.in_place:
            return _has_mode(step.path, step.new)
        if _stat(job.built) or _stat(job.copying):
            return False
        if _stat(job.displaced):
            is_back = not built_on and _are_one_file(job.displaced, step.path)
            return not is_back and _holds(job.displaced, step.old)
        if step.makes_empty_folder:
            return built_on or DISK.kind(step.path) == "folder"
        return step.old != step.new and _holds(step.path, step.new)


def source_inodes(steps: Iterable[Step]) -> dict[str, int]:
    sources = (step.source for step in steps if isinstance(step, Rename))
    return {source: status.st_ino for source in sources if (status := _stat(source))}


def _batches(jobs: Iterable[_Job]) -> Iterator[list[_Job]]:
    """Steps that can all be built before any is placed. A full disk is met early that way."""
    batch: list[_Job] = []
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


def _build(job: _Job, saved: Saved) -> list[str]:
    step = job.step
    if not (isinstance(step, Put) and step.new) or step.in_place:
        return []
    _check_folders(step)
    with _naming(step):
        return build(job.built, step.new, step.path, saved)


def _place(job: _Job, saved: Saved) -> None:
    step = job.step
    _check_folders(step)
    try:
        if isinstance(step, Rename):
            _move(step.source, step.path, job.displaced)
            return
        if step.in_place:
            if not _has_mode(step.path, step.old):
                raise Changed(step.path)
            _change_mode(step.path, step.new)
            return
        if _is_rewrite(step) and not _holds(step.path, step.old):
            raise Changed(step.path)
        swapped = _is_rewrite(step) and _swap(job)
        if step.old and not swapped:
            system.rename_new(step.path, job.displaced)
        # Only now can nobody save to it any more.
        if step.old and not _holds(job.displaced, step.old):
            raise Changed(step.path)
        if step.new and not swapped and not system.link_in(job.built, step.path):
            _copy_in(job, step.new, saved)
    except (FileExistsError, FileNotFoundError):
        raise Changed(step.path) from None


def _move(source: str, target: str, spare: str) -> None:
    is_respelling = DISK.twin(target) == source  # Many disks take that for no change at all.
    if is_respelling or not system.rename_exclusively(source, target):
        # Linking from the source and then removing it would remove a save to the source.
        system.rename_new(source, spare)
        spelling.forget()
        system.move_in(spare, target)


def _copy_in(job: _Job, new: Node, saved: Saved) -> None:
    """With no hard links, only creating a file can take a name without replacing what has it."""
    path = job.step.path
    os.rename(job.built, job.copying)
    _sync_folders([job])
    system.sync(build(path, new, path, saved))
    if not _holds(path, new):
        raise Changed(path)
    _sync_folders([job])
    system.unlink(job.copying)


def _remove_unfinished_copy(job: _Job) -> None:
    """Remove what `_copy_in` had written, unless somebody else has saved to its name."""
    if not _stat(job.copying):
        return
    path = job.step.path
    if _is_start_of(path, job.copying):
        _withdraw(job, lambda taken: _is_start_of(taken, job.copying))
        _discard(job.built)
    os.rename(job.copying, job.built)


def _is_start_of(path: str, whole: str) -> bool:
    if not DISK.kind(path) == DISK.kind(whole) == "file":
        return DISK.node(path) == DISK.node(whole)
    with DISK.open(path) as part, DISK.open(whole) as original:
        while chunk := part.read(MB):
            if chunk != original.read(len(chunk)):
                return False
    return True


def _finish_link(job: _Job) -> bool:
    """Remove the temporary name of a file that was linked in. Returns whether there was one."""
    temporary = job.displaced if isinstance(job.step, Rename) else job.built
    if is_linked := _are_one_file(temporary, job.step.path):
        system.unlink(temporary)
    return is_linked


def _end_move(job: _Job, step: Rename) -> None:
    """Put back what was left under its temporary name, part-way through a move."""
    if _are_one_file(job.displaced, step.source):
        system.unlink(job.displaced)
    elif not _stat(step.source):
        system.move_in(job.displaced, step.source)
    elif not _stat(step.path):
        system.move_in(job.displaced, step.path)
        raise Refusal(f"{_left(step.source)} What it held is at {step.path}.")
    else:
        raise Refusal(f"{_left(step.source)} What it held is at {job.displaced}.")


def _withdraw(job: _Job, is_ours: Callable[[str], bool]) -> None:
    """Move what a step placed back to `.new`. A save that came just before is put back."""
    system.rename_new(job.step.path, job.built)
    if not is_ours(job.built):
        system.move_in(job.built, job.step.path)


def _mode_steps(jobs: Iterable[_Job]) -> list[Put]:
    return [job.step for job in jobs if isinstance(job.step, Put) and job.step.in_place]


def _has_mode(folder: str, node: Node | None) -> bool:
    status = _stat(folder)
    if not (status and node):
        return False
    return status.st_mode == stat.S_IFDIR | system.nearest_mode(stat.S_IFDIR | mode_of(node))


def _change_mode(folder: str, node: Node | None) -> bool:
    if not (node and os.path.realpath(folder) == folder and os.path.isdir(folder)):
        return False
    os.chmod(folder, mode_of(node))
    return True


def _set_mode(folder: str, node: Node | None) -> None:
    if _change_mode(folder, node):
        system.sync([folder])


def _is_rewrite(step: Put) -> bool:
    return isinstance(step.old, File) and isinstance(step.new, File) and step.old != step.new


def _swap(job: _Job) -> bool:
    """Replace a file so that editors and builds see the old one or the new, and never none."""
    path = job.step.path
    if system.WINDOWS:
        return system.replace_keeping(path, job.built, job.displaced)
    os.rename(job.built, job.displaced)
    if system.exchange(path, job.displaced):
        return True
    os.rename(job.displaced, job.built)
    return False


def _put_back(job: _Job, step: Put, ran: bool) -> None:
    displaced = _stat(job.displaced)
    if not (displaced or ran or _stat(job.copying)):
        return
    _check_folders(step)
    _remove_unfinished_copy(job)
    placed = not _stat(job.built)
    if not displaced:
        _remove_new(job, step, placed)
        return
    is_only_prepared = placed and _is_rewrite(step) and _holds(job.displaced, step.new)
    if is_only_prepared or _are_one_file(job.displaced, step.path):
        system.unlink(job.displaced)
        return
    if placed and step.new and _holds(step.path, step.new):
        _withdraw(job, lambda taken: _holds(taken, step.new))
    if not _stat(step.path):
        system.move_in(job.displaced, step.path)
    elif all(file.hashed for file in files_in(step.old)) and _holds(job.displaced, step.old):
        _discard(job.built)
        system.rename_new(job.displaced, job.built)
        raise Refusal(f"{_left(step.path)} What it held is in the history.")
    else:
        raise Refusal(f"{_left(step.path)} What it held is at {job.displaced}.")


def _remove_new(job: _Job, step: Put, placed: bool) -> None:
    if not placed:
        return
    if step.old:
        if step.old != step.new and _holds(step.path, step.new):  # as by `git clean`
            raise Refusal(f"{step.path} is left as it is. What it held is in the history.")
    elif _holds(step.path, step.new):
        _withdraw(job, lambda taken: _holds(taken, step.new))
    elif _stat(step.path) and not step.makes_empty_folder:
        raise Refusal(_left(step.path))


def _move_back(job: _Job, step: Rename, surely_ours: bool) -> None:
    _check_folders(step)
    ours = _stat(step.path) and (surely_ours or _holds(step.path, step.node))
    occupied = _stat(step.source)
    if ours and not occupied and os.path.isdir(os.path.dirname(step.source)):
        _move(step.path, step.source, job.displaced)
    elif ours or not occupied:
        raise Refusal(f"{step.path} was not moved back to {step.source}: one of them has changed.")


def _left(path: str) -> str:
    return f"{path} was changed by someone else and is left so."


def _check_folders(step: Step) -> None:
    for folder in map(os.path.dirname, ends(step)):
        if os.path.realpath(folder) != folder:
            raise Changed(folder)


def _stat(path: str) -> os.stat_result | None:
    try:
        return DISK.stat(path)
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:  # a temporary name may be longer than the real one
            raise
        return None


def _are_one_file(temporary: str, path: str) -> bool:
    one = _stat(temporary)
    other = one and _stat(path)
    return bool(one and other and one.st_nlink > 1 and os.path.samestat(one, other))


def _holds(path: str, node: Node | None) -> bool:
    if not _stat(path):
        return node is None
    hashed = all(file.hashed for file in files_in(node))
    return (DISK.node(path) if hashed else DISK.outline(path)) == node


def _discard(path: str) -> None:
    if _stat(path):
        remove(path)


def _sync_folders(jobs: Iterable[_Job]) -> None:
    spelling.forget()
    folders = {os.path.dirname(end) for job in jobs for end in ends(job.step)}
    system.sync([folder for folder in folders if os.path.isdir(folder)])
