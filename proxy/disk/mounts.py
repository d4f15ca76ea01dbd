"""Find mount points, refuse to move them, and tell whether a disk has been unmounted."""

import os
from collections.abc import Iterable

from proxy.change.nodes import Folder, Node, walk
from proxy.disk.files import DISK, Files
from proxy.system import file_status
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors


def file_system(files: Files, folder: str) -> tuple[int, int | None]:
    """Return an id that is equal for two folders if a rename can move a file between them."""
    origins = filter(None, map(files.origin, (folder, *ancestors(folder))))
    real = next(path for path in origins if DISK.stat(path))
    return os.lstat(real).st_dev, file_status.mount_id(real)


def refuse_mount_points(files: Files, top: str, node: Node | None) -> None:
    """Refuse a tree that contains a mount point.

    A mount point cannot be renamed, and removing it would empty the mounted disk.
    """
    for path, found in walk(node, top):
        is_folder = isinstance(found, Folder)
        # A container may mount a single file. A file's device number does not show that, since on
        # overlayfs any file may have a different one.
        if (is_folder or path == top) and (real := files.origin(path)):
            is_mounted = file_status.mount_id(real) != file_status.mount_id(os.path.dirname(real))
            if is_mounted or (is_folder and os.path.ismount(real)):
                raise Refusal(f"{path} is a mount point, which cannot be moved or replaced.")


def mount_points(paths: Iterable[str]) -> list[str]:
    """Return the mount points above these paths, apart from the root of the file system."""
    devices: dict[str, int] = {}
    for folder in {folder for path in paths for folder in ancestors(path)}:
        try:
            devices[folder] = os.lstat(folder).st_dev
        except OSError:  # The change is about to create this folder.
            continue
    return sorted(f for f, device in devices.items() if devices.get(os.path.dirname(f)) != device)


def first_missing(root: str, mounts: Iterable[str]) -> str | None:
    """Return the first mount point that is no longer mounted, or `root` if that is missing.

    An unmounted disk leaves either nothing or an empty folder.
    """
    for folder in mounts:
        if not os.path.isdir(folder) or not (os.path.ismount(folder) or os.listdir(folder)):
            return folder
    return None if os.path.isdir(root) else root
