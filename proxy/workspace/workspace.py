"""Describe a workspace, the private copy of a project in which a task's commands work."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from proxy.change.trees import Tree, absolute
from proxy.disk.git.repository import Repository
from proxy.disk.nofollow import NoFollowDir, remove_tree, walk_entries
from proxy.disk.scan.project_tree import Coverage
from proxy.queue.coverage import coverage, without_secrets
from proxy.queue.state import Gate
from proxy.store.run_directory import HOME
from proxy.store.saved_trees import root_key
from proxy.store.scan_cache import ScanCache
from proxy.util.json_records import load_record, save_record
from proxy.util.paths import relative, within
from proxy.workspace.manifest import Manifest

# A progress callback gets the number of files that are done, and the total, or 0 if unknown.
Progress = Callable[[int, int], object]

LAST_SCAN = "last-scan"
_LAYOUT = "layout.json"


@dataclass(frozen=True)
class _Layout:
    """The fields of a `Workspace` that last from one run to the next."""

    subfolder: str = ""
    ignored: list[str] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)


class Workspace:
    """A copy of a project in a folder under `runs/`. The paths in its lists are real paths."""

    project: Tree  # This is the project as it was scanned when the run started.
    tree: Tree  # This is the workspace as it was when the run started.

    def __init__(self, root: str, folder: str, tried: "Workspace | None" = None) -> None:
        """For `try` and the check, `tried` is the workspace of the task whose changes are tried."""
        self.root, self.folder, self.tried = root, folder, tried
        layout = load_record(Path(folder, _LAYOUT), _Layout) or _Layout()
        self._subfolder = layout.subfolder or os.path.basename(root)
        # These ignored paths are too large to copy, so they have no content in the workspace.
        self.ignored = layout.ignored
        # These paths are inside `ignored`, and must not be read.
        self.hidden: list[str] = []
        # These paths are left out, because they are hidden, unreadable, pipes or sockets.
        self.absent = layout.absent
        # This maps a path in the sandbox to the real folder of git objects that is shown there.
        self.borrowed_objects: dict[str, str] = {}

    @property
    def top(self) -> str:
        """Return the folder around the workspace's files."""
        return os.path.join(self.folder, "tree")

    @property
    def path(self) -> str:
        """Return the copy of the project's root. It has the project's name, which tools use."""
        return absolute(self.top, self._subfolder)

    @property
    def scratch(self) -> str:
        """Return the folder for the sandbox's private files, which last for one run."""
        return os.path.join(self.folder, "scratch")

    @property
    def home(self) -> str:
        """Return the folder for what the command writes in its home. It lasts with the task."""
        return os.path.join(self.folder, HOME)

    @property
    def drafts(self) -> str:
        """Return the folder where new files are prepared, out of the command's reach."""
        return os.path.join(self.folder, "drafts")

    @property
    def files(self) -> NoFollowDir:
        return NoFollowDir(self.path, self.root)

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.load(self.folder)

    def unload_manifest(self) -> None:
        """Free the memory of the saved manifest, which a run needs again only at its end."""
        vars(self).pop("manifest", None)

    def layer_of(self, path: str) -> str:
        """Return the folder that takes the command's writes to one of the `ignored` folders."""
        return os.path.join(self.folder, "layers", root_key(path).hex())

    def layers_of(self, path: str) -> tuple[str, ...]:
        """Return the layers over one of the `ignored` folders, ending in this workspace's own."""
        if self.tried and os.path.isdir(below := self.tried.layer_of(path)):
            return below, self.layer_of(path)
        return (self.layer_of(path),)

    def has_changed(self, path: str) -> bool:
        """Return True if any run of the task has changed a path that the scan leaves out.

        This does not apply to a `.git`, which is made and not copied.
        """
        if path in self.ignored and any(walk_entries("", self.layer_of(path))):
            return True
        return not self.manifest.matches(self.path, self.relative(path))

    def starting_place(self, cwd: str) -> str:
        """Return where a command starts: `cwd` if the workspace has it, or else the root."""
        mounted = any(within(cwd, path) and self.files.stat(path) for path in self.ignored)
        is_there = within(cwd, self.root) and (mounted or self.files.kind(cwd) == "folder")
        return cwd if is_there else self.root

    def absolute(self, path: str) -> str:
        """Return the real path for a path in a tree."""
        return absolute(self.root, path)

    def relative(self, path: str) -> str:
        """Return the path in a tree for a real path."""
        return relative(path, self.root)

    def place_of(self, path: str) -> str:
        """Return where a path in a tree is on the disk. Using that place may follow links."""
        return absolute(self.path, path)

    def make_folders(self) -> None:
        """Create the folders that a run needs, without anything that an earlier run left there."""
        if not os.path.exists(self.top) and (repository := Repository.around(self.root)):
            # Git finds the top of its work tree by going up from a project that is a subfolder.
            self._subfolder = relative(self.root, repository.top) or self._subfolder
        self.clear_scratch()
        for made in (self.folder, self.scratch, self.drafts, os.path.dirname(self.path)):
            os.makedirs(made, 0o700, exist_ok=True)
        self.save_layout()

    def clear_scratch(self) -> None:
        remove_tree(self.scratch)
        remove_tree(self.drafts)

    def displace(self, path: str) -> str:
        """Move a path out of the workspace, into the task's folder, and return its new place."""
        name = self.relative(path) or os.path.basename(path)
        place = absolute(os.path.join(self.folder, "earlier", os.urandom(2).hex()), name)
        os.makedirs(os.path.dirname(place), 0o700, exist_ok=True)
        if path == self.root:
            os.rename(self.path, place)
        else:
            self.files.move_out(path, place)
        return place

    def save_layout(self) -> None:
        save_record(Path(self.folder, _LAYOUT), _Layout(self._subfolder, self.ignored, self.absent))

    def last_scan(self) -> Tree | None:
        """Return the workspace's tree as its last run left it."""
        return ScanCache(os.path.join(self.folder, LAST_SCAN)).load()

    def save_last_scan(self, tree: Tree) -> None:
        ScanCache(os.path.join(self.folder, LAST_SCAN)).save(tree)


def workspace_coverage(gate: Gate, root: str, *agents: str, opened: Iterable[str] = ()) -> Coverage:
    """Return which files a workspace includes, under the current config.

    The user cannot be asked in the middle of a read, so a path that a rule asks about is hidden
    like a path that a rule denies. So is each untracked secret file that is not `opened`.
    """
    largest_file = gate.config.current().max_file_size
    by_rules = coverage(gate, root, agents, hide_asked=True)
    covered = without_secrets(by_rules, gate, root, opened)
    return replace(covered, largest_file=largest_file, enclosed_repositories=True)
