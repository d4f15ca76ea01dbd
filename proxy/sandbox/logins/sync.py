"""Bringing the agents' logins and history from a private home to the real one.

They are read as the command's text: only regular files of the listed names, through no link.
"""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from proxy.agents.home_files import AgentFolder
from proxy.disk.files import DISK
from proxy.disk.nofollow import NoFollowDir
from proxy.sandbox.logins import login_keys
from proxy.system import flushing
from proxy.util.atomic import write_atomic, write_temporary
from proxy.util.bounded_read import read_file
from proxy.util.errors import EXPECTED, Refusal, explain
from proxy.util.paths import within

_Bring = Callable[[NoFollowDir, str], None]

_RECORD = "keepsakes.json"
_BESIDE_DATABASE = ("-wal", "-shm")


@dataclass
class LoginSync:
    """What one run may write in the real home. It is saved, so that a crash loses no login.

    `homes` gives the private folder for each real one, and `keys` the listed keys of each mixed
    file, as the real file last had them. Nothing is written under `closed`."""

    agents: list[AgentFolder]
    homes: dict[str, str]
    closed: list[str]
    keys: dict[str, dict[str, Any]]
    started: int

    @classmethod
    def note(
        cls, scratch: str, agents: list[AgentFolder], homes: dict[str, str], closed: list[str]
    ) -> "LoginSync":
        """Once the private homes are ready: whatever changes in them later is the command's."""
        keys = {}
        for agent in agents:
            for name, listed in agent.keys.items():
                with suppress(*EXPECTED):
                    path = os.path.join(agent.path, name)
                    keys[path] = login_keys.picked(read_file(path, login_keys.LARGEST), listed)
        (record := Path(scratch, _RECORD)).touch()
        keepsakes = cls(agents, homes, closed, keys, record.stat().st_ctime_ns)
        record.write_text(json.dumps(asdict(keepsakes)))
        return keepsakes

    def __post_init__(self) -> None:
        self._seen: dict[str, int] = {}

    def bring_logins(self) -> list[str]:
        """Cheap enough to repeat every second."""
        return [problem for agent in self.agents for problem in self._logins(agent)]

    def overlook(self, path: str) -> None:
        """What the private file now holds came from the real one."""
        if files := self._private(path):
            self._seen[path] = _changed_at(files, path)

    def bring_all(self) -> list[str]:
        """Once the command has ended. Returns what could not be kept, and why."""
        problems = self.bring_logins()
        for agent in self.agents:
            problems += self._each(agent, agent.history, _history)
            for name in agent.databases:
                for files, _ in islice(self._written(agent, [name, f"{name}-wal"]), 1):
                    problems += self._tried(self._database, files, os.path.join(agent.path, name))
        return problems

    def _logins(self, agent: AgentFolder) -> Iterator[str]:
        yield from self._each(agent, agent.logins, partial(_login, login_keys.check_login))
        yield from self._each(agent, agent.encrypted, partial(_login, login_keys.check_encrypted))
        for name, listed in agent.keys.items():
            yield from self._each(agent, [name], partial(self._mixed, listed))

    def _each(self, agent: AgentFolder, patterns: Iterable[str], bring: _Bring) -> list[str]:
        found = self._written(agent, patterns)
        return [problem for files, path in found for problem in self._tried(bring, files, path)]

    def _tried(self, bring: _Bring, files: NoFollowDir, path: str) -> list[str]:
        try:
            if not any(within(os.path.realpath(path), folder) for folder in self.closed):
                changed = _changed_at(files, path)
                bring(files, path)
                self._seen[path] = changed
        except EXPECTED as error:
            return [f"{path} was not kept. {explain(error)}"]
        return []

    def _written(
        self, agent: AgentFolder, patterns: Iterable[str]
    ) -> Iterator[tuple[NoFollowDir, str]]:
        if files := self._private(agent.path):
            for pattern in patterns:
                for path in _matching(files, agent.path, pattern.split("/")):
                    if _changed_at(files, path) > max(self.started, self._seen.get(path, 0)):
                        yield files, path

    def _private(self, path: str) -> NoFollowDir | None:
        top = max((top for top in self.homes if within(path, top)), default="")
        return NoFollowDir(self.homes[top], top) if top else None

    def _mixed(self, listed: Iterable[str], files: NoFollowDir, path: str) -> None:
        with files.open(path) as file:
            now = login_keys.picked(file.read(login_keys.LARGEST), listed)
        before = self.keys.get(path, {})
        if changed := {key: value for key, value in now.items() if before.get(key) != value}:
            real = read_file(path, login_keys.LARGEST) if os.path.exists(path) else b""
            _put(path, login_keys.merged(real, changed))
            self.keys[path] = now

    def _database(self, files: NoFollowDir, path: str) -> None:
        """Two databases cannot be merged here, so this one is kept only over an untouched one."""
        parts = [path, f"{path}-wal"]
        statuses = filter(None, map(DISK.stat, parts))
        if any(s.st_size and s.st_mtime_ns > self.started for s in statuses) or _is_open(path):
            raise Refusal("Another session has used it since this run began.")
        with ExitStack() as stack:
            written = [part for part in parts if files.kind(part) == "file"]
            drafts = {p: _draft(p, stack.enter_context(files.open(p))) for p in written}
        for suffix in _BESIDE_DATABASE:
            Path(path + suffix).unlink(missing_ok=True)
        for part, draft in drafts.items():
            os.replace(draft, os.path.realpath(part))


