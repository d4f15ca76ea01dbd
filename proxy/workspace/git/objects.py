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
from proxy.disk.git.command import git
from proxy.disk.git.repository import OBJECT_ID, Repository
from proxy.util.errors import EXPECTED
from proxy.util.units import KB, MB
from proxy.workspace.git.refs import PrivateFiles


class Quarantine:
    """Checked copies of a private repository's objects, beside the user's repository."""

    def __init__(self, real: Repository, files: Files, git_dir: str, folder: str) -> None:
        self.real, self._files, self._folder = real, files, Path(folder)
        self._private = PrivateFiles(files, git_dir)
        self._objects = self._folder / "objects"
        # With these variables, the user's git also finds the private objects.
        self.variables = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": _quoted(str(self._objects))}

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
        wanted = "".join(f"{commit}\n" for commit in commits).encode()
        listed = self.git("rev-list", "--objects", "--stdin", "--not", "--all", given=wanted)
        ids = [line[:64].split()[0].decode() for line in listed.splitlines()]
        if not (lacking := {*ids} - self.real.existing(ids)):
            return
        given = "".join(f"{id}\n" for id in ids if id in lacking).encode()
        name = self.git("pack-objects", "-q", str(self._folder / "kept"), given=given)
        with open(self._folder / f"kept-{name.decode().strip()}.pack", "rb") as pack:
            git(self.real.top, "index-pack", "--stdin", "--strict", given=pack)

    def fill(self) -> None:
        """Copy the private objects, apart from files that are damaged or have just gone."""
        (self._objects / "pack").mkdir(parents=True)
        # The loose objects come first, because a repack that runs meanwhile moves them into a pack.
        for start in self._private.entries("objects"):
            names = self._private.entries(f"objects/{start}") if len(start) == 2 else {}
            for rest, kind in names.items():
                if kind == "file" and re.fullmatch(OBJECT_ID, start + rest):
                    with suppress(FileNotFoundError), self._open(f"{start}/{rest}") as source:
                        self._copy_loose(source, start + rest)
        for name, kind in self._private.entries("objects/pack").items():
            if kind == "file" and name.endswith(".pack"):
                with suppress(*EXPECTED), self._open(f"pack/{name}") as source:
                    # Git works out the ids afresh, so the pack's own index is not trusted.
                    variables = {"GIT_OBJECT_DIRECTORY": str(self._objects)}
                    git(self.real.top, "index-pack", "--stdin", given=source, variables=variables)

    def _open(self, name: str) -> BinaryIO:
        return self._files.open(self._private.path(f"objects/{name}"))

    def _copy_loose(self, source: BinaryIO, object_id: str) -> None:
        (target := self._objects / object_id[:2] / object_id[2:]).parent.mkdir(exist_ok=True)
        digest, inflater = hashlib.new(self.real.object_format), zlib.decompressobj()
        with suppress(zlib.error), target.open("wb") as copy:
            while not inflater.eof and (chunk := source.read(64 * KB)):
                copy.write(chunk)
                while chunk and not inflater.eof:
                    digest.update(inflater.decompress(chunk, MB))
                    chunk = inflater.unconsumed_tail
        if not inflater.eof or digest.hexdigest() != object_id:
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


def _quoted(path: str) -> str:
    """Quote a path for a list of alternates, in which a colon or a line break would part it."""
    return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", path).replace("\n", "\\n"))
