"""List and edit the entries of a commit or an index, with one git process for any number of files.

An entry is a mode and an object's id, as in "100644 e69de2…". An empty string means no entry.
Names are paths from the top of the work tree, with forward slashes.
"""

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from proxy.disk.git.command import fields, git

FILE, EXECUTABLE, LINK, SUBMODULE = "100644", "100755", "120000", "160000"
UNMERGED = "unmerged -"  # This stands for all the entries of a path that has a conflict.


class IndexListing(NamedTuple):
    entries: dict[str, str]
    skipped: set[str]  # These entries have the flag skip-worktree.
    assumed: set[str]  # These have the flag assume-unchanged.


def mode_in(entry: str) -> str:
    return entry[:6]


def id_in(entry: str) -> str:
    return entry[7:]


def joined(names: Iterable[str]) -> bytes:
    """Return the input for a git command that reads names with `-z --stdin`."""
    return os.fsencode("".join(f"{name}\0" for name in names))


def of_commit(top: str, commit: str, variables: Mapping[str, str] | None = None) -> dict[str, str]:
    """Return the entries of a commit by name. With no commit, there are none."""
    listed = (
        git(top, "ls-tree", "-r", "-z", "--full-tree", commit, variables=variables)
        if commit
        else b""
    )
    found = {}
    for line in os.fsdecode(listed).split("\0")[:-1]:
        details, _, name = line.partition("\t")
        mode, _, object_id = details.split()
        found[name] = f"{mode} {object_id}"
    return found


def of_index(top: str, index: str = "") -> IndexListing:
    listing = IndexListing({}, set(), set())
    for line in fields(git(top, "ls-files", "--stage", "-v", "-z", index=index)):
        details, _, name = os.fsdecode(line).partition("\t")
        tag, entry, stage = details[0], details[2:-2], details[-1]
        listing.entries[name] = entry if stage == "0" else UNMERGED
        if tag in "Ss":
            listing.skipped.add(name)
        if tag.islower():
            listing.assumed.add(name)
    return listing


def index_info(entries: Mapping[str, str], id_length: int) -> bytes:
    """Return the input with which `git update-index -z --index-info` sets these entries."""
    removal = f"0 {'0' * id_length}"
    # Removals come first, so that a file can take the place of a folder.
    ordered = sorted(entries, key=lambda name: bool(entries[name]))
    return joined(f"{entries[name] or removal}\t{name}" for name in ordered)
