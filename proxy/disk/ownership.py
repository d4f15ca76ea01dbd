"""Check whether this process can make a change while keeping the owners and modes of files.

A file is replaced by a new one, which only root can give to another user. So a file that this
process may write is not always one whose owner it can keep.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import replace

from proxy.change.marks.concerns import Concern, Mark
from proxy.change.nodes import Folder, Meta, Node, transform, walk
from proxy.change.plans import Put, Rename, Step
from proxy.disk.files import DISK, Files
from proxy.system import privileges
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors

_SET_ID = stat.S_ISUID | stat.S_ISGID
_FILE_CAPABILITIES = "security.capability"


def check(files: Files, steps: Iterable[Step]) -> None:
    """Refuse now the steps that the system would otherwise refuse only after approval."""
    for step in steps:
        if isinstance(step, Rename):
            _check_removable(files, step.source, files.leaf(step.source))
            elsewhere = os.path.dirname(step.source) != os.path.dirname(step.path)
            if elsewhere and isinstance(step.node, Folder) and not files.writable(step.source):
                raise Refusal(f"{step.source} is read-only, so it cannot move to another folder.")
        elif step.in_place:
            if step.old and not _is_ours(step.old):
                raise Refusal(f"{step.path} belongs to another user, so its mode cannot change.")
        else:
            for path in paths_with_foreign_owner(step.path, step.new):
                raise Refusal(
                    f"The owner, mode or attributes of {path} cannot be kept: Writegate would put "
                    "a new file in its place, and only root could give it those of this one. "
                    "Leave this change to the person."
                )
            _check_removable(files, step.path, step.old)
            for path, folder in walk(step.old, step.path):
                if isinstance(folder, Folder) and folder.meta and folder.meta.mode & stat.S_ISVTX:
                    for name, node in folder.entries.items():
                        _check_removable(files, os.path.join(path, name), node)


def marks(concern: Concern, trees: Iterable[tuple[str, Node | None]]) -> list[Mark]:
    """Return one mark that names the paths in these trees that another user owns, if any."""
    if not (paths := [path for top, tree in trees for path in paths_with_foreign_owner(top, tree)]):
        return []
    others = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
    return [Mark(concern, (min(paths) + others,))]


def paths_with_foreign_owner(top: str, tree: Node | None) -> Iterator[str]:
    """Yield the paths in a tree whose owner, mode or attributes this process could not recreate."""
    destination = _Destination(top)
    return (path for path, node in walk(tree, top) if destination.allowed(node) != node.meta)


def with_allowed_owners(step: Step) -> Step:
    """Return the step with the closest owners and modes that this process can set."""
    if not (isinstance(step, Put) and step.new) or step.in_place:
        return step
    destination = _Destination(step.path)
    return replace(step, new=transform(step.new, lambda n: replace(n, meta=destination.allowed(n))))


class _Destination:
    """The place where a tree will be built, which decides who owns its new files at first."""

    def __init__(self, top: str) -> None:
        self._top, self._identity = top, privileges.identity()
        self._owners: dict[tuple[int, int], tuple[int, int]] = {}

    def allowed(self, node: Node) -> Meta | None:
        """Return the metadata closest to the node's that this process can set."""
        meta = node.meta
        if not (meta and meta.owner and self._identity):
            return meta
        if meta.owner == self._identity and _FILE_CAPABILITIES not in meta.xattrs:
            return meta
        if meta.owner not in self._owners:
            self._owners[meta.owner] = self._closest_owner(meta.owner, self._identity)
        owner, mode, xattrs = self._owners[meta.owner], meta.mode, meta.xattrs
        if owner != meta.owner and not isinstance(node, Folder):
            mode &= ~_SET_ID  # Otherwise the program would run as the current user.
        if owner[1] != meta.owner[1]:  # The new group gets no permission that other users lacked.
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
        if mode & stat.S_ISGID and not (privileges.is_member(owner[1]) or privileges.has("fsetid")):
            mode &= ~stat.S_ISGID
        if _FILE_CAPABILITIES in xattrs and not privileges.has("setfcap"):
            xattrs = {name: value for name, value in xattrs.items() if name != _FILE_CAPABILITIES}
        return replace(meta, owner=owner, mode=mode, xattrs=xattrs)

    def _closest_owner(self, owner: tuple[int, int], identity: tuple[int, int]) -> tuple[int, int]:
        if privileges.can_give_to(owner):
            return owner
        folder = next(path for path in ancestors(self._top) if DISK.kind(path) == "folder")
        if privileges.has_fixed_owners(folder):
            return owner
        given = privileges.group_of_new_files(folder)
        return identity[0], owner[1] if privileges.is_member(owner[1]) else given


def _check_removable(files: Files, path: str, node: Node | None) -> None:
    """Refuse to take another user's file from another user's sticky folder, such as /tmp."""
    folder = files.leaf(os.path.dirname(path)) if node and not _is_ours(node) else None
    if folder and folder.meta and folder.meta.mode & stat.S_ISVTX and not _is_ours(folder):
        raise Refusal(
            f"{path} belongs to another user, and its folder has the sticky bit, "
            "so it cannot be moved, replaced or deleted."
        )


def _is_ours(node: Node) -> bool:
    owner, identity = node.meta and node.meta.owner, privileges.identity()
    return not (owner and identity) or owner[0] == identity[0] or privileges.has("fowner")
