"""Tell which real repository a private `.git` stands for, wherever the command has moved it."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from proxy.disk.files import Files
from proxy.disk.git.repository import Repository
from proxy.disk.nofollow import NoFollowDir
from proxy.util.errors import EXPECTED
from proxy.util.paths import relative, within
from proxy.workspace.git.create import create_private
from proxy.workspace.git.refs import read_small

_LABEL = "writegate-origin"


class RepositoryLabel(NamedTuple):
    """Names the real repository that a private `.git` stands for. The command can forge a label."""

    identity: str = ""
    work_tree: str = ""  # This is where the work tree was when the workspace was made.

    def put_in(self, private: str) -> None:
        Path(private, _LABEL).write_bytes(os.fsencode(f"{self.identity} {self.work_tree}"))


def is_unchanged_after_move(files: NoFollowDir, private: str, scratch: str) -> bool:
    """Return whether a private `.git` has moved, and still equals its real repository.

    A move by copying gives every file a new time, so only the content can tell.
    """
    origin = label_of(files, private).work_tree
    if not within(origin, files.root) or origin == os.path.dirname(private):
        return False
    with suppress(*EXPECTED), TemporaryDirectory(dir=scratch) as fresh:
        if repository := Repository.at(origin):
            create_private(repository, origin, fresh, sandboxed=False)
            return _checksums(files, private) == _checksums(NoFollowDir(fresh, fresh), fresh)
    return False


def _checksums(files: NoFollowDir, private: str) -> dict[str, bytes]:
    """Leave out the files that differ between two private copies of one repository."""
    paths = {relative(path, private): path for path in files.files_under(private)}
    return {
        name: hashlib.sha256(read_small(files, path)).digest()
        for name, path in paths.items()
        if name not in ("index", _LABEL, "objects/info/alternates")
    }


def label_of(files: Files, private: str) -> RepositoryLabel:
    text = os.fsdecode(read_small(files, os.path.join(private, _LABEL)))
    identity, _, work_tree = text.partition(" ")
    return RepositoryLabel(identity, work_tree)


def identity_of(folder: str) -> str:
    """Return an id that survives a move of the folder, or "" if there is no such folder."""
    with suppress(OSError):
        return str(os.stat(folder).st_ino)
    return ""
