"""List and read the files that are committed at a git repository's HEAD.

The repository may be untrusted. So git is only asked to print objects as they are stored, which
runs no filter, hook or other program that the repository's settings name.
"""

import hashlib
import os
from functools import lru_cache
from typing import NamedTuple

from proxy.change.nodes import File
from proxy.disk.files import open_content
from proxy.disk.git import dirs
from proxy.disk.git.command import fields, query_or_nothing
from proxy.util.units import MB

_MAX_SINGLE_QUERIES = 16  # After this many queries, one complete listing is quicker.
_SHA1_DIGITS = 40


class Blob(NamedTuple):
    """A committed file or link."""

    id: str
    is_executable: bool

    def holds(self, file: File) -> bool:
        """Return True if the file has exactly the blob's bytes."""
        return file.hashed and blob_id(file, like=self.id) == self.id


class HeadContent:
    """The files of one commit, by their paths from the top. Each folder is listed when needed.

    If git cannot answer, as before the first commit, the commit appears to have no files.
    """

    def __init__(self, top: str) -> None:
        self.top = top
        self._folders: dict[str, dict[str, Blob]] = {}
        self._everything: dict[str, Blob] | None = None
        self.content = lru_cache(4)(self._read)

    def blob(self, name: str) -> Blob | None:
        if self._everything is not None or len(self._folders) >= _MAX_SINGLE_QUERIES:
            return self.everything().get(name)
        folder = name.rpartition("/")[0]
        if folder not in self._folders:
            self._folders[folder] = self._list("HEAD", "--", f"{folder}/" if folder else ".")
        return self._folders[folder].get(name)

    def everything(self) -> dict[str, Blob]:
        if self._everything is None:
            self._everything = self._list("-r", "HEAD")
        return self._everything

    def _list(self, *arguments: str) -> dict[str, Blob]:
        blobs = {}
        for line in fields(query_or_nothing(self.top, "ls-tree", "-z", "--full-tree", *arguments)):
            details, _, name = line.partition(b"\t")
            mode, kind, object_id = details.decode().split()
            if kind == "blob":
                blobs[os.fsdecode(name)] = Blob(object_id, mode == "100755")
        return blobs

    def _read(self, blob: Blob) -> bytes:
        return query_or_nothing(self.top, "cat-file", "blob", blob.id)


def head_of(top: str) -> HeadContent:
    """Return the content of HEAD. It is cached until HEAD moves, so most writes start no git."""
    return _cached_head(top, dirs.head_stamp(dirs.git_dir(top), dirs.common_dir(top)))


def blob_id(file: File, like: str) -> str:
    """Return the id that git would give a file's bytes, by the hash algorithm of the id `like`."""
    algorithm = "sha1" if len(like) == _SHA1_DIGITS else "sha256"
    digest = hashlib.new(algorithm, b"blob %d\0" % file.size, usedforsecurity=False)
    with open_content(file) as stream:
        while chunk := stream.read(MB):
            digest.update(chunk)
    return digest.hexdigest()


@lru_cache(4)
def _cached_head(top: str, _stamp: object) -> HeadContent:
    return HeadContent(top)
