"""Hearing where a tree may have changed, so that an idle run scans nothing."""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from watchdog import events

from proxy.change.trees import Dir, SkipReason, absolute, entry_at, joined
from proxy.disk.watch.watches import Debounce, Watch, Watches
from proxy.util.paths import relative, within

_MOST_WATCHES, _MOST_PATHS = 200, 20_000
_DEBOUNCE = Debounce(quiet=0.05, longest=0.5)
_UNWATCHED = (SkipReason.IGNORED_FOLDER, SkipReason.GIT, SkipReason.HIDDEN)
_EXTRA_EVENTS = (
    events.FileClosedEvent,  # A write through a memory mapping causes no other event.
    events.DirAttribEvent,
)


class DirtyPaths:
    """The paths under a folder at which something has happened. They are only hints for a scan."""

    def __init__(self, top: str, tree: Dir, large: Iterable[str] = ()) -> None:
        """The `large` folders get no watch, which the system would set on every folder in them."""
        self._top, self._tree = top, tree
        self._above_large = {path[:end] for path in large for end in (0, *_slashes(path))}
        self._lock = threading.Lock()
        self._paths: dict[str, tuple[float, float]] = {}  # when each was first and last heard of
        self.is_deaf = False
        self._watches = Watches(
            on_event=self._on_event,
            on_overflow=lambda _: self._note(""),
            on_unwatched=self._missed_watch,
            extra_events=_EXTRA_EVENTS,
        )

    def follow(self, tree: Dir) -> None:
        """Watch the tree as it is now. Until this is first called, nothing is heard."""
        self._tree = tree
        wanted = {*self._wanted("", tree)}
        wanted = wanted if len(wanted) <= _MOST_WATCHES else {Watch(self._top)}
        try:
            self._watches.drop_ended()
            for watch in self._watches.keep_only(wanted):
                with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                    self._watches.start(watch)
                # The folder may have changed before its watch was started.
                self._note(relative(watch.folder, self._top))
        except (OSError, RuntimeError):  # a limit of the system, on watches or threads
            self.is_deaf = True

    def take(self, *, at_rest: bool = False) -> set[str]:
        """The empty path stands for anywhere. With `at_rest`, those that stir wait a moment, since
        an editor's save may pass through an empty file or none."""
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

    def _on_event(self, event: events.FileSystemEvent) -> None:
        for end in filter(None, (event.src_path, event.dest_path)):
            path = relative(os.fsdecode(end), self._top)
            around = entry_at(self._tree, path.rpartition("/")[0])
            if not (around and around.why in _UNWATCHED):
                self._note(path)

    def _missed_watch(self, folder: str, _: OSError) -> None:
        """Changes in a folder with no watch are found only by scanning the whole tree."""
        if within(folder, self._top):
            self.is_deaf = True

    def _note(self, path: str) -> None:
        with self._lock:
            path, now = path if len(self._paths) < _MOST_PATHS else "", time.monotonic()
            self._paths[path] = self._paths.get(path, (now,))[0], now

    def _wanted(self, path: str, folder: Dir) -> Iterator[Watch]:
        yield Watch(absolute(self._top, path), recursive=path not in self._above_large)
        for name, entry in folder.entries.items() if path in self._above_large else ():
            if isinstance(entry, Dir):
                yield from self._wanted(joined(path, name), entry)


def _slashes(path: str) -> Iterator[int]:
    return (place for place, character in enumerate(path) if character == "/")
