"""Read the HEAD, refs and stashes of a private repository, whose files are the command's text.

No link is followed, no setting is obeyed, and git is never run on the repository.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple

from proxy.disk.files import Files, Kind
from proxy.disk.git import refs_and_objects
from proxy.disk.git.dirs import named_git_dir
from proxy.disk.git.refs_and_objects import GitFiles
from proxy.disk.git.repository import OBJECT_ID, Head
from proxy.disk.git.scratch_repository import scratch_repository
from proxy.disk.nofollow import NoFollowDir
from proxy.util.errors import EXPECTED
from proxy.util.paths import within
from proxy.util.units import MB

_LARGEST_READ = 256 * MB
_FORBIDDEN_IN_NAME = re.compile(r"[\0- \x7f~^:?*\[\\]|\.\.|@\{|/\.|//|\.lock(/|$)|[./]$")
_REFLOG_ENTRY = re.compile(rf"(?m)^\w+ ({OBJECT_ID}) [^\t\n]*\t?(.*)")
_MAKES_A_COMMIT = ("commit", "rebase", "cherry-pick", "merge", "revert", "am")


class PrivateRefs(NamedTuple):
    """What a private repository names. Each name is well-formed, but an object may be missing."""

    head: Head
    refs: dict[str, str]  # This maps each full ref name to an object's id.
    stashes: list[str]  # The newest comes first.
    # This has the last commit that each work tree's reflog records, which no ref need hold.
    last_made: list[str]

    @property
    def branches(self) -> dict[str, str]:
        return self._under("refs/heads/")

    @property
    def tags(self) -> dict[str, str]:
        return self._under("refs/tags/")

    def _under(self, prefix: str) -> dict[str, str]:
        return {n.removeprefix(prefix): id for n, id in self.refs.items() if n.startswith(prefix)}


class PrivateFiles:
    """The files of a private git dir, by their paths in it."""

    def __init__(self, files: Files, git_dir: str) -> None:
        self._files, self._git_dir = files, git_dir

    def entries(self, folder: str) -> dict[str, Kind]:
        with suppress(*EXPECTED):
            return self._files.entries(self.path(folder))
        return {}

    def read(self, path: str) -> bytes:
        return read_small(self._files, self.path(path))

    def is_file(self, path: str) -> bool:
        return self._files.kind(self.path(path)) == "file"

    def open(self, path: str) -> BinaryIO:
        return self._files.open(self.path(path))

    def path(self, name: str) -> str:
        return os.path.join(self._git_dir, *filter(None, name.split("/")))


def read_small(files: Files, path: str) -> bytes:
    """Return a file's content up to a size limit, or no bytes if the file cannot be read."""
    with suppress(*EXPECTED), files.open(path) as file:
        return file.read(min(os.fstat(file.fileno()).st_size, _LARGEST_READ))
    return b""


def private_git_dir(files: NoFollowDir, work_tree: str) -> str:
    """Return the git dir of a work tree in the workspace.

    A `.git` file, as in a submodule that the command has cloned, is followed within the workspace.
    """
    marker = os.path.join(work_tree, ".git")
    if not (named := named_git_dir(work_tree, read_small(files, marker))):
        return marker
    if within(named := os.path.normpath(named), files.top):  # The command had no sandbox.
        named = files.root + named[len(files.top) :]
    return named if within(named, files.root) else marker


def read_head(files: Files, git_dir: str) -> Head:
    """Return the HEAD of a private git dir. Both its fields are empty if there is none."""
    with _as_plain_files(PrivateFiles(files, git_dir)) as plain:
        return _head(plain)


def read_refs(files: Files, git_dir: str) -> PrivateRefs:
    """Return everything that a private git dir names, which is nothing if there is no such dir."""
    private = PrivateFiles(files, git_dir)
    with _as_plain_files(private) as plain:
        found = {name: _object_id(value) for name, value in refs_and_objects.refs(plain).items()}
        refs = {name: value for name, value in found.items() if value and _is_ref_name(name)}
        stashes = [commit for commit, _ in reversed(_reflog(plain, "logs/refs/stash"))]
        logs = [_reflog(plain, "logs/HEAD")]
        logs += (_reflog(private, f"worktrees/{n}/logs/HEAD") for n in private.entries("worktrees"))
        made = [[id for id, action in log if action.startswith(_MAKES_A_COMMIT)] for log in logs]
        return PrivateRefs(_head(plain), refs, stashes, [ids[-1] for ids in made if ids])


@contextmanager
def _as_plain_files(private: PrivateFiles) -> Iterator[GitFiles]:
    """Yield the git dir, or a converted copy if the command has made it with a reftable."""
    if not private.entries("reftable"):
        yield private
        return
    with scratch_repository(private, refs_and_objects.object_format(private)) as copy:
        yield copy.with_refs_as_files()


def _head(files: GitFiles) -> Head:
    text = files.read("HEAD").strip()
    if not _is_ref_name(branch := os.fsdecode(text.removeprefix(b"ref: "))):
        return Head("", _object_id(text))
    value = files.read(branch) or refs_and_objects.packed_refs(files).get(branch, b"")
    return Head(branch, _object_id(value))


def _reflog(files: GitFiles, path: str) -> list[tuple[str, str]]:
    """Return each entry's new commit and its message, the oldest first."""
    return _REFLOG_ENTRY.findall(files.read(path).decode(errors="replace"))


def _object_id(value: bytes) -> str:
    text = value.decode(errors="replace").strip()
    return text if re.fullmatch(OBJECT_ID, text) else ""


def _is_ref_name(name: str) -> bool:
    return name.startswith("refs/") and not _FORBIDDEN_IN_NAME.search(name)
