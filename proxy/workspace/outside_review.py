"""List what a task has written that its review does not show, and keep that list with the task."""

import json
import os
import stat
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from proxy.change.trees import SkipReason
from proxy.disk.ignore.generated import is_generated, is_generated_file
from proxy.disk.nofollow import NoFollowDir, open_folder
from proxy.disk.scan.project_tree import MOST_FILES, Coverage, scan_without_reading
from proxy.store.errors import writing
from proxy.system import file_status
from proxy.util.atomic import write_atomic
from proxy.util.paths import ancestors, relative, within
from proxy.workspace.manifest import Rows, file_row, folder_row
from proxy.workspace.sync_state import load_rules
from proxy.workspace.workspace import Workspace

_SAVED = "outside-review.json"
_MOST_UNFOLDED = 10


class OutsideFile(NamedTuple):
    """A file or a link in the project that a command wrote, and that no change holds."""

    path: str
    size: int
    written: float


@dataclass
class OutsideReview:
    """A task's work in the project that its review does not show. All paths are real paths."""

    files: list[OutsideFile] = field(default_factory=list)
    # A tool can make these again, so they last only until the task is finished.
    generated: list[str] = field(default_factory=list)
    included: list[str] = field(default_factory=list)  # These have left `files` for the set.

    @classmethod
    def under(cls, workspace: Workspace, changed: Iterable[str]) -> "OutsideReview":
        """List the work at or under the `changed` paths, which no scan of the workspace enters."""
        found = cls()
        for path in sorted(set(changed)):
            if is_in_generated_folder(workspace, path):
                if (folder := os.path.dirname(path)) not in found.generated:
                    found.generated.append(folder)
                continue
            for each in _written(workspace, path, skips_generated=True):
                if isinstance(each, OutsideFile):
                    found.files.append(each)
                else:
                    found.generated.append(each)
        return found

    @classmethod
    def of_running(cls, workspace: Workspace, largest_file: int) -> "OutsideReview":
        """List the work so far of a run that has not ended. This walks the whole workspace."""
        rules = load_rules(workspace.folder)
        coverage = Coverage(rules=rules, largest_file=largest_file, most_files=2 * MOST_FILES)
        gaps = scan_without_reading(workspace.path, coverage).left_out()
        paths = (workspace.absolute(p) for p, reason in gaps.items() if reason != SkipReason.GIT)
        return cls.under(workspace, filter(workspace.has_changed, paths))

    @classmethod
    def load(cls, folder: str) -> "OutsideReview":
        """Return the list that the last run in a task's folder has saved."""
        with suppress(OSError, ValueError, TypeError):
            files, generated = json.loads(Path(folder, _SAVED).read_bytes())
            return cls([OutsideFile(*row) for row in files], generated)
        return cls()

    def save(self, folder: str) -> None:
        with writing(path := os.path.join(folder, _SAVED)):
            if self.files or self.generated:
                write_atomic(path, json.dumps([self.files, self.generated]).encode())
            else:
                Path(path).unlink(missing_ok=True)


def is_in_generated_folder(workspace: Workspace, path: str) -> bool:
    """Return True if a path that the scan leaves out is directly in a generated folder.

    A scan enters a folder that ignores itself, as a `.venv` does, and leaves out what is in it.
    """
    parent = workspace.relative(path).rpartition("/")[0]
    with suppress(OSError), open_folder(workspace.path, parent) as folder:
        return bool(parent) and is_generated("", folder)
    return False


def record_copies_in(workspace: Workspace, kept: Iterable[str]) -> None:
    """Add to a new manifest the files in a finished task's `kept` folders that it never wrote.

    Otherwise they would pass for its work, and including them would put old versions back.
    """
    listed = {file.path for file in OutsideReview.load(workspace.folder).files}
    waiting = [*{folder for path in listed for folder in ancestors(path)}.intersection(kept)]
    if not waiting:
        return
    while waiting:
        path, rows = workspace.relative(real := waiting.pop()), Rows()
        with suppress(OSError), open_folder(workspace.path, path) as folder:
            for name, entry in folder.listing().items():
                inner, status = os.path.join(real, name), file_status.entry_status(entry)
                if stat.S_ISDIR(status.st_mode):
                    rows[name] = folder_row(status.st_mode)
                    waiting.append(inner)
                elif inner not in listed:
                    rows[name] = file_row(0, status)
        workspace.manifest.put(path, rows)
    workspace.manifest.save(workspace.folder)


def files_written(workspace: Workspace, path: str) -> list[OutsideFile]:
    """Return what the task has written at or under a path, even inside generated folders."""
    found = _written(workspace, path, skips_generated=False)
    return [each for each in found if isinstance(each, OutsideFile)]


def holder_of(workspace: Workspace, path: str) -> NoFollowDir:
    """Return the folder that has the command's version of a path."""
    for top in workspace.ignored:
        if within(path, top):
            return NoFollowDir(workspace.layer_of(top), top)
    return workspace.files


def _written(workspace: Workspace, top: str, skips_generated: bool) -> Iterator[OutsideFile | str]:
    """Yield the files that the task has written at or under `top`, and any generated folders."""
    holder = holder_of(workspace, top)
    try:
        waiting = [(top, status, True)] if (status := holder.stat(top)) else []
    except OSError:
        return
    while waiting:
        path, status, is_top = waiting.pop()
        if (name := os.path.basename(path)) == ".git":  # As a file, it names a private git dir.
            continue
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            row = workspace.manifest.row(workspace.relative(path)) if is_top else None
            is_copy = row is not None and row == file_row(row[0], status)
            if not (is_copy or (skips_generated and is_generated_file(name))):
                yield OutsideFile(path, status.st_size, file_status.change_time(status) / 1e9)
        if not stat.S_ISDIR(status.st_mode):
            continue
        with suppress(OSError), open_folder(holder.top, relative(path, holder.root)) as folder:
            if skips_generated and is_generated(name, folder):
                if is_top or workspace.has_changed(path):
                    yield path
                continue
            rows = workspace.manifest.rows(workspace.relative(path))
            for inner, entry in sorted(folder.listing().items(), reverse=True):
                with suppress(OSError):
                    found, row = file_status.entry_status(entry), rows.get(inner)
                    if not (row and row == file_row(row[0], found)):
                        waiting.append((os.path.join(path, inner), found, False))


def folded(files: Sequence[OutsideFile], root: str) -> dict[str, list[OutsideFile]]:
    """Return each file under its own path, or under its folder's if that holds many of them."""
    counts = Counter(folder for file in files for folder in ancestors(file.path))
    # A folder is named only if it holds many files that no folder below it stands for.
    named = set[str]()
    for folder in sorted(counts, key=len, reverse=True):
        if (number := counts[folder]) > _MOST_UNFOLDED and folder != root and within(folder, root):
            named.add(folder)
            counts.subtract(dict.fromkeys(ancestors(folder), number - 1))
    groups: dict[str, list[OutsideFile]] = {}
    for file in files:
        above = [folder for folder in ancestors(file.path) if folder in named]
        groups.setdefault(above[-1] if above else file.path, []).append(file)
    return groups
