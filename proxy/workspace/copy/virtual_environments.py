"""Make the copies of Python's virtual environments name the place where a command sees them.

A virtual environment's scripts hold its absolute path. With no sandbox, the copy of `pip` would
therefore install into the real project, and the copy of `pytest` would test the real files.
"""

import os
import re
import shlex
import stat
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from proxy.change.trees import SkipReason, Tree, joined
from proxy.system.cloning import write_new
from proxy.util.errors import EXPECTED
from proxy.util.units import MB
from proxy.workspace.manifest import file_row
from proxy.workspace.workspace import Workspace

# These are the scripts, and the files by which a project is installed as editable.
_WITH_PATHS = (
    "bin/*",
    "Scripts/*",
    *(
        f"{folder}/site-packages/{name}"
        for folder in ("lib/*", "Lib")
        for name in ("*.pth", "*.egg-link", "__editable__*.py")
    ),
)
_LARGEST = MB


def relocate(workspace: Workspace, tree: Tree, old: str, new: str) -> None:
    """Replace the path `old` by `new` in each ignored virtual environment of a workspace."""
    names = b"|".join(re.escape(os.fsencode(p)) for p in sorted((old, new), key=len, reverse=True))
    pattern = re.compile(rb"(?<![\w.-])(?:%s)(?![\w.-])" % names)
    for top in (environments := _environments(workspace, tree)):
        for wildcards in _WITH_PATHS:
            for path in _matching(workspace, top, wildcards.split("/")):
                if (entry := tree.at(path)) and entry.skip_reason:  # The rest is under review.
                    with suppress(*EXPECTED):
                        _rewrite(workspace, path, pattern, os.fsencode(new))
    if environments:
        workspace.manifest.save(workspace.folder)


def _environments(workspace: Workspace, tree: Tree) -> list[str]:
    """Return the ignored environments. If one ignores itself, only the folders in it are gaps."""
    gaps = [path for path, why in tree.left_out().items() if why == SkipReason.IGNORED_FOLDER]
    folders, found = {*gaps, *(path.rpartition("/")[0] for path in gaps)}, []
    for path in sorted(folders):
        with suppress(OSError):
            if workspace.files.stat(workspace.absolute(joined(path, "pyvenv.cfg"))):
                found.append(path)
    return found


def _matching(workspace: Workspace, folder: str, wildcards: list[str]) -> Iterator[str]:
    with suppress(OSError):
        for name, kind in workspace.files.entries(workspace.absolute(folder)).items():
            if not fnmatchcase(name, wildcards[0]):
                continue
            if len(wildcards) > 1 and kind == "folder":
                yield from _matching(workspace, joined(folder, name), wildcards[1:])
            elif len(wildcards) == 1 and kind == "file":
                yield joined(folder, name)


def _rewrite(workspace: Workspace, path: str, pattern: re.Pattern[bytes], new: bytes) -> None:
    with workspace.files.open(real := workspace.absolute(path)) as file:
        status, data = os.fstat(file.fileno()), file.read(_LARGEST + 1)
    if len(data) > _LARGEST or b"\0" in data or (text := pattern.sub(lambda _: new, data)) == data:
        return
    first, _, rest = text.partition(b"\n")
    if b" " in new and first.startswith(b"#!" + new):  # A #! line cannot have a space in its path.
        python = os.fsencode(shlex.quote(os.fsdecode(first[2:])))
        text = b"#!/bin/sh\n'''exec' %s \"$0\" \"$@\"\n' '''\n%s" % (python, rest)
    was_unchanged = workspace.manifest.matches(workspace.path, path)
    write_new(draft := os.path.join(workspace.drafts, "script"), text, status.st_mode, status)
    with workspace.files.at(real) as (name, folder):
        os.replace(draft, name, dst_dir_fd=folder)
    if was_unchanged and (copy := workspace.files.stat(real)) and stat.S_ISREG(copy.st_mode):
        parent, _, name = path.rpartition("/")
        workspace.manifest.add(parent, {name: file_row(0, copy)})
