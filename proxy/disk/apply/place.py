"""Carrying out one step of a `Transaction`, without overwriting what somebody saves meanwhile.

Where the file system has no atomic swap, the old file is moved aside and checked, and the new one
is linked in, which fails if somebody has saved to that name meanwhile. Where it has no hard links
either, the new file is created at its name and written there, and `….new` is called `….copy`
until that is done.
"""

import errno
import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass

from proxy import system
from proxy.change.nodes import File, Node, files_in, mode_of
from proxy.change.plans import Put, Rename, Step, ends
from proxy.disk.apply.temporary_trees import Saved, build
from proxy.disk.files import DISK
from proxy.disk.nofollow import remove_tree
from proxy.system import case_folding, file_operations, file_status, flushing, renaming
from proxy.util.errors import Refusal


class Changed(Refusal):
    """The disk changed between the last check and the write."""

    def __init__(self, path: str) -> None:
        super().__init__(f"{path} changed while the change was being applied.")


@dataclass(frozen=True)
class Job:
    """A step, with the temporary names of what it builds and of what it displaces."""

    step: Step
    built: str
    displaced: str
    copying: str  # The name of what was built, while a copy of it is written at the step's path.


def place(job: Job, saved: Saved) -> None:
    step = job.step
    check_folders(step)
    try:
        if isinstance(step, Rename):
            move(step.source, step.path, job.displaced)
            return
        if step.in_place:
            if not has_mode(step.path, step.old):
                raise Changed(step.path)
            change_mode(step.path, step.new)
            return
        if is_rewrite(step) and not holds(step.path, step.old):
            raise Changed(step.path)
        swapped = is_rewrite(step) and _swap(job)
        if step.old and not swapped:
            renaming.rename_new(step.path, job.displaced)
        # Only now can nobody save to it any more.
        if step.old and not holds(job.displaced, step.old):
            raise Changed(step.path)
        if step.new and not swapped and not renaming.link_in(job.built, step.path):
            _copy_in(job, step.new, saved)
    except (FileExistsError, FileNotFoundError):
        raise Changed(step.path) from None


def move(source: str, target: str, spare: str) -> None:
    is_respelling = DISK.twin(target) == source  # Many disks take that for no change at all.
    if is_respelling or not renaming.rename_exclusively(source, target):
        # Linking from the source and then removing it would remove a save to the source.
        renaming.rename_new(source, spare)
        case_folding.forget()
        renaming.move_in(spare, target)


def _copy_in(job: Job, new: Node, saved: Saved) -> None:
    """With no hard links, only creating a file can take a name without replacing what has it."""
    path = job.step.path
    os.rename(job.built, job.copying)
    sync_folders([job])
    flushing.sync(build(path, new, path, saved))
    if not holds(path, new):
        raise Changed(path)
    sync_folders([job])
    file_operations.unlink(job.copying)


def _swap(job: Job) -> bool:
    """Replace a file so that editors and builds see the old one or the new, and never none."""
    path = job.step.path
    if system.WINDOWS:
        return renaming.replace_keeping(path, job.built, job.displaced)
    os.rename(job.built, job.displaced)
    if renaming.exchange(path, job.displaced):
        return True
    os.rename(job.displaced, job.built)
    return False


def is_rewrite(step: Put) -> bool:
    return isinstance(step.old, File) and isinstance(step.new, File) and step.old != step.new


def has_mode(folder: str, node: Node | None) -> bool:
    status = status_of(folder)
    if not (status and node):
        return False
    return status.st_mode == stat.S_IFDIR | file_status.nearest_mode(stat.S_IFDIR | mode_of(node))


def change_mode(folder: str, node: Node | None) -> bool:
    if not (node and os.path.realpath(folder) == folder and os.path.isdir(folder)):
        return False
    os.chmod(folder, mode_of(node))
    return True


def check_folders(step: Step) -> None:
    for folder in map(os.path.dirname, ends(step)):
        if os.path.realpath(folder) != folder:
            raise Changed(folder)


def status_of(path: str) -> os.stat_result | None:
    try:
        return DISK.stat(path)
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:  # a temporary name may be longer than the real one
            raise
        return None


def are_one_file(temporary: str, path: str) -> bool:
    one = status_of(temporary)
    other = one and status_of(path)
    return bool(one and other and one.st_nlink > 1 and os.path.samestat(one, other))


def holds(path: str, node: Node | None) -> bool:
    if not status_of(path):
        return node is None
    hashed = all(file.hashed for file in files_in(node))
    return (DISK.node(path) if hashed else DISK.outline(path)) == node


def discard(path: str) -> None:
    if (kind := DISK.kind(path)) == "folder":
        remove_tree(path)
    elif kind:
        file_operations.unlink(path)


def sync_folders(jobs: Iterable[Job]) -> None:
    case_folding.forget()
    folders = {os.path.dirname(end) for job in jobs for end in ends(job.step)}
    flushing.sync([folder for folder in folders if os.path.isdir(folder)])
