"""Carry out one step of a `Transaction` on disk, without overwriting a concurrent save.

Where the file system has no atomic swap, the old file is moved aside and checked. The new file is
then hard-linked into place, which fails if somebody has saved to that name meanwhile.

Where the file system has no hard links either, the new file is created and written under its final
name, and `….new` is called `….copy` until the write is done. A file that has to be moved or put
back there is copied in the same way, and `….old` is called `….move` meanwhile.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from proxy import system
from proxy.change.nodes import File, Node, files_in, mode_of
from proxy.change.plans import Put, Rename, Step, paths_of_step
from proxy.disk.apply.temporary_trees import Saved, build
from proxy.disk.files import DISK, kind_of
from proxy.disk.nofollow import remove_tree
from proxy.system import case_folding, file_operations, file_status, flushing, open_files, renaming
from proxy.util.errors import Refusal
from proxy.util.units import MB

_LARGEST_COPY = 50 * MB
_DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class ChangedOnDisk(Refusal):
    """The disk changed between the last check and the write."""

    def __init__(self, path: str) -> None:
        super().__init__(f"{path} changed while the change was being applied.")


@dataclass(frozen=True)
class Job:
    """A step, with the temporary paths of its new content and of the content that it displaces."""

    step: Step
    built: str
    displaced: str
    copying: str  # `built` is renamed to this path while it is copied to the step's path.
    moving: str  # `displaced` is renamed to this path while it is copied to its final name.


def place(job: Job, saved: Saved) -> None:
    """Carry out the job's step. Raise `ChangedOnDisk` if the disk is not as the step expects."""
    step = job.step
    check_folders(step)
    try:
        if isinstance(step, Rename):
            move(job, step.source, step.path)
            return
        if step.in_place:
            if not has_mode(step.path, step.old):
                raise ChangedOnDisk(step.path)
            change_mode(step.path, step.new)
            return
        if is_rewrite(step) and not holds(step.path, step.old):
            raise ChangedOnDisk(step.path)
        swapped = is_rewrite(step) and _swap(job)
        if step.old and not swapped:
            renaming.rename_new(step.path, job.displaced)
        # The old content is checked after the move, when nobody can save to its name any more.
        if step.old and not holds(job.displaced, step.old):
            raise ChangedOnDisk(step.path)
        if step.new and not swapped and not renaming.link_in(job.built, step.path):
            _copy_in(job, step.new, saved)
    except (FileExistsError, FileNotFoundError):
        raise ChangedOnDisk(step.path) from None


def move(job: Job, source: str, target: str) -> None:
    """Move `source` to `target`. Raise FileExistsError if somebody has saved to `target`."""
    # Many file systems do nothing when a rename changes only the case or the Unicode form.
    changes_only_spelling = DISK.other_spelling(target) == source
    if changes_only_spelling or not renaming.rename_exclusively(source, target):
        # Linking from the source and then removing the source could lose a concurrent save.
        renaming.rename_new(source, job.displaced)
        case_folding.clear_listing_cache()
        move_displaced(job, target)


def move_displaced(job: Job, path: str) -> None:
    """Move the displaced file to `path`. Raise FileExistsError if somebody has saved there."""
    if renaming.link_in(job.displaced, path):
        return
    if _can_be_copied(job.displaced) and _move_by_copying(job, path):
        return
    renaming.rename_new(job.displaced, path)


def abandon_move(job: Job) -> None:
    """Remove the partial copy that `move_displaced` left, unless somebody else saved there."""
    if not status_of(job.moving):
        return
    check_folders(job.step)
    for path in paths_of_step(job.step):
        if is_start_of(path, job.moving):
            discard(job.built)
            withdraw(job, path, lambda taken: is_start_of(taken, job.moving))
    # A `Put` keeps its `.new` file, which shows that the step is not done.
    if isinstance(job.step, Rename):
        discard(job.built)
    os.rename(job.moving, job.displaced)


def withdraw(job: Job, path: str, is_ours: Callable[[str], bool]) -> None:
    """Move what a step placed at `path` to `.new`, but put it back if it is somebody's save."""
    renaming.rename_new(path, job.built)
    if not is_ours(job.built):
        renaming.move_to_unused_name(job.built, path)


def is_start_of(path: str, whole: str) -> bool:
    """Return True if the file `path` is a prefix of the file `whole`. Other kinds must be equal."""
    if not DISK.kind(path) == DISK.kind(whole) == "file":
        return DISK.node(path) == DISK.node(whole)
    with DISK.open(path) as part, DISK.open(whole) as original:
        while chunk := part.read(MB):
            if chunk != original.read(len(chunk)):
                return False
    return True


