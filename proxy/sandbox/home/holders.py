"""Choose how much of an ordinary folder to show for the sake of a tool or a dot file in it.

A tool needs what was installed with it, but the folder around it may be full of the person's own
files. So a folder is shown whole only if it is not a personal one.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice

from proxy.sandbox.home.finder import PlaceFinder
from proxy.sandbox.home.places import PERSONAL_FOLDERS
from proxy.util.paths import ancestors, within

_PROGRAM_FOLDERS = ("bin", "sbin", "condabin", "shims")
_INSTALLED_WITH_PROGRAMS = ("lib", "lib64", "libexec", "share", "include", "pyvenv.cfg")
_INSTALLED = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64", "/nix", "/gnu", "/snap")
_SYSTEMS = (*_INSTALLED, "/dev", "/proc", "/sys")
_SHARED = ("/", "/opt", "/var", "/tmp", "/var/tmp", "/run")
_MOST_CHECKED = 100


def belongs_to_system(path: str, home: str) -> bool:
    """Return True for a place that every program needs, and that no link makes the person's own."""
    is_real_home = home not in (*_SHARED, *_SYSTEMS, "/usr/bin", "/usr/sbin")
    if is_real_home and within(path, home):
        return False
    return path in _SHARED or any(within(path, top) for top in _SYSTEMS)


class Holders:
    """Each public method takes a real path, and returns what to show for it."""

    def __init__(self, finder: PlaceFinder, project: str) -> None:
        self._finder, self._project = finder, project
        self._personal: dict[str, bool] = {}

    def of_folder(self, path: str) -> list[str]:
        return [] if self._is_personal(path) else [path]

    def of_path_entry(self, folder: str) -> Iterator[str]:
        if self._is_personal(folder):
            entries = self._finder.listing(folder).values()
            yield from (e.path for e in entries if e.is_file() and os.access(e.path, os.X_OK))
        else:
            yield from self._installation(folder)

    def of_program(self, path: str) -> Iterator[str]:
        if not os.path.isdir(path) and not self._is_personal(folder := os.path.dirname(path)):
            yield from self._installation(folder)
        yield path

    def of_dot_file(self, target: str) -> str:
        """Return the folder of dot files that holds `target`, since they often read each other."""
        holder = target
        for folder in ancestors(target):
            is_named_so = "dot" in os.path.basename(folder).lower()
            if self._is_personal(folder) or (self._is_beside_project(folder) and not is_named_so):
                break
            holder = folder
            if ".git" in self._finder.listing(folder):
                break
        return holder

    def linked_programs(self, folder: str) -> list[str]:
        """Return one link in a folder of the PATH for each other folder that its links lead to."""
        by_folder = {}
        for entry in self._finder.listing(folder).values():
            if entry.is_symlink():
                with suppress(OSError):
                    target = os.path.normpath(os.path.join(folder, os.readlink(entry.path)))
                    parent = os.path.dirname(target)
                    is_elsewhere = parent != folder and not belongs_to_system(
                        parent, self._finder.home
                    )
                    if is_elsewhere and os.access(entry.path, os.X_OK):
                        by_folder[target if self._is_personal(parent) else parent] = entry.path
        return [*by_folder.values()]

    def _installation(self, folder: str) -> Iterator[str]:
        """Yield a folder of programs, and what was installed with it."""
        packages, found, _ = folder.partition("/node_modules/")
        parent = os.path.dirname(folder)
        if found:
            yield f"{packages}/node_modules"
        elif os.path.basename(folder) not in _PROGRAM_FOLDERS:
            yield folder
        elif self._is_personal(parent) or self._is_beside_project(parent):
            yield folder
            yield from (os.path.join(parent, name) for name in _INSTALLED_WITH_PROGRAMS)
        else:
            yield parent

    def _is_beside_project(self, folder: str) -> bool:
        around = os.path.dirname(self._project)
        is_repository = ".git" in self._finder.listing(folder)
        return os.path.dirname(folder) == around and (is_repository or around != self._finder.home)

    def _is_personal(self, folder: str) -> bool:
        """Return True for a folder such as `Documents`, or one that holds projects."""
        if folder not in self._personal:
            parent, name = os.path.split(folder)
            self._personal[folder] = (
                within(self._finder.home, folder)
                or within(self._project, folder)
                or (parent == self._finder.home and name.lower() in PERSONAL_FOLDERS)
                or folder in self._behind_personal_links
                or self._holds_repositories(folder)
            )
        return self._personal[folder]

    @cached_property
    def _behind_personal_links(self) -> set[str]:
        entries = self._finder.listing(self._finder.home).values()
        return {os.path.realpath(e.path) for e in entries if e.name.lower() in PERSONAL_FOLDERS}

    def _holds_repositories(self, folder: str) -> bool:
        listing = self._finder.listing(folder)
        if ".git" in listing:
            return False
        inner = (entry for entry in listing.values() if entry.is_dir(follow_symlinks=False))
        return any(os.path.isdir(f"{entry.path}/.git") for entry in islice(inner, _MOST_CHECKED))
