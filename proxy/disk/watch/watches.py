"""Start, restart and stop the system's watches on folders, and report when events were missed."""

import os
from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from typing import NamedTuple

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from proxy.disk.watch.failures import WatchFailures

_EVENT_TYPES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileAttribEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
    events.EventsLostEvent,
]


class Watch(NamedTuple):
    """A folder to watch. A recursive watch also covers every folder under that one."""

    folder: str
    recursive: bool = True


class Debounce(NamedTuple):
    """The seconds that a path must be quiet before it is reported, and the longest it may wait."""

    quiet: float
    longest: float

    def is_due(self, first_event: float, last_event: float, now: float) -> bool:
        return now - last_event > self.quiet or now - first_event > self.longest


class Watches(events.FileSystemEventHandler):
    """A set of running watches. The callbacks run on other threads."""

    def __init__(
        self,
        *,
        on_event: Callable[[events.FileSystemEvent], None],
        on_overflow: Callable[[str], None],
        on_unwatched: Callable[[str, OSError], None],
        extra_events: Iterable[type[events.FileSystemEvent]] = (),
    ) -> None:
        """Set the callbacks. `on_overflow` gets the folder under which events were dropped.

        `on_unwatched` gets each new folder that could not be added to a recursive watch, which may
        be any watch in this process.
        """
        self._on_event, self._on_overflow = on_event, on_overflow
        self._event_types = [*_EVENT_TYPES, *extra_events]
        self._observer = Observer()
        self._running: dict[Watch, ObservedWatch] = {}
        self._failures = WatchFailures(on_unwatched)

    def start(self, watch: Watch) -> None:
        """Start a watch. Raise OSError if it is refused, or RuntimeError if no thread can start."""
        if not self._observer.is_alive():
            self._observer.start()
        self._running[watch] = self._observer.schedule(
            self, watch.folder, recursive=watch.recursive, event_filter=self._event_types
        )

    def keep_only(self, wanted: Set[Watch]) -> set[Watch]:
        """Stop every other watch, and return the wanted watches that have yet to be started."""
        for watch in self._running.keys() - wanted:
            self._stop(watch)
        return {*wanted} - self._running.keys()

    def drop_ended(self) -> set[Watch]:
        """Drop and return the watches that ended with their folder. They may be started again."""
        alive = {emitter.watch for emitter in [*self._observer.emitters] if emitter.is_alive()}
        ended = {watch for watch, observed in self._running.items() if observed not in alive}
        for watch in ended:
            self._stop(watch)
        return ended

    def close(self) -> None:
        with suppress(OSError, RuntimeError):
            self._observer.stop()
        self._failures.close()

    def dispatch(self, event: events.FileSystemEvent) -> None:
        if isinstance(event, events.EventsLostEvent):
            self._on_overflow(os.fsdecode(event.src_path))
        else:
            self._on_event(event)

    def _stop(self, watch: Watch) -> None:
        with suppress(KeyError):
            self._observer.unschedule(self._running.pop(watch))
