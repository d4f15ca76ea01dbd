"""Read and extend the list of commits at which a shallow clone's history is cut off."""

import os
import re
from collections.abc import Collection

from proxy.disk.files import DISK
from proxy.disk.git.repository import OBJECT_ID, Repository
from proxy.util.errors import Refusal
from proxy.workspace.git.refs import read_small


def parse(content: bytes) -> set[str]:
    return {*re.findall(rf"(?m)^{OBJECT_ID}$", content.decode(errors="replace"))}


def text(commits: Collection[str]) -> bytes:
    return "".join(f"{commit}\n" for commit in sorted(commits)).encode()


def of(real: Repository) -> set[str]:
    return parse(read_small(DISK, os.path.join(real.common, "shallow")))


def extend(real: Repository, commits: set[str]) -> None:
    """Add commits to the user's list, as `git fetch --update-shallow` does."""
    if commits <= of(real):
        return
    path = os.path.join(real.common, "shallow")
    try:
        with open(f"{path}.lock", "xb") as lock:
            lock.write(text(of(real) | commits))
    except FileExistsError:
        raise Refusal(f"{path}.lock exists, so git seems to be fetching. Try again.") from None
    os.replace(f"{path}.lock", path)
