"""Create the new files, folders and links of a `Transaction`, with their owners and modes."""

import errno
import hashlib
import os
import stat
from collections.abc import Callable

from proxy import system
from proxy.change.nodes import File, Folder, Link, Node, walk
from proxy.disk.files import open_content
from proxy.system import file_operations, file_status
from proxy.system.xattrs import write_xattrs
from proxy.util.errors import Refusal
from proxy.util.units import MB

# This kind of function returns the same file, with a source that no step can change.
Saved = Callable[[File], File]


def build(top: str, tree: Node, destination: str, saved: Saved) -> list[str]:
    """Create `tree` at the unused path `top`, and return the paths that have to be flushed.

    An error about an owner or a mode names `destination`, which is the path that the user knows.
    """
    nodes = list(walk(tree, top))
    for path, node in nodes:
        # Each path is private until it gets its own mode, so that a secret is never exposed.
        if isinstance(node, File):
            _write(path, saved(node), 0o600 if node.meta else 0o666)
        elif isinstance(node, Folder):
            os.mkdir(path, system.PRIVATE_FOLDER if node.meta else 0o777)
        elif isinstance(node, Link):
            file_operations.make_link(node.target, path)
        else:
            file_operations.make_special(path, node.type_bits | 0o600)
    for path, node in reversed(nodes):
        try:
            _restore_meta(path, node)
        except OSError as error:
            raise Refusal(
                f"The owner, mode or attributes of {destination}{path.removeprefix(top)} "
                f"cannot be kept: {error.strerror}."
            ) from None
    return [path for path, node in nodes if isinstance(node, File | Folder)]


def _write(path: str, file: File, mode: int) -> None:
    """Create a file, and only append to it, so that a concurrent save is never overwritten."""

    def opener(name: str, flags: int) -> int:
        return os.open(name, flags | os.O_APPEND, mode)

    digest, written = hashlib.sha256(), 0
    with open_content(file) as source, open(path, "xb", opener=opener) as target:
        while chunk := source.read(MB):
            if os.fstat(target.fileno()).st_size > written:
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)
            digest.update(chunk)
            written += target.write(chunk)
    if digest.hexdigest() != file.digest:
        raise Refusal(f"The saved content {file.source!s} is damaged, so it was not written.")


def _restore_meta(path: str, node: Node) -> None:
    if not (meta := node.meta):
        return
    if meta.owner:  # The owner is set first, since changing it clears set-id bits and capabilities.
        file_operations.set_owner(path, meta.owner)
    if isinstance(node, Link):
        return
    if meta.owner and isinstance(node, File | Folder):
        xattrs = {name: bytes.fromhex(value) for name, value in meta.xattrs.items()}
        write_xattrs(path, xattrs)
    if meta.modified is not None:
        os.utime(path, ns=(meta.modified, meta.modified))
    os.chmod(path, meta.mode)
    # The system can drop a set-group-id bit silently, and some file systems ignore any mode.
    mode = file_status.lstat(path).st_mode
    if meta.owner and stat.S_IMODE(mode) != file_status.nearest_mode(stat.S_IFMT(mode) | meta.mode):
        raise OSError(0, f"the system does not allow mode {meta.mode:o} here")
