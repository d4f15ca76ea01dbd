"""Update the files that link a submodule or worktree to its git dir when a folder moves or goes.

The workspace has none of these files, so their changes are added to the change that moves or
removes the folder.
"""

import os
import re
from collections.abc import Iterable, Iterator

from proxy.change.intents import Transition
from proxy.change.nodes import File
from proxy.disk.files import Files
from proxy.disk.git.dirs import GIT_FILE, named_git_dir
from proxy.util.paths import within
from proxy.workspace.git.refs import read_small

_WORK_TREE = re.compile(rb'(?im)^[ \t]*worktree[ \t]*=[ \t]*(?P<path>[^\s"\\#;][^\r\n"\\#;]*)$')
_GITDIR_FILE = re.compile(
    rb"\A(?P<path>[^\r\n\0]+)"
)  # This matches a linked worktree's file `gitdir`.


def after_move(
    files: Files, root: str, work_trees: Iterable[str], source: str, target: str
) -> Iterator[Transition]:
    """Yield the rewrites that keep these work trees working when `source` moves to `target`.

    A file outside the root is left as it is.
    """

    def new_path(path: str) -> str:
        return target + path[len(source) :] if within(path, source) else path

    for path, pattern in (pair for top in work_trees for pair in _pointers(files, top)):
        folder, old = os.path.dirname(path), read_small(files, path)
        if not (within(path, root) and (found := pattern.search(old))):
            continue
        named = os.fsdecode(found["path"])
        place = os.path.normpath(os.path.join(folder, named))
        if os.path.normpath(os.path.join(new_path(folder), named)) == new_path(place):
            continue
        text = (
            new_path(place)
            if os.path.isabs(named)
            else os.path.relpath(new_path(place), new_path(folder))
        )
        value = os.fsencode(text.replace(os.sep, "/"))
        if pattern is _WORK_TREE and re.search(rb'["\\#;\n]|\s$', value):
            value = b'"%s"' % re.sub(rb'["\\]', rb"\\\g<0>", value).replace(b"\n", b"\\n")
        new = old[: found.start("path")] + value + old[found.end("path") :]
        yield Transition(new_path(path), File.of(old), File.of(new))


def after_removal(files: Files, work_trees: Iterable[str]) -> Iterator[Transition]:
    """Yield the removal of each work tree's `.git` file. The history that it points to stays."""
    for top in work_trees:
        if files.kind(path := os.path.join(top, ".git")) == "file":
            yield Transition(path, File.of(read_small(files, path)), None)


def _pointers(files: Files, work_tree: str) -> Iterator[tuple[str, re.Pattern[bytes]]]:
    marker = os.path.join(work_tree, ".git")
    if files.kind(marker) == "file" and (
        named := named_git_dir(work_tree, read_small(files, marker))
    ):
        git_dir = os.path.normpath(named)
        yield marker, GIT_FILE
        yield os.path.join(git_dir, "config"), _WORK_TREE
        yield os.path.join(git_dir, "config.worktree"), _WORK_TREE
        yield os.path.join(git_dir, "gitdir"), _GITDIR_FILE
