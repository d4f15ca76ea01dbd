"""Let the user's git read a private repository's objects, and keep those that a commit needs.

The objects are first copied to a quarantine folder. An object there is known to have the content
that its id stands for, so the command cannot pass one content off as another.
"""

import hashlib
import re
import zlib
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from proxy.disk.files import Files
from proxy.disk.git.command import git, lines
from proxy.disk.git.repository import OBJECT_ID, Repository
from proxy.util.errors import EXPECTED, Refusal
from proxy.util.units import KB, MB
from proxy.workspace.git import lfs, shallow
from proxy.workspace.git.borrowed import quoted_alternate
from proxy.workspace.git.refs import PrivateFiles
from proxy.workspace.git.settings import RealSettings

_ALTERNATES = "GIT_ALTERNATE_OBJECT_DIRECTORIES"


class Quarantine:
    """Checked copies of a private repository's objects, beside the user's repository."""

    def __init__(self, real: Repository, files: Files, git_dir: str, folder: str) -> None:
        self.real, self._folder = real, Path(folder)
        self._private = PrivateFiles(files, git_dir)
        self._objects = self._folder / "objects"
        self._ids: set[str] = set()
        self._cut_off: set[str] = set()
        # With these variables, the user's git also finds the private objects.
        self.variables = {_ALTERNATES: quoted_alternate(str(self._objects))}

    def git(
        self,
        *arguments: str,
        given: bytes = b"",
        index: str = "",
        variables: Mapping[str, str] | None = None,
        accept: Container[int] = (0,),
    ) -> bytes:
        """Run git in the user's repository, with the private objects readable.

        Git does not write an object that it can already read. So call `keep` before a ref or the
        user's index names anything that was made through this method.
        """
        added = {**self.variables, **(variables or {})}
        top = self.real.top
        return git(top, *arguments, given=given, index=index, variables=added, accept=accept)

    def keep(self, *commits: str) -> None:
        """Copy into the user's repository all that these commits need, and nothing else.

        Git checks each object as it does in a fetch, and a malformed one raises a `Refusal`.
        """
        wanted = lines(commits)
        options = "--objects", "--no-object-names", "--missing=print", "--stdin", "--not", "--all"
        listed = self.git("rev-list", *options, given=wanted).decode().split()
        present = [name for name in listed if not name.startswith("?")]
        missing = [name.removeprefix("?") for name in listed if name.startswith("?")]
        if missing and not RealSettings(self.real).is_partial_clone():
            raise Refusal(f"The task's commits need the object {missing[0]}, which is missing.")
        if lfs.has_files(self._private):
            lfs.keep(self.real, self._private, lfs.named_in(self._small_blobs(present)))
        shallow.extend(self.real, self._cut_off.intersection(present))
        if copied := [name for name in present if name in self._ids]:
            # What the command fetched into a partial clone may name objects that the remote holds.
            self._copy_out(copied, "--fsck-objects", *(["--promisor"] if missing else []))

    def lfs_content(self, pointer: bytes, most: int) -> bytes:
        """Return the start of the Git LFS file that the command stored under this pointer."""
        return lfs.content_of(self._private, pointer, most)

    def has_own(self, object_id: str) -> bool:
        """Return True if the private repository holds the object, and does not only borrow it."""
        return object_id in self._ids

    def _copy_out(self, ids: list[str], *options: str) -> None:
        # Git writes a pack among its own objects first, which must be on the same disk.
        own = {
            "GIT_OBJECT_DIRECTORY": str(self._objects),
            _ALTERNATES: quoted_alternate(self.real.objects),
        }
        stem = str(self._folder / "kept")
        name = self.git("pack-objects", "-q", stem, given=lines(ids), variables=own)
        with open(self._folder / f"kept-{name.decode().strip()}.pack", "rb") as pack:
            git(self.real.top, "index-pack", "--stdin", *options, given=pack)

    def _small_blobs(self, ids: list[str]) -> bytes:
        """Return what `cat-file --batch` prints for the objects that could be LFS pointers."""
        described = map(
            str.split,
            self.git("cat-file", "--batch-check", given=lines(ids)).decode().splitlines(),
        )
        small = [
            name
            for name, kind, size in described
            if kind == "blob" and int(size) < lfs.LARGEST_POINTER
        ]
        return self.git("cat-file", "--batch", given=lines(small))

    def fill(self) -> None:
        """Copy the private objects, apart from files that are damaged or have just gone."""
        (self._objects / "pack").mkdir(parents=True)
        # The loose objects come first, because a repack that runs meanwhile moves them into a pack.
        for start in self._private.entries("objects"):
            names = self._private.entries(f"objects/{start}") if len(start) == 2 else {}
            for rest, kind in names.items():
                if kind == "file" and re.fullmatch(OBJECT_ID, start + rest):
                    with (
                        suppress(FileNotFoundError),
                        self._private.open(f"objects/{start}/{rest}") as source,
                    ):
                        self._copy_loose(source, start + rest)
        for name, kind in self._private.entries("objects/pack").items():
            if kind == "file" and name.endswith(".pack"):
                with suppress(*EXPECTED), self._private.open(f"objects/pack/{name}") as source:
                    self._copy_pack(source)
        self._note_cut_off_commits()

    def _note_cut_off_commits(self) -> None:
        """Tell git where the history ends that the command has fetched into a shallow clone.

        The command's own list is believed only of commits whose parents are indeed missing.
        """
        known = shallow.of(self.real)
        claimed = (shallow.parse(self._private.read("shallow")) - known) & self._ids
        if claimed and not known and self.real.head().commit:
            return  # A repository that has its whole history is never made shallow.
        for commit in claimed:
            headers = self.git("cat-file", "commit", commit).partition(b"\n\n")[0]
            parents = {
                *re.findall(rf"(?m)^parent ({OBJECT_ID})$", headers.decode(errors="replace"))
            }
            if (elsewhere := parents - self._ids) != self.real.existing(elsewhere):
                self._cut_off.add(commit)
        if self._cut_off:
            (listed := self._folder / "shallow").write_bytes(shallow.text(known | self._cut_off))
            self.variables["GIT_SHALLOW_FILE"] = str(listed)

    def _copy_pack(self, source: BinaryIO) -> None:
        """Git works out the ids afresh, so the pack's own index is not trusted."""
        variables = {"GIT_OBJECT_DIRECTORY": str(self._objects)}
        name = git(self.real.top, "index-pack", "--stdin", given=source, variables=variables)
        index = self._objects / "pack" / f"pack-{name.split()[1].decode()}.idx"
        with index.open("rb") as given:
            listed = git(
                self.real.top,
                "show-index",
                f"--object-format={self.real.object_format}",
                given=given,
            )
        self._ids.update(line.split()[1] for line in listed.decode().splitlines())

    def _copy_loose(self, source: BinaryIO, object_id: str) -> None:
        (target := self._objects / object_id[:2] / object_id[2:]).parent.mkdir(exist_ok=True)
        digest, inflater = hashlib.new(self.real.object_format), zlib.decompressobj()
        with suppress(zlib.error), target.open("wb") as copy:
            while not inflater.eof and (chunk := source.read(64 * KB)):
                copy.write(chunk)
                while chunk and not inflater.eof:
                    digest.update(inflater.decompress(chunk, MB))
                    chunk = inflater.unconsumed_tail
        if inflater.eof and digest.hexdigest() == object_id:
            self._ids.add(object_id)
        else:
            target.unlink()


@contextmanager
def quarantine(
    real: Repository, files: Files, git_dir: str, scratch: str | None = None
) -> Iterator[Quarantine]:
    """Yield the objects of a private git dir, in a temporary folder under `scratch`."""
    with TemporaryDirectory(prefix="writegate-objects-", dir=scratch) as folder:
        objects = Quarantine(real, files, git_dir, folder)
        objects.fill()
        yield objects
