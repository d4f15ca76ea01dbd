"""Keep what a task's commands write in the home folder, from one run to the next.

While a command runs, the folder also holds what Writegate provided, such as copies of dot files.
Those are removed afterwards unless the command changed them, so that each run gets current ones.
The rest is the agent's text, and none of its links is followed.
"""

import os
import shutil
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from proxy.disk.nofollow import NoFollowDir, stamp_of
from proxy.util.errors import EXPECTED
from proxy.util.json_records import load_record, save_record
from proxy.util.paths import ancestors

_OPAQUE = "user.overlay.opaque"  # An overlay marks a folder that replaced a real one with this.


@dataclass
class HomeRecord:
    """What is known of a task's home. The paths are real ones, and the patterns are absolute."""

    provided: dict[str, int] = field(default_factory=dict)
    """The stamp of each path that Writegate made for the running command, or 0 for a folder."""
    is_in_use: bool = False
    """Whether a command is running here, or was killed with Writegate."""
    unlisted: list[str] = field(default_factory=list)
    """The patterns of caches and of an agent's routine files."""
    agent_folders: list[str] = field(default_factory=list)
    databases: dict[str, int] = field(default_factory=dict)
    """When each of an agent's databases last agreed with the real one, in nanoseconds."""


class TaskHome:
    """A task's private home in `folder`. `files` has each file under its real path."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.files = NoFollowDir(os.path.join(folder, "files"), "")
        self._record_path = Path(folder, "home.json")
        self.record = load_record(self._record_path, HomeRecord) or HomeRecord()

    def save(self) -> None:
        save_record(self._record_path, self.record)

    def begin(self) -> None:
        """Get ready for a command. Nothing may be running here."""
        os.makedirs(self.files.top, 0o700, exist_ok=True)
        self._remove_provided()
        self.record.is_in_use = True

    def end(self, tidy: Callable[[], object]) -> None:
        """Leave only what the commands wrote, less what `tidy` removes. Nothing may be running."""
        self._remove_provided()
        tidy()
        self.record.is_in_use = False
        self.save()

    def status(self, path: str) -> os.stat_result | None:
        with suppress(OSError):
            return self.files.stat(path)
        return None

    def provide_folder(self, path: str) -> bool:
        """Make a folder and those above it. Return False if something else is in the way."""
        if self.record.provided.get(path) == 0 or path == os.sep:
            return True
        if not self.provide_folder(os.path.dirname(path)):
            return False
        place = self.files.actual_path(path)
        try:
            os.mkdir(place, 0o700)
        except OSError:
            return os.path.isdir(place) and not os.path.islink(place)
        self.record.provided[path] = 0
        with suppress(OSError):
            os.chmod(place, stat.S_IMODE(os.stat(path).st_mode) | stat.S_IRWXU)
        return True

    def provide(self, path: str, make: Callable[[str], object]) -> None:
        """Have `make` create a file or a link at the place it is given, unless the task has one."""
        place = self.files.actual_path(path)
        if self.provide_folder(os.path.dirname(path)) and not os.path.lexists(place):
            try:
                make(place)
            finally:
                if os.path.lexists(place):
                    self.record.provided[path] = stamp_of(os.lstat(place))

    def provide_mount_point(self, path: str) -> None:
        """Make a place to mount on. What is in the way is renamed, lest a link divert the mount."""
        if self.record.provided.get(path) == 0:
            return
        is_folder = os.path.isdir(path)
        for step in (*reversed([*ancestors(path)]), path):
            is_right = stat.S_ISDIR if is_folder or step != path else stat.S_ISREG
            if (status := self.files.stat(step)) and not is_right(status.st_mode):
                self.files.rename(step, f"{step}.moved-{os.urandom(2).hex()}")
        if is_folder:
            self.provide_folder(path)
        else:
            self.provide(path, lambda place: Path(place).touch())

    def remove(self, path: str) -> None:
        with suppress(OSError), self.files.at(path) as (name, folder):
            os.unlink(name, dir_fd=folder)

    def inherit(self, earlier: "TaskHome", is_left: Callable[[str], bool]) -> list[str]:
        """Copy what another task wrote. Return the folders that `is_left` chose not to copy."""
        pending = [os.sep]
        left: list[str] = []
        while pending:
            with suppress(*EXPECTED):
                folder = pending.pop()
                for name in earlier.files.entries(folder):
                    path = os.path.join(folder, name)
                    with suppress(*EXPECTED):
                        if self._copy_from(earlier, path):
                            (left if is_left(path) else pending).append(path)
        return left

    def is_provided(self, path: str, status: os.stat_result) -> bool:
        """Return True for a file that Writegate put here, and that the command has not changed."""
        return self.record.provided.get(path) == stamp_of(status)

    def _remove_provided(self) -> None:
        provided = self.record.provided
        found = {path: status for path in provided if (status := self.status(path))}
        unchanged = {path for path, status in found.items() if self.is_provided(path, status)}
        # A database's files are only right together, so they stay if one of them has changed.
        for database in (path for path in [*unchanged] if path.endswith((".db", ".sqlite"))):
            if (log := f"{database}-wal") not in unchanged and self.status(log):
                unchanged.remove(database)
        for log in (path for path in [*unchanged] if path.endswith("-wal")):
            if (database := log.removesuffix("-wal")) not in unchanged and self.status(database):
                unchanged.remove(log)
        for path in sorted(found, reverse=True):
            if path in unchanged:
                self.remove(path)
            elif provided[path] == 0:
                with suppress(OSError):  # The command wrote something in it.
                    self.files.remove_folder(path)
        provided.clear()

    def _copy_from(self, earlier: "TaskHome", path: str) -> bool:
        """Copy one entry, without what is in it. Return True if it is a folder."""
        status, place = earlier.files.stat(path), self.files.actual_path(path)
        if not status or earlier.is_provided(path, status):
            return False
        mode = stat.S_IMODE(status.st_mode)
        if stat.S_ISDIR(status.st_mode):
            os.mkdir(place, mode | stat.S_IRWXU)
            if sys.platform == "linux":
                with suppress(OSError), earlier.files.at(f"{path}/.") as (_, folder):
                    assert folder is not None
                    os.setxattr(place, _OPAQUE, os.getxattr(folder, _OPAQUE))
            return True
        if stat.S_ISLNK(status.st_mode):
            os.symlink(earlier.files.link_target(path), place)
        elif stat.S_ISCHR(status.st_mode):
            make_whiteout(place)
        elif stat.S_ISREG(status.st_mode):
            with earlier.files.open(path) as source, open(place, "xb") as target:
                shutil.copyfileobj(source, target)
            os.chmod(place, mode)
            os.utime(place, ns=(status.st_atime_ns, status.st_mtime_ns))
        return False


def make_whiteout(place: str) -> None:
    """Make the entry by which an overlay knows that a name in the layers below it is absent."""
    if sys.platform == "linux":
        os.mknod(place, stat.S_IFCHR)
