"""Taking back one step of a `Transaction`, from wherever an error or a crash left it."""

import os
from collections.abc import Callable

from proxy.change.nodes import files_in
from proxy.change.plans import Put, Rename
from proxy.disk.apply.place import (
    Job,
    are_one_file,
    check_folders,
    discard,
    holds,
    is_rewrite,
    move,
    status_of,
)
from proxy.disk.files import DISK
from proxy.system import file_operations, renaming
from proxy.util.errors import Refusal
from proxy.util.units import MB


def put_back(job: Job, step: Put, ran: bool) -> None:
    displaced = status_of(job.displaced)
    if not (displaced or ran or status_of(job.copying)):
        return
    check_folders(step)
    _remove_unfinished_copy(job)
    placed = not status_of(job.built)
    if not displaced:
        _remove_new(job, step, placed)
        return
    is_only_prepared = placed and is_rewrite(step) and holds(job.displaced, step.new)
    if is_only_prepared or are_one_file(job.displaced, step.path):
        file_operations.unlink(job.displaced)
        return
    if placed and step.new and holds(step.path, step.new):
        _withdraw(job, lambda taken: holds(taken, step.new))
    if not status_of(step.path):
        renaming.move_in(job.displaced, step.path)
    elif all(file.hashed for file in files_in(step.old)) and holds(job.displaced, step.old):
        discard(job.built)
        renaming.rename_new(job.displaced, job.built)
        raise Refusal(f"{_left(step.path)} What it held is in the history.")
    else:
        raise Refusal(f"{_left(step.path)} What it held is at {job.displaced}.")


def end_move(job: Job, step: Rename) -> None:
    """Put back what was left under its temporary name, part-way through a move."""
    if are_one_file(job.displaced, step.source):
        file_operations.unlink(job.displaced)
    elif not status_of(step.source):
        renaming.move_in(job.displaced, step.source)
    elif not status_of(step.path):
        renaming.move_in(job.displaced, step.path)
        raise Refusal(f"{_left(step.source)} What it held is at {step.path}.")
    else:
        raise Refusal(f"{_left(step.source)} What it held is at {job.displaced}.")


def move_back(job: Job, step: Rename, surely_ours: bool) -> None:
    check_folders(step)
    ours = status_of(step.path) and (surely_ours or holds(step.path, step.node))
    occupied = status_of(step.source)
    if ours and not occupied and os.path.isdir(os.path.dirname(step.source)):
        move(step.path, step.source, job.displaced)
    elif ours or not occupied:
        raise Refusal(f"{step.path} was not moved back to {step.source}: one of them has changed.")


def finish_link(job: Job) -> bool:
    """Remove the temporary name of a file that was linked in. Returns whether there was one."""
    temporary = job.displaced if isinstance(job.step, Rename) else job.built
    if is_linked := are_one_file(temporary, job.step.path):
        file_operations.unlink(temporary)
    return is_linked


def _remove_unfinished_copy(job: Job) -> None:
    """Remove what `_copy_in` had written, unless somebody else has saved to its name."""
    if not status_of(job.copying):
        return
    path = job.step.path
    if _is_start_of(path, job.copying):
        _withdraw(job, lambda taken: _is_start_of(taken, job.copying))
        discard(job.built)
    os.rename(job.copying, job.built)


def _is_start_of(path: str, whole: str) -> bool:
    if not DISK.kind(path) == DISK.kind(whole) == "file":
        return DISK.node(path) == DISK.node(whole)
    with DISK.open(path) as part, DISK.open(whole) as original:
        while chunk := part.read(MB):
            if chunk != original.read(len(chunk)):
                return False
    return True


def _withdraw(job: Job, is_ours: Callable[[str], bool]) -> None:
    """Move what a step placed back to `.new`. A save that came just before is put back."""
    renaming.rename_new(job.step.path, job.built)
    if not is_ours(job.built):
        renaming.move_in(job.built, job.step.path)


def _remove_new(job: Job, step: Put, placed: bool) -> None:
    if not placed:
        return
    if step.old:
        if step.old != step.new and holds(step.path, step.new):  # as by `git clean`
            raise Refusal(f"{step.path} is left as it is. What it held is in the history.")
    elif holds(step.path, step.new):
        _withdraw(job, lambda taken: holds(taken, step.new))
    elif status_of(step.path) and not step.makes_empty_folder:
        raise Refusal(_left(step.path))


def _left(path: str) -> str:
    return f"{path} was changed by someone else and is left so."
