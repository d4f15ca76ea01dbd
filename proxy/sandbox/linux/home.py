"""Mount a task's private home, in which a command sees what the view shows and writes to copies."""

import os
import shutil
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from proxy.agents.home_files import AgentFolder
from proxy.sandbox.home import places
from proxy.sandbox.home.locked_packages import locked_packages
from proxy.sandbox.home.task_home import TaskHome
from proxy.sandbox.home.view import folders_above
from proxy.sandbox.linux.masks import MOST_MOUNTED, MaskLayers
from proxy.sandbox.linux.mounts import Mounts
from proxy.sandbox.policy import Policy
from proxy.system.mount_table import mount_table
from proxy.util.paths import SANDBOX_FOLDER, relative, tree_order, within
from proxy.util.units import KB, MB

# Without overlays, this much of the agent's folder is copied. Older and deeper files stay
# read-only.
COPIED_FILES, COPIED_BYTES = 2_000, 32 * MB
_LARGEST_COPIED = 256 * KB  # A larger file is mounted read-only, unless it is the agent's.
_UNREADABLE = FileNotFoundError, PermissionError  # The command could not read such a file either.


class PrivateHome:
    """The mounts that show parts of the home folder, and keep a command's writes with its task.

    The command's home is the task's own folder, so a name that is not put there is absent. Each
    shown file is copied into it. Each shown folder is mounted as an overlay, with a layer that
    masks its secrets. Where there can be no overlay, a folder is mounted read-only, or else is
    rebuilt entry by entry like the home folder itself.
    """

    def __init__(self, mounts: Mounts, policy: Policy, home: TaskHome, has_overlays: bool) -> None:
        assert policy.home
        self._mounts, self._policy, self._view, self._home = mounts, policy, policy.home, home
        self._has_overlays, self._finder = has_overlays, policy.home.finder
        self._masks = MaskLayers(os.path.join(policy.scratch, "masks"))
        self._agents = {one.path: one for one in self._view.agent_folders if not one.shared}
        self._own_mounts: set[str] = set()
        self._inherited: dict[str, str] = {}
        # The kernel refuses an overlay on a folder that holds a mount, or one of its own layers.
        points = (*(mount.point for mount in mount_table()), policy.state)
        self._not_layered = {
            folder for point in points for folder in (point, *folders_above(point))
        }
        self._mounted_anyway = [policy.project, *map(os.path.realpath, policy.writable)]
        self.tops = [*self._tops()]
        self._leads_to_shown: dict[str, set[str]] = {}
        self._masked: dict[str, list[str]] = {}

    def inherit(self, earlier: TaskHome) -> None:
        """Show what another task wrote. Its folders become layers, unless they are in use."""
        self._index_view()
        can_stack = self._has_overlays and not earlier.record.is_in_use
        for path in self._home.inherit(earlier, lambda path: can_stack and self._can_stack(path)):
            self._inherited[path] = earlier.files.actual_path(path)

    def add_mounts(self) -> None:
        self._index_view()
        for path, content in self._view.added.items():
            self._home.provide(path, partial(_write_bytes, content))
        for top in self.tops:
            self._home.provide_mount_point(top)
            self._mounts.replace(top, self._home.files.actual_path(top))
            self._own_mounts.add(top)
            self._add_folder(top)
        for path in self._inherited:
            if self._mounts.top_of(path) != path and not self._is_mounted_anyway(path):
                self._layer(path, [])

    def holds(self, path: str) -> bool:
        """Return True if `path` lies inside a private folder, so that its writes would be kept."""
        return path not in self.tops and self._mounts.top_of(path) in self._own_mounts

    def finish(self) -> None:
        """Apply the view where the real files show through. Call this after all other mounts."""
        mounts = self._mounts
        for path in sorted({*self._view.shown, *self._view.contents}, key=tree_order):
            if within(path, self._policy.project) or mounts.top_of(path) in self._own_mounts:
                continue
            if not self._view.shows(path):
                if not os.path.islink(path):
                    mounts.hide(path)
            elif path in self._view.contents:
                mounts.read_only(path, self._stand_in_for(path))
            elif mounts.shows(path) == "other" and mounts.top_of(path) != path:
                (mounts.link if os.path.islink(path) else mounts.read_only)(path)
        for path in {*mounts.points()} - self._own_mounts:
            if path != os.sep and mounts.top_of(os.path.dirname(path)) in self._own_mounts:
                self._home.provide_mount_point(path)

    def _tops(self) -> Iterator[str]:
        """Yield the outermost private folders."""
        private = dict.fromkeys(self._view.private)
        usable = [
            top
            for top in private
            if os.path.isdir(top)
            and self._mounts.top_of(top) != top
            and not self._is_mounted_anyway(top)
        ]
        return (top for top in usable if not any(above in usable for above in folders_above(top)))

    def _is_mounted_anyway(self, path: str) -> bool:
        return any(within(path, place) for place in self._mounted_anyway)

    def _index_view(self) -> None:
        """Note for each folder what differs under it."""
        view = self._view
        self._leads_to_shown, self._masked = {}, {}
        for path in {*view.shown, *view.contents}:
            is_shown, above = view.shows(path), folders_above(path)
            if is_shown:
                for inner, folder in zip((path, *above), above, strict=False):
                    self._leads_to_shown.setdefault(folder, set()).add(inner)
            if not is_shown or path in view.contents:
                for folder in above:
                    self._masked.setdefault(folder, []).append(path)

    def _can_layer(self, folder: str) -> bool:
        is_home = folder == self._view.home
        return self._has_overlays and folder not in self._not_layered and not is_home

    def _can_stack(self, folder: str) -> bool:
        if not any(within(folder, top) for top in self.tops) or not self._can_layer(folder):
            return False
        if any(within(own, folder) for own, agent in self._agents.items() if agent.kept()):
            return False  # The agent's own files are first brought in step with the real ones.
        # A mount cannot be removed or renamed, so an ordinary folder of the task's is copied.
        is_tools = folder.startswith((f"{self._view.home}/.", f"{self._view.home}/go/pkg"))
        return self._view.shows(folder) or (is_tools and folder not in self._leads_to_shown)

    def _add(self, path: str) -> None:
        """Put one entry of a real folder into the private folder that stands for it."""
        if self._is_mounted_anyway(path):
            return
        with suppress(*_UNREADABLE):
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                if os.access(path, os.X_OK) and self._home.provide_folder(path):
                    self._add_folder(path)
            elif not self._view.shows(path):
                return
            elif stat.S_ISLNK(status.st_mode):
                self._home.provide(path, partial(os.symlink, os.readlink(path)))
            elif stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
                is_agents = any(path in one.own_paths() for one in self._view.agent_folders)
                if status.st_size <= _LARGEST_COPIED or is_agents or path in self._view.contents:
                    self._copy(path)
                elif not self._home.status(path):
                    self._mounts.read_only(path)

    def _add_folder(self, folder: str) -> None:
        if not self._view.shows(folder):
            self._add_shown_under(folder)
        elif self._can_layer(folder) and os.access(folder, os.R_OK):
            self._layer(folder, [folder])
        elif folder in self._agents:
            self._copy_agent_folder(self._agents[folder])
        elif folder in self._caches:
            self._add_shown_under(folder)
            self._lend_packages(folder)
        elif self._is_rebuilt(folder):
            for entry in self._finder.listing(folder).values():
                if self._view.shows(entry.path) or entry.path in self._leads_to_shown:
                    self._add(entry.path)
        else:
            self._mounts.read_only(folder)
            self._own_mounts.discard(folder)

    def _add_shown_under(self, folder: str) -> None:
        for path in self._leads_to_shown.get(folder, ()):
            self._add(path)

    def _layer(self, folder: str, real: list[str]) -> None:
        masked = self._masked.get(folder, []) if real else []
        # What lies under a hidden folder is gone with it.
        outermost = [path for path in masked if self._is_reached(path, folder)]
        for path in outermost:
            (self._stand_in_for if self._view.shows(path) else self._masks.hide)(path)
        lower = [*real, self._masks.layer_of(folder)] if outermost else real
        lower += [self._inherited[folder]] if folder in self._inherited else []
        work = os.path.join(self._policy.scratch, f"home-work{len(self._own_mounts)}")
        self._mounts.stack(folder, lower, self._home.files.actual_path(folder), work)
        self._own_mounts.add(folder)
        for path in outermost:
            if not self._view.shows(path):
                self._add_shown_under(path)

    def _is_reached(self, path: str, top: str) -> bool:
        """Return True if `path` lies in a real folder, and all from `top` down to it are shown."""
        between = (folder for folder in folders_above(path) if within(folder, top))
        return all(map(self._view.shows, between)) and os.path.isdir(os.path.dirname(path))

    def _stand_in_for(self, path: str) -> str:
        """Make the file that has other content in the place of `path`, and return where it is."""
        self._write_content(path, place := self._masks.make_place(path))
        return place

    def _lend_packages(self, cache: str) -> None:
        """Link the packages that the project locks into a cache that starts empty."""
        original = f"{SANDBOX_FOLDER}/caches{cache}"
        for name in locked_packages(self._finder, self._policy.project, cache):
            if name.startswith("index/"):  # Cargo rewrites the files of its index in place.
                with suppress(*_UNREADABLE):
                    self._copy(f"{cache}/{name}")
            else:
                self._mounts.read_only(original, cache)
                self._home.provide(f"{cache}/{name}", partial(os.symlink, f"{original}/{name}"))

    def _copy(self, path: str) -> None:
        make = self._write_content if path in self._view.contents else shutil.copy2
        self._home.provide(path, partial(make, path))

    def _write_content(self, path: str, place: str) -> None:
        Path(place).write_bytes(self._view.contents[path])
        with suppress(FileNotFoundError):
            shutil.copystat(path, place)

    @cached_property
    def _caches(self) -> set[str]:
        return {*map(os.path.realpath, self._finder.matching(places.DOWNLOAD_CACHES))}

    @cached_property
    def _extensible(self) -> set[str]:
        """Return the folders in which, without overlays, a command must be able to make names."""
        listed = map(os.path.realpath, self._finder.matching(places.EXTENSIBLE_FOLDERS))
        return {
            f
            for path in (*listed, *self._caches, *self._agents)
            for f in (path, *folders_above(path))
        }

    def _is_rebuilt(self, folder: str) -> bool:
        """Return True if a folder with no overlay is rebuilt entry by entry, and not mounted."""
        leads_to_own = any(within(path, folder) for path in (*self._agents, self._policy.state))
        if (
            folder == self._view.home
            or leads_to_own
            or os.listdir(self._home.files.actual_path(folder))
        ):
            return True
        is_wanted = folder in self._extensible or folder in self._masked
        return is_wanted and len(self._finder.listing(folder)) <= MOST_MOUNTED

    def _copy_agent_folder(self, agent: AgentFolder) -> None:
        """Copy the agent's folder level by level, the newest entries first.

        Entries past the limits become links, because they would need too many mounts.
        """
        original = f"{SANDBOX_FOLDER}/agents/{list(self._agents).index(agent.path)}"
        self._mounts.read_only(original, agent.path)
        folders, files_left, bytes_left = deque([agent.path]), COPIED_FILES, COPIED_BYTES
        while folders:
            for entry, status in self._newest_first(folder := folders.popleft()):
                name, files_left = relative(entry.path, agent.path), files_left - 1
                is_entered = files_left > 0 or agent.leads_to_history(name)
                fits = files_left > 0 and status.st_size <= bytes_left
                with suppress(*_UNREADABLE):
                    if entry.is_symlink():
                        self._add(entry.path)
                    elif entry.is_dir() and (is_entered or self._home.status(entry.path)):
                        if self._home.provide_folder(entry.path):
                            folders.append(entry.path)
                    # Files at the top hold settings, logins and databases, so all are copied.
                    elif entry.is_file() and (folder == agent.path or fits):
                        self._copy(entry.path)
                        bytes_left -= status.st_size if folder != agent.path else 0
                    elif entry.is_dir() or entry.is_file():
                        self._home.provide(entry.path, partial(os.symlink, f"{original}/{name}"))

    def _newest_first(self, folder: str) -> list[tuple[os.DirEntry[str], os.stat_result]]:
        found = []
        with suppress(OSError), os.scandir(folder) as listing:
            for entry in listing:
                with suppress(OSError):
                    if self._view.shows(entry.path) and entry.path != self._policy.project:
                        found.append((entry, entry.stat(follow_symlinks=False)))
        return sorted(found, key=lambda pair: -pair[1].st_mtime)


def _write_bytes(content: bytes, place: str) -> None:
    Path(place).write_bytes(content)
