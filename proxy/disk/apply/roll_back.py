"""Roll back one step of a `Transaction`, from whatever state an error or a crash left it in."""

import os

from proxy.change.nodes import files_in
from proxy.change.plans import Put, Rename
from proxy.disk.apply.place import (
    Job,
    are_hard_links,
    check_folders,
    discard,
    holds,
    is_rewrite,
    is_start_of,
    move,
    move_displaced,
    status_of,
    withdraw,
)
from proxy.system import file_operations, renaming
from proxy.util.errors import Refusal


def put_back(job: Job, step: Put, ran: bool) -> None:
    """Roll back a `Put`. `ran` says whether the step may have run.

    Raise `Refusal`, and leave the path alone, if somebody else has changed it since.
    """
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
    if is_only_prepared or are_hard_links(job.displaced, step.path):
        file_operations.unlink(job.displaced)
        return
    if placed and step.new and holds(step.path, step.new):
        withdraw(job, step.path, lambda taken: holds(taken, step.new))
    if not status_of(step.path):
        move_displaced(job, step.path)
    elif all(file.hashed for file in files_in(step.old)) and holds(job.displaced, step.old):
        discard(job.built)
        renaming.rename_new(job.displaced, job.built)
        raise Refusal(f"{_changed_by_other(step.path)} What it held is in the history.")
    else:
        raise Refusal(f"{_changed_by_other(step.path)} What it held is at {job.displaced}.")


def undo_partial_move(job: Job, step: Rename) -> None:
    """Restore a file that an interrupted move left under its temporary name."""
    if are_hard_links(job.displaced, step.source):
        file_operations.unlink(job.displaced)
    elif not status_of(step.source):
        move_displaced(job, step.source)
    elif not status_of(step.path):
        move_displaced(job, step.path)
        raise Refusal(f"{_changed_by_other(step.source)} What it held is at {step.path}.")
    else:
        raise Refusal(f"{_changed_by_other(step.source)} What it held is at {job.displaced}.")


def move_back(job: Job, step: Rename, surely_ours: bool) -> None:
    """Roll back a finished move. `surely_ours` skips the check of the moved content."""
    check_folders(step)
    ours = status_of(step.path) and (surely_ours or holds(step.path, step.node))
    occupied = status_of(step.source)
    if ours and not occupied and os.path.isdir(os.path.dirname(step.source)):
        move(job, step.path, step.source)
    elif ours or not occupied:
        raise Refusal(f"{step.path} was not moved back to {step.source}: one of them has changed.")


def finish_link(job: Job) -> bool:
    """Remove the temporary name of a file that was hard-linked into place.

    Return True if the file still had that name.
    """
    temporary = job.displaced if isinstance(job.step, Rename) else job.built
    if is_linked := are_hard_links(temporary, job.step.path):
        file_operations.unlink(temporary)
    return is_linked


def _remove_unfinished_copy(job: Job) -> None:
    """Remove the partial copy that `_copy_in` left, unless somebody else has saved to its name."""
    if not status_of(job.copying):
        return
    path = job.step.path
    if is_start_of(path, job.copying):
        withdraw(job, path, lambda taken: is_start_of(taken, job.copying))
        discard(job.built)
    os.rename(job.copying, job.built)


def _remove_new(job: Job, step: Put, placed: bool) -> None:
    if not placed:
        return
    if step.old:
        # The `.old` file was removed, for example by `git clean`.
        if step.old != step.new and holds(step.path, step.new):
            raise Refusal(f"{step.path} is left as it is. What it held is in the history.")
    elif holds(step.path, step.new):
        withdraw(job, step.path, lambda taken: holds(taken, step.new))
    elif status_of(step.path) and not step.makes_empty_folder:
        raise Refusal(_changed_by_other(step.path))


def _changed_by_other(path: str) -> str:
    return f"{path} was changed by someone else and is left as it is."
