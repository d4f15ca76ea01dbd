"""Copy agents' logins and history from a sandbox's private home folder to the real one.

The files are untrusted, so only regular files with the listed names are read, and no link is
followed.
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

_CopyFile = Callable[[NoFollowDir, str], None]

_RECORD = "keepsakes.json"
_DATABASE_SUFFIXES = ("-wal", "-shm")


@dataclass
class LoginSync:
    """The files that one run may copy to the real home folder.

    This record is saved, so that a crash loses no login. `homes` maps each real folder to its
    private folder. Some files mix logins with settings, and `keys` has the login values that each
    such real file last had. Nothing is written under the folders in `closed`.
    """

    agents: list[AgentFolder]
    homes: dict[str, str]
    closed: list[str]
    keys: dict[str, dict[str, Any]]
    started: int

    @classmethod
    def create(
        cls, scratch: str, agents: list[AgentFolder], homes: dict[str, str], closed: list[str]
    ) -> "LoginSync":
        """Create and save the record. Call this when the private home folders are ready.

        Any later change in those folders counts as the command's.
        """
        keys = {}
        for agent in agents:
            for name, listed in agent.keys.items():
                with suppress(*EXPECTED):
                    path = os.path.join(agent.path, name)
                    keys[path] = login_keys.read_keys(read_file(path, login_keys.LARGEST), listed)
        (record := Path(scratch, _RECORD)).touch()
        login_sync = cls(agents, homes, closed, keys, record.stat().st_ctime_ns)
        record.write_text(json.dumps(asdict(login_sync)))
        return login_sync

    def __post_init__(self) -> None:
        self._seen: dict[str, int] = {}

    def copy_logins_back(self) -> list[str]:
        """Copy changed logins, and return any problems. This is cheap enough for every second."""
        return [problem for agent in self.agents for problem in self._copy_logins(agent)]

    def mark_synced(self, path: str) -> None:
        """Record that the private file's content came from the real file, and needs no copying."""
        if files := self._private_files(path):
            self._seen[path] = _changed_at(files, path)

    def copy_all_back(self) -> list[str]:
        """Copy logins, history and databases after the command has ended.

        Return a message for each file that could not be copied.
        """
        problems = self.copy_logins_back()
        for agent in self.agents:
            problems += self._copy_matching(agent, agent.history, _copy_history)
            for name in agent.databases:
                for files, _ in islice(self._changed_files(agent, [name, f"{name}-wal"]), 1):
                    problems += self._try_copy(
                        self._copy_database, files, os.path.join(agent.path, name)
                    )
        return problems

    def _copy_logins(self, agent: AgentFolder) -> Iterator[str]:
        yield from self._copy_matching(
            agent, agent.logins, partial(_copy_login, login_keys.check_login)
        )
        yield from self._copy_matching(
            agent, agent.encrypted, partial(_copy_login, login_keys.check_encrypted)
        )
        for name, listed in agent.keys.items():
            yield from self._copy_matching(agent, [name], partial(self._copy_login_keys, listed))

    def _copy_matching(
        self, agent: AgentFolder, patterns: Iterable[str], copy_file: _CopyFile
    ) -> list[str]:
        found = self._changed_files(agent, patterns)
        return [
            problem for files, path in found for problem in self._try_copy(copy_file, files, path)
        ]

    def _try_copy(self, copy_file: _CopyFile, files: NoFollowDir, path: str) -> list[str]:
        try:
            if not any(within(os.path.realpath(path), folder) for folder in self.closed):
                changed = _changed_at(files, path)
                copy_file(files, path)
                self._seen[path] = changed
        except EXPECTED as error:
            return [f"{path} was not kept. {explain(error)}"]
        return []

    def _changed_files(
        self, agent: AgentFolder, patterns: Iterable[str]
    ) -> Iterator[tuple[NoFollowDir, str]]:
        """Yield the private files that match `patterns` and have changed since they were copied."""
        if files := self._private_files(agent.path):
            for pattern in patterns:
                for path in _matching(files, agent.path, pattern.split("/")):
                    if _changed_at(files, path) > max(self.started, self._seen.get(path, 0)):
                        yield files, path

    def _private_files(self, path: str) -> NoFollowDir | None:
        top = max((top for top in self.homes if within(path, top)), default="")
        return NoFollowDir(self.homes[top], top) if top else None

    def _copy_login_keys(self, listed: Iterable[str], files: NoFollowDir, path: str) -> None:
        """Copy only the changed login keys of a file that also holds settings."""
        with files.open(path) as file:
            now = login_keys.read_keys(file.read(login_keys.LARGEST), listed)
        before = self.keys.get(path, {})
        if changed := {key: value for key, value in now.items() if before.get(key) != value}:
            real = read_file(path, login_keys.LARGEST) if os.path.exists(path) else b""
            _write_real(path, login_keys.merge_keys(real, changed))
            self.keys[path] = now

    def _copy_database(self, files: NoFollowDir, path: str) -> None:
        """Copy a database, unless the real one has been used. Two databases cannot be merged."""
        parts = [path, f"{path}-wal"]
        statuses = filter(None, map(DISK.stat, parts))
        if any(s.st_size and s.st_mtime_ns > self.started for s in statuses) or _is_open(path):
            raise Refusal("Another session has used it since this run began.")
        with ExitStack() as stack:
            written = [part for part in parts if files.kind(part) == "file"]
            drafts = {p: _write_draft(p, stack.enter_context(files.open(p))) for p in written}
        for suffix in _DATABASE_SUFFIXES:
            Path(path + suffix).unlink(missing_ok=True)
        for part, draft in drafts.items():
            os.replace(draft, os.path.realpath(part))


