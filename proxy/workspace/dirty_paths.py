"""Hearing where a tree may have changed, so that an idle run scans nothing."""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from proxy.change.trees import Branch, Why, entry_at, joined
from proxy.disk.watch.failures import WatchFailures
from proxy.util.paths import relative, within

_MOST_WATCHES, _MOST_PATHS = 200, 20_000
_AT_REST, _LONGEST_WAIT = 0.05, 0.5  # seconds
_UNWATCHED = (Why.IGNORED_FOLDER, Why.GIT, Why.HIDDEN)
_WANTED: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileClosedEvent,  # all that is heard of writes through a mapping
    events.FileAttribEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirAttribEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
    events.EventsLostEvent,
]


class Stirring(events.FileSystemEventHandler):
    """The paths under a folder at which something has happened. They are only hints for a scan."""

    def __init__(self, top: str, tree: Branch, large: Iterable[str] = ()) -> None:
        """The `large` folders get no watch, which the system would set on every folder in them."""
        self._top, self._tree = top, tree
        self._above_large = {path[:end] for path in large for end in (0, *_slashes(path))}
        self._observer = Observer()
        self._watches: dict[tuple[str, bool], ObservedWatch] = {}
        self._lock = threading.Lock()
        self._paths: dict[str, tuple[float, float]] = {}  # when each was first and last heard of
        self.is_deaf = False
        self._failures = WatchFailures(self._missed_watch)

    def follow(self, tree: Branch) -> None:
        """Watch the tree as it is now. Until this is first called, nothing is heard."""
        self._tree = tree
        wanted = {*self._wanted("", tree)}
        wanted = wanted if len(wanted) <= _MOST_WATCHES else {("", True)}
        try:
            if not self._observer.is_alive():
                self._observer.start()
            alive = {emitter.watch for emitter in [*self._observer.emitters] if emitter.is_alive()}
            for key, watch in [*self._watches.items()]:
                if key not in wanted or watch not in alive:
                    with suppress(KeyError):
                        self._observer.unschedule(self._watches.pop(key))
            for path, recursive in wanted - self._watches.keys():
                self._watch(path, recursive)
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
                if not at_rest or now - last > _AT_REST or now - first > _LONGEST_WAIT
            }
            for path in due:
                del self._paths[path]
        return due

    def close(self) -> None:
        with suppress(OSError, RuntimeError):
            self._observer.stop()
        self._failures.close()

    def dispatch(self, event: events.FileSystemEvent) -> None:
        if isinstance(event, events.EventsLostEvent):
            self._note("")
            return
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

    def _watch(self, path: str, recursive: bool) -> None:
        folder = os.path.join(self._top, path) if path else self._top
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            self._watches[path, recursive] = self._observer.schedule(
                self, folder, recursive=recursive, event_filter=_WANTED
            )
        self._note(path)  # it may have changed before the watch was set

    def _wanted(self, path: str, folder: Branch) -> Iterator[tuple[str, bool]]:
        yield path, path not in self._above_large
        for name, entry in folder.entries.items() if path in self._above_large else ():
            if isinstance(entry, Branch):
                yield from self._wanted(joined(path, name), entry)


def _slashes(path: str) -> Iterator[int]:
    return (place for place, character in enumerate(path) if character == "/")