def _can_be_copied(path: str) -> bool:
    """Return True if copying the file is quick, and the copy can replace the original.

    A file that is open for writing does not qualify, since its writer would keep using the
    original.
    """
    status = file_status.lstat(path)
    if not stat.S_ISREG(status.st_mode):
        return stat.S_ISLNK(status.st_mode)
    if status.st_size > _LARGEST_COPY or status.st_nlink > 1 or not os.access(path, os.R_OK):
        return False
    return not any(open_files.open_for_writing({path: status}))


def _move_by_copying(job: Job, path: str) -> bool:
    """Move the displaced file to `path` by copying it.

    Return False, and leave no copy, if the disk is full or the owner cannot be kept.
    """
    os.rename(job.displaced, job.moving)
    sync_folders([job])
    original = DISK.node(job.moving)
    assert original
    try:
        flushing.sync(build(path, original, path, lambda file: file))
        if not holds(path, original):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)
    except FileExistsError:
        os.rename(job.moving, job.displaced)
        raise
    except (OSError, Refusal) as error:
        if isinstance(error, OSError) and error.errno not in _DISK_FULL_ERRORS:
            raise
        abandon_move(job)
        return False
    sync_folders([job])
    file_operations.unlink(job.moving)
    return True


def _copy_in(job: Job, new: Node, saved: Saved) -> None:
    """Create and write the new content directly at the step's path.

    Without hard links, exclusive creation is the only way to take a name and replace nothing.
    """
    path = job.step.path
    os.rename(job.built, job.copying)
    sync_folders([job])
    flushing.sync(build(path, new, path, saved))
    if not holds(path, new):
        raise ChangedOnDisk(path)
    sync_folders([job])
    file_operations.unlink(job.copying)


def _swap(job: Job) -> bool:
    """Replace a file so that other programs never see it missing. Return False if unsupported."""
    path = job.step.path
    if system.WINDOWS:
        return renaming.replace_keeping(path, job.built, job.displaced)
    os.rename(job.built, job.displaced)
    if renaming.exchange(path, job.displaced):
        return True
    os.rename(job.displaced, job.built)
    return False


def is_rewrite(step: Put) -> bool:
    """Return True if the step replaces a file with a different file."""
    return isinstance(step.old, File) and isinstance(step.new, File) and step.old != step.new


def has_mode(folder: str, node: Node | None) -> bool:
    """Return True if `folder` is a folder with the node's mode, as far as the system keeps it."""
    status = status_of(folder)
    if not (status and node):
        return False
    return status.st_mode == stat.S_IFDIR | file_status.nearest_mode(stat.S_IFDIR | mode_of(node))


def change_mode(folder: str, node: Node | None) -> bool:
    """Give the folder the node's mode. Return False if the path is not a folder or has a link."""
    if not (node and os.path.realpath(folder) == folder and os.path.isdir(folder)):
        return False
    os.chmod(folder, mode_of(node))
    return True


def check_folders(step: Step) -> None:
    """Raise `ChangedOnDisk` if a folder above the step's paths has become a link."""
    for folder in map(os.path.dirname, paths_of_step(step)):
        if os.path.realpath(folder) != folder:
            raise ChangedOnDisk(folder)


def status_of(path: str) -> os.stat_result | None:
    try:
        return DISK.stat(path)
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:  # A temporary name may be longer than the real name.
            raise
        return None


def are_hard_links(temporary: str, path: str) -> bool:
    """Return True if the two paths are hard links to the same file."""
    one = status_of(temporary)
    other = one and status_of(path)
    return bool(one and other and one.st_nlink > 1 and os.path.samestat(one, other))


def holds(path: str, node: Node | None) -> bool:
    """Return True if the tree at `path` equals `node`. None stands for a missing path."""
    if not status_of(path):
        return node is None
    hashed = all(file.hashed for file in files_in(node))
    return (DISK.node(path) if hashed else DISK.outline(path)) == node


def discard(path: str) -> None:
    """Remove the file or folder at `path`, if there is one."""
    if not (status := status_of(path)):
        return
    if kind_of(status) == "folder":
        remove_tree(path)
    else:
        file_operations.unlink(path)


def sync_folders(jobs: Iterable[Job]) -> None:
    """Flush the folders that the jobs change, and drop the cached folder listings."""
    case_folding.clear_listing_cache()
    folders = {os.path.dirname(end) for job in jobs for end in paths_of_step(job.step)}
    flushing.sync([folder for folder in folders if os.path.isdir(folder)])