def recover_logins(scratch: str) -> list[str]:
    """Copy the logins and history of an interrupted run, and return any problems."""
    try:
        saved = json.loads(Path(scratch, _RECORD).read_bytes())
    except (FileNotFoundError, ValueError):  # The command never started, or the copy is done.
        return []
    agents = [AgentFolder(**fields) for fields in saved.pop("agents")]
    problems = LoginSync(agents, **saved).copy_all_back()
    delete_login_record(scratch)
    return problems


def delete_login_record(scratch: str) -> None:
    """Delete the saved record, so that recovery does not copy the files again."""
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


def _copy_login(check: Callable[[bytes], None], files: NoFollowDir, path: str) -> None:
    if _is_newer(files, path):
        with files.open(path) as file:
            data = file.read(login_keys.LARGEST)
        check(data)
        _write_real(path, data)


def _copy_history(files: NoFollowDir, path: str) -> None:
    with files.open(path) as file:
        if path.endswith(".jsonl") and os.path.exists(path):
            _add_lines(path, file)
        elif _is_newer(files, path):
            _write_real(path, file)


def _add_lines(path: str, private: BinaryIO) -> None:
    """Append the private log's new lines to the real log.

    Other sessions append to the same log meanwhile, and a run must never remove a line.
    """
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


def _write_draft(path: str, content: BinaryIO) -> str:
    return write_temporary(_real_target(path), content, sync=flushing.sync)


def _write_real(path: str, content: bytes | BinaryIO) -> None:
    write_atomic(_real_target(path), content, sync=flushing.sync)


def _real_target(path: str) -> str:
    """Return the path with its links resolved, and make the folder that holds that path."""
    real = os.path.realpath(path)
    os.makedirs(os.path.dirname(real), 0o700, exist_ok=True)
    return real


def _is_open(database: str) -> bool:
    """Return True if SQLite has the database open, in which case it locks the `-shm` file."""
    if sys.platform != "win32":
        import fcntl

        with suppress(FileNotFoundError), open(f"{database}-shm", "r+b") as index:
            try:
                fcntl.lockf(index, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                return True
    return False
