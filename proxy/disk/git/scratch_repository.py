"""Build a temporary git repository, in which git can answer queries on saved refs and objects.

That repository has none of the real one's config or hooks, so git runs nothing that they name.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from proxy import system
from proxy.disk.git import refs_and_objects
from proxy.disk.git.command import git
from proxy.disk.git.refs_and_objects import GitFiles

_SETTINGS = ("core.splitIndex=false", "core.sparseCheckout=false")


class ScratchRepository:
    """A temporary git dir. Its methods name files by their paths in that dir."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)

    def write(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            self._prepare_path(name).write_bytes(content)

    def link(self, sources: Mapping[str, str]) -> None:
        place = shutil.copyfile if system.WINDOWS else os.symlink  # Links need a privilege there.
        for name, source in sources.items():
            place(source, self._prepare_path(name))

    def borrow_objects(self, folders: Iterable[str]) -> None:
        self.write({"objects/info/alternates": os.fsencode("\n".join(folders))})

    def refs(self) -> dict[str, bytes]:
        listed = self._git("", "for-each-ref", "--format=%(objectname) %(refname)")
        return {os.fsdecode(name): value for value, name in map(bytes.split, listed.splitlines())}

    def with_refs_as_files(self) -> GitFiles:
        """Convert a reftable and its reflogs to plain files, and return the git dir's files."""
        self._git("", "refs", "migrate", "--ref-format=files")
        return refs_and_objects.OnDisk(os.path.realpath(self._folder))

    def index_of_head(self, git_dir: str) -> bytes:
        """Return the bytes of an index that matches HEAD, or no bytes if the branch has no commit.

        `git_dir` is empty for the main work tree, and `worktrees/NAME` for a linked one.
        """
        if self._git(git_dir, "cat-file", "--batch-check", given=b"HEAD\n").endswith(b" missing\n"):
            return b""
        self._git(git_dir, "read-tree", "HEAD")
        return (self._folder / git_dir / "index").read_bytes()

    def _git(self, git_dir: str, *arguments: str, given: bytes = b"") -> bytes:
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        return git(str(self._folder / git_dir), "--git-dir=.", *settings, *arguments, given=given)

    def _prepare_path(self, name: str) -> Path:
        (path := self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        return path


@contextmanager
def scratch_repository(files: GitFiles, object_format: str) -> Iterator[ScratchRepository]:
    """Yield a temporary repository that has the refs of `files`, and no objects yet."""
    storage = "refstorage = reftable" if refs_and_objects.has_reftable(files) else ""
    config = f"""
        [core]
        repositoryformatversion = 1
        [extensions]
        objectformat = {object_format}
        {storage}
    """
    names = ["HEAD", "packed-refs", *refs_and_objects.paths_in(files, "refs")]
    names += refs_and_objects.paths_in(files, "reftable")
    with TemporaryDirectory(prefix="writegate-git-") as folder:
        for name in ("objects", "refs"):
            os.mkdir(os.path.join(folder, name))
        repository = ScratchRepository(folder)
        repository.write({name: content for name in names if (content := files.read(name))})
        repository.write({"config": config.encode()})
        yield repository
