"""Work out where a private repository finds the real one's objects and its Git LFS files."""

import codecs
import hashlib
import os
from typing import NamedTuple

from proxy.disk.git.command import git
from proxy.disk.git.repository import Repository
from proxy.util.paths import SANDBOX_FOLDER
from proxy.workspace.git.settings import RealSettings


class BorrowedObjects(NamedTuple):
    alternates: bytes  # This is the content of the private `objects/info/alternates`.
    # This maps a path in the sandbox to the real folder that is shown there, or to "" for none.
    mounts: dict[str, str]


def borrow(real: Repository, settings: RealSettings, sandboxed: bool) -> BorrowedObjects:
    """Return what a private repository borrows. The paths are the same for every run."""
    if not sandboxed:
        return BorrowedObjects(os.fsencode(quoted_alternate(real.objects)) + b"\n", {})
    # The workspace is mounted over the project, and other folders may be hidden. So each store is
    # shown at a path of its own, without its list of alternates, which would lead nowhere.
    mounts, places = {}, []
    for store in (real.objects, *_alternates_of(real)):
        place = f"{SANDBOX_FOLDER}/git/{hashlib.sha256(os.fsencode(store)).hexdigest()[:12]}"
        places.append(f"{place}/objects")
        mounts[f"{place}/objects"] = store
        if _has_alternates(store):
            mounts[f"{place}/objects/info"] = ""
        # Git LFS looks for files beside each folder of borrowed objects.
        beside = os.path.join(os.path.dirname(store), "lfs", "objects")
        if os.path.isdir(lfs := lfs_store(real, settings) if store == real.objects else beside):
            mounts[f"{place}/lfs/objects"] = os.path.realpath(lfs)
    return BorrowedObjects("".join(f"{place}\n" for place in places).encode(), mounts)


def lfs_store(real: Repository, settings: RealSettings) -> str:
    """Return the folder in which Git LFS keeps the repository's files. It may not exist."""
    return os.path.join(real.common, settings.values.get("lfs.storage") or "lfs", "objects")


def quoted_alternate(path: str) -> str:
    """Quote a path for a list of alternates, if a character in it could part it in two."""
    if not any(character in path for character in (os.pathsep, "\n")):
        return path
    return '"{}"'.format(path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n"))


def _has_alternates(store: str) -> bool:
    return os.path.isfile(os.path.join(store, "info", "alternates"))


def _alternates_of(real: Repository) -> list[str]:
    """Return every other folder that git reads the repository's objects from, however deep."""
    if not _has_alternates(real.objects):
        return []
    lines = git(real.top, f"--git-dir={real.own}", "count-objects", "-v").splitlines()
    named = [line.removeprefix(b"alternate: ") for line in lines if line.startswith(b"alternate: ")]
    plain = [codecs.escape_decode(n[1:-1])[0] if n.startswith(b'"') else n for n in named]
    return [os.path.realpath(os.path.join(real.top, os.fsdecode(path))) for path in plain]
