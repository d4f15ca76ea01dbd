"""Copy the Git LFS files that a command has stored into the user's store."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from proxy.disk.git.command import query
from proxy.disk.git.repository import Repository
from proxy.util.errors import EXPECTED, Refusal
from proxy.util.units import MB
from proxy.workspace.git.borrowed import lfs_store
from proxy.workspace.git.refs import PrivateFiles
from proxy.workspace.git.settings import RealSettings

LARGEST_POINTER = 1024  # This limit is in bytes, and is part of Git LFS's specification.
_POINTER = re.compile(rb"\nversion https://\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize \d+\n")


def has_files(private: PrivateFiles) -> bool:
    return bool(private.entries("lfs/objects"))


def named_in(printed: bytes) -> Iterator[str]:
    """Yield the id of each LFS file that a pointer names, in the output of `cat-file --batch`."""
    return (found[1].decode() for found in _POINTER.finditer(printed))


def content_of(private: PrivateFiles, pointer: bytes, most: int) -> bytes:
    """Return the start of the file that a pointer names, or no bytes if the store lacks it."""
    for file_id in named_in(b"\n" + pointer):
        with suppress(*EXPECTED), private.open(f"lfs/objects/{_name(file_id)}") as file:
            return file.read(most)
    return b""


def _name(file_id: str) -> str:
    return f"{file_id[:2]}/{file_id[2:4]}/{file_id}"


def keep(real: Repository, private: PrivateFiles, ids: Iterable[str]) -> None:
    """Copy those of these files that the user's store lacks and the private store has."""
    if not (wanted := {*ids}):
        return
    store = Path(lfs_store(real, RealSettings(real)))
    for file_id in wanted:
        name = _name(file_id)
        if not (store / name).exists() and private.is_file(f"lfs/objects/{name}"):
            with private.open(f"lfs/objects/{name}") as source:
                _copy_checked(source, store / name, store.parent / "tmp")
    # Git LFS adds its hooks the first time that it filters a file. A push uploads through one.
    with suppress(*EXPECTED):
        query(real.top, "lfs", "clean")


def _copy_checked(source: BinaryIO, target: Path, drafts: Path) -> None:
    for folder in (target.parent, drafts):
        folder.mkdir(parents=True, exist_ok=True)
    draft, digest = drafts / f"{target.name}-{os.getpid()}", hashlib.sha256()
    try:
        with draft.open("wb") as copy:
            while chunk := source.read(MB):
                digest.update(chunk)
                copy.write(chunk)
            copy.flush()
            os.fsync(copy.fileno())
        if digest.hexdigest() != target.name:
            raise Refusal(f"The task's Git LFS file {target.name} is damaged.")
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