def bring_home(scratch: str) -> list[str]:
    """For a run that was cut short. Returns what could not be kept, and why."""
    try:
        saved = json.loads(Path(scratch, _RECORD).read_bytes())
    except (FileNotFoundError, ValueError):  # the command never started, or all is done
        return []
    agents = [AgentFolder(**fields) for fields in saved.pop("agents")]
    problems = LoginSync(agents, **saved).bring_all()
    forget(scratch)
    return problems


def forget(scratch: str) -> None:
    Path(scratch, _RECORD).unlink(missing_ok=True)


def _matching(files: NoFollowDir, folder: str, names: list[str]) -> Iterator[str]:
    with suppress(OSError):
        for name in files.entries(folder) if "*" in names[0] else names[:1]:
            if fnmatchcase(name, names[0]):
                kind = files.kind(path := os.path.join(folder, name))
                if names[1:] and kind == "folder":
                    yield from _matching(files, path, names[1:])
                elif not names[1:] and kind == "file":
                    yield path


def _changed_at(files: NoFollowDir, path: str) -> int:
    return status.st_ctime_ns if (status := files.stat(path)) else 0


def _is_newer(files: NoFollowDir, path: str) -> bool:
    return not os.path.exists(path) or _changed_at(files, path) > os.stat(path).st_mtime_ns


def _login(check: Callable[[bytes], None], files: NoFollowDir, path: str) -> None:
    if _is_newer(files, path):
        with files.open(path) as file:
            data = file.read(login_keys.LARGEST)
        check(data)
        _put(path, data)


def _history(files: NoFollowDir, path: str) -> None:
    with files.open(path) as file:
        if path.endswith(".jsonl") and os.path.exists(path):
            _add_lines(path, file)
        elif _is_newer(files, path):
            _put(path, file)


def _add_lines(path: str, private: BinaryIO) -> None:
    """Other sessions add to the same log meanwhile, and no run may take anything out of it."""
    with open(path, "a+b") as real:
        real.seek(0)
        known, last = set(), b"\n"
        for last in real:
            known.add(hash(last.rstrip(b"\n")))
        for line in private:
            if hash(line.rstrip(b"\n")) not in known:
                real.write(line if last.endswith(b"\n") else b"\n" + line)
                real.flush()
                last = line


def _draft(path: str, content: BinaryIO) -> str:
    return write_temporary(_real_target(path), content, sync=flushing.sync)


def _put(path: str, content: bytes | BinaryIO) -> None:
    write_atomic(_real_target(path), content, sync=flushing.sync)


def _real_target(path: str) -> str:
    """Return the path with its links resolved, and make the folder that holds that path."""
    real = os.path.realpath(path)
    os.makedirs(os.path.dirname(real), 0o700, exist_ok=True)
    return real


def _is_open(database: str) -> bool:
    """SQLite holds a lock on this file for as long as it has the database open."""
    if sys.platform != "win32":
        import fcntl

        with suppress(FileNotFoundError), open(f"{database}-shm", "r+b") as index:
            try:
                fcntl.lockf(index, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                return True
    return False
