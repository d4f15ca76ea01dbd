"""Watch folders, and merge the system's raw file events into one event for each real change."""

import errno
import os
import re
import stat
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, NamedTuple

from watchdog import events

from proxy.change.marks import detect
from proxy.disk.files import TEMP_NAME
from proxy.disk.ignore.ignored_paths import IgnoredPaths
from proxy.disk.watch.watches import Debounce, Watch, Watches
from proxy.util.errors import explain
from proxy.util.paths import within

FileEventKind = Literal["created", "modified", "deleted", "moved", "touched"]

MAX_BUFFERED = 50_000
_DEBOUNCE = Debounce(quiet=0.15, longest=2.0)
_REMINDER_SECONDS = 60
EDITORS_TEMP = re.compile(r".*(~|\.sw[px]|\.swpx|___jb_(tmp|old)___|\.crswap)|\.#.*")
_GIT_SETTINGS = re.compile(r"(?s)(.*?)/\.git(/config|/hooks(/.*)?)?")


class FileEvent(NamedTuple):
    """A change to one path, which happened between the times `first` and `last`."""

    what: FileEventKind
    path: str
    source: str = ""  # This is the old path, if the event is a move.
    first: float = 0
    last: float = 0


class Watcher:
    """A collector of the changes under some folders, which reports when it may have missed any."""

    def __init__(self, private: str) -> None:
        self._private = private
        # The device and inode of a folder are None while the folder is missing.
        self._identities: dict[str, tuple[int, int] | None] = {}
        # Each of these folders has a watch, unless the system refused one.
        self._outermost: set[str] = set()
        self._ignores: dict[str, IgnoredPaths] = {}
        self._lock = threading.Lock()
        self._buffer: dict[str, FileEvent] = {}
        self._problems: dict[str, None] = {}
        self._quiet_until: dict[str, float] = {}
        self._watches = Watches(
            on_event=self._on_event,
            on_overflow=self._report_overflow,
            on_unwatched=self._report_unwatched,
        )

    def watch(self, folders: Iterable[str]) -> None:
        """Watch these folders and no others. This takes a while on a large tree."""
        before, self._identities = self._identities, {f: _identity(f) for f in folders}
        present = {folder for folder, identity in self._identities.items() if identity}
        # A watch follows a folder that is moved away, and ends when its folder is deleted.
        ended = {watch.folder for watch in self._watches.drop_ended()}
        replaced = {
            folder
            for folder, identity in self._identities.items()
            if before.get(folder, identity) != identity or folder in ended
        }
        kept = {} if replaced else self._ignores
        self._ignores = {folder: kept.get(folder) or IgnoredPaths(folder) for folder in present}
        outermost = {f for f in present if not any(within(f, o) for o in present - {f})}
        unchanged = (self._outermost & outermost) - replaced
        self._watches.keep_only({Watch(folder) for folder in unchanged})
        self._outermost = outermost
        for folder in outermost - unchanged:
            try:
                self._watches.start(Watch(folder))
            except OSError as error:
                self._report(f"{folder} is not watched: {_cause(error)}")
        for folder in replaced:
            if not any(within(folder, outer) for outer in outermost - {folder}):
                self._report_replaced(folder, folder in present)

    def close(self) -> None:
        self._watches.close()

    def drain(self) -> tuple[list[FileEvent], list[str]]:
        """Return and forget the changes that have settled, and the problems since the last call."""
        self.watch(self._identities)
        now = time.time()
        with self._lock:
            settled = [
                event
                for event in self._buffer.values()
                if _DEBOUNCE.is_due(event.first, event.last, now)
            ]
            for event in settled:
                del self._buffer[event.path]
            problems, self._problems = list(self._problems), {}
        return settled, problems

    def _on_event(self, event: events.FileSystemEvent) -> None:
        path, target = os.fsdecode(event.src_path), os.fsdecode(event.dest_path)
        if ".gitignore" in (os.path.basename(path), os.path.basename(target)):
            self._ignores = {folder: IgnoredPaths(folder) for folder in self._ignores}
        shown = self._is_shown(path, event.is_directory)
        with self._lock:
            if not isinstance(event, events.FileSystemMovedEvent):
                if shown:
                    self._record(path, event.event_type)
            elif not event.is_synthetic:
                self._record_move(path if shown else "", target, event.is_directory)

    def _is_shown(self, path: str, is_folder: bool) -> bool:
        if within(path, self._private) or TEMP_NAME.search(path):
            return False
        if EDITORS_TEMP.fullmatch(os.path.basename(path)):
            return False
        roots = (ignores for root, ignores in self._ignores.items() if within(path, root))
        return any(
            not ignores.ignored(path, is_folder) or _is_sensitive(ignores, path, is_folder)
            for ignores in roots
        )

    def _record_move(self, source: str, target: str, is_folder: bool) -> None:
        earlier = self._buffer.get(source)
        if not self._is_shown(target, is_folder):
            if source:
                self._record(source, "deleted")
        elif not source or (earlier and earlier.what == "created"):
            # A program saved through a temporary file. Whether the target existed is unknown.
            self._buffer.pop(source, None)
            self._record(target, "created" if is_folder else "modified")
        else:
            self._put(FileEvent("moved", target, source))

    def _record(self, path: str, kind: str) -> None:
        earlier = self._buffer.get(path)
        was = earlier.what if earlier else None
        if kind == "deleted":
            self._buffer.pop(path, None)
            if was != "created":
                self._put(FileEvent("deleted", (earlier and earlier.source) or path))
        elif was == "deleted" or (kind == "modified" and was in (None, "touched")):
            self._put(FileEvent("modified", path))
        else:
            self._put(earlier or FileEvent("created" if kind == "created" else "touched", path))

    def _put(self, event: FileEvent) -> None:
        if len(self._buffer) < MAX_BUFFERED or event.path in self._buffer:
            now = time.time()
            self._buffer[event.path] = event._replace(first=event.first or now, last=now)
        else:
            self._problems[f"Events were lost: over {MAX_BUFFERED:,} came at once."] = None

    def _report(self, problem: str) -> None:
        with self._lock:
            self._problems[problem] = None

    def _report_overflow(self, folder: str) -> None:
        self._report(f"Events under {folder} were lost: more came than the system can queue.")

    def _report_replaced(self, folder: str, is_there: bool) -> None:
        with self._lock:
            self._put(FileEvent("created" if is_there else "deleted", folder))
        self._report(
            f"{folder} was replaced. It is watched again, but events until now were lost."
            if is_there
            else f"{folder} is gone. It will be watched again once it is back."
        )

    def _report_unwatched(self, path: str, error: OSError) -> None:
        for folder in self._outermost:
            if within(path, folder) and time.monotonic() >= self._quiet_until.get(folder, 0):
                self._quiet_until[folder] = time.monotonic() + _REMINDER_SECONDS
                self._report(f"New folders under {folder} are not watched: {_cause(error)}")


def _identity(folder: str) -> tuple[int, int] | None:
    with suppress(OSError):
        if stat.S_ISDIR((status := os.lstat(folder)).st_mode):
            return status.st_dev, status.st_ino
    return None


def _is_sensitive(ignores: IgnoredPaths, path: str, is_folder: bool) -> bool:
    """Return True for an ignored path that the user must still see, such as a hook or `.env`."""
    if found := _GIT_SETTINGS.fullmatch(path.replace(os.sep, "/")):
        return not ignores.ignored(path[: found.end(1)], True)
    marked = not is_folder and detect.path_marks([path])
    return bool(marked) and not ignores.ignored(os.path.dirname(path), True)


def _cause(error: OSError) -> str:
    limits = {errno.ENOSPC: "max_user_watches", errno.EMFILE: "max_user_instances"}
    if setting := limits.get(error.errno or 0):
        advice = f"Raise fs.inotify.{setting} with sysctl, and start this again."
        return f"the system's watch limit was hit. {advice}"
    return explain(error)
