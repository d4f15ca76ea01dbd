"""Watch a folder for changes, and report the paths that need a new scan.

With these reports, an idle run scans nothing.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from watchdog import events

from proxy.change.trees import Dir, SkipReason, absolute, entry_at, gaps_in, joined
from proxy.disk.nofollow import is_folder, walk_entries
from proxy.disk.watch.watches import Debounce, Watch, Watches
from proxy.util.paths import relative, within

_MAX_WATCHES, _MAX_PATHS = 200, 20_000
# An ignored folder gets no watch if its first entries include this many folders.
_MANY_FOLDERS, _ENTRIES_PROBED = 50, 2_000
_DEBOUNCE = Debounce(quiet=0.05, longest=0.5)
_UNWATCHED = (SkipReason.IGNORED_FOLDER, SkipReason.GIT, SkipReason.HIDDEN)
_EXTRA_EVENTS = (
    events.FileClosedEvent,  # A write through a memory mapping causes no other event.
    events.DirAttribEvent,
)


class DirtyPaths:
    """The paths under a folder that had a file system event. They are only hints for a scan."""

    def __init__(self, top: str, tree: Dir) -> None:
        self._top, self._tree = top, tree
        # A large ignored folder stays unwatched, since each folder in it would need a watch.
        self._above_large: set[str] = set()
        self._maybe_large = {
            path for path, reason in gaps_in(tree) if reason == SkipReason.IGNORED_FOLDER
        }
        self._lock = threading.Lock()
        # Each path has the times of its first and its last event.
        self._paths: dict[str, tuple[float, float]] = {}
        self.has_failed_watch = False
        self._watches = Watches(
            on_event=self._on_event,
            on_overflow=lambda _: self._mark_dirty(""),
            on_unwatched=self._missed_watch,
            extra_events=_EXTRA_EVENTS,
        )

    def follow(self, tree: Dir) -> None:
        """Update the watches to match `tree`. No event arrives before the first call."""
        self._tree = tree
        self._find_large_folders()
        wanted = {*self._wanted_watches("", tree)}
        wanted = wanted if len(wanted) <= _MAX_WATCHES else {Watch(self._top)}
        try:
            self._watches.drop_ended()
            for watch in self._watches.keep_only(wanted):
                with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                    self._watches.start(watch)
                # The folder may have changed before its watch was started.
                self._mark_dirty(relative(watch.folder, self._top))
        except (OSError, RuntimeError):  # The system's limit on watches or threads is reached.
            self.has_failed_watch = True

    def take(self, *, at_rest: bool = False) -> set[str]:
        """Return and forget the dirty paths. The empty path stands for the whole tree.

        With `at_rest`, a path that is still changing is kept for a later call, because an editor's
        save may leave the file empty or missing for a moment.
        """
        with self._lock:
            now = time.monotonic()
            due = {
                path
                for path, (first, last) in self._paths.items()
                if not at_rest or _DEBOUNCE.is_due(first, last, now)
            }
            for path in due:
                del self._paths[path]
        return due

    def close(self) -> None:
        self._watches.close()

    def _find_large_folders(self) -> None:
        with self._lock:
            paths, self._maybe_large = self._maybe_large, set()
        for path in paths:
            entries = islice(walk_entries(path, absolute(self._top, path)), _ENTRIES_PROBED)
            if sum(is_folder(entry) for _, entry in entries) >= _MANY_FOLDERS:
                self._above_large.update(path[:end] for end in (0, *_slashes(path)))

    def _on_event(self, event: events.FileSystemEvent) -> None:
        for end in filter(None, (event.src_path, event.dest_path)):
            path = relative(os.fsdecode(end), self._top)
            parent = entry_at(self._tree, path.rpartition("/")[0])
            is_repository = path.endswith("/.git")  # One in an ignored folder joins the review.
            if is_repository or not (parent and parent.skip_reason in _UNWATCHED):
                self._mark_dirty(path)
            elif event.is_directory and parent.skip_reason == SkipReason.IGNORED_FOLDER:
                gap = next(
                    path[:n] for n in _slashes(path) if entry_at(self._tree, path[:n]) is parent
                )
                with self._lock:  # The folder is growing, as during an install.
                    self._maybe_large.add(gap)

    def _missed_watch(self, folder: str, _: OSError) -> None:
        """Record that a folder has no watch, so that only a full scan finds changes in it."""
        if within(folder, self._top):
            self.has_failed_watch = True

    def _mark_dirty(self, path: str) -> None:
        with self._lock:
            if len(self._paths) >= _MAX_PATHS:
                path = ""
            now = time.monotonic()
            first, _ = self._paths.get(path, (now, now))
            self._paths[path] = first, now

    def _wanted_watches(self, path: str, folder: Dir) -> Iterator[Watch]:
        yield Watch(absolute(self._top, path), recursive=path not in self._above_large)
        if path not in self._above_large:
            return
        for name, entry in folder.entries.items():
            if isinstance(entry, Dir):
                yield from self._wanted_watches(joined(path, name), entry)


def _slashes(path: str) -> Iterator[int]:
    return (place for place, character in enumerate(path) if character == "/")
