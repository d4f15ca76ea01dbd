"""Copy agents' logins and history from a sandbox's private home folder to the real one.

The files are untrusted, so only regular files with the listed names are read, and no link is
followed.
"""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from proxy.agents.home_files import AgentFolder
from proxy.disk.files import DISK
from proxy.disk.nofollow import NoFollowDir
from proxy.sandbox.home.task_home import TaskHome
from proxy.sandbox.logins import login_keys
from proxy.sandbox.logins.added_providers import record_added
from proxy.sandbox.logins.between_runs import remove_logins
from proxy.sandbox.logins.databases import prepare_draft
from proxy.sandbox.logins.files import (
    changed_at,
    copy_history,
    is_newer,
    is_open,
    matching_files,
    settled_change,
    write_draft,
    write_real,
)
from proxy.system import flushing
from proxy.util.atomic import write_atomic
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
    such real file last had. Nothing is written under the folders in `closed`. `task_home` is
    the folder of the task's home, where what a run replaces is kept. `state` is Writegate's folder.
    """

    agents: list[AgentFolder]
    homes: dict[str, str]
    closed: list[str]
    keys: dict[str, dict[str, Any]]
    started: int
    task_home: str = ""
    state: str = ""

    @classmethod
    def create(
        cls,
        scratch: str,
        agents: list[AgentFolder],
        home: TaskHome,
        tops: list[str],
        project: str,
        state: str,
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
        homes = {top: home.files.actual_path(top) for top in tops}
        started = record.stat().st_ctime_ns
        login_sync = cls(agents, homes, [project, state], keys, started, home.folder, state)
        folders = [agent._asdict() for agent in agents]
        record.write_text(json.dumps(asdict(login_sync) | {"agents": folders}))
        return login_sync

    def __post_init__(self) -> None:
        self._seen: dict[str, int] = {}
        self._written: dict[str, object] = {}  # This has each login that this run wrote last.
        self._not_written: set[str] = set()
        self._notes_of_kept: list[str] = []

    def copy_logins_back(self) -> list[str]:
        """Copy changed logins, and return any problems. This is cheap enough for every second."""
        return [problem for agent in self.agents for problem in self._copy_logins(agent)]

    def mark_synced(self, path: str) -> None:
        """Record that the private file's content came from the real file, and needs no copying."""
        if files := self._private_files(path):
            self._seen[path] = changed_at(files, path)

    def finish(self, scratch: str) -> list[str]:
        """Copy logins, history and databases after the command has ended, and tidy the task's home.

        Return the messages for the person, such as one for each file that could not be copied.
        """
        remarks = self.copy_logins_back()
        home = TaskHome(self.task_home) if self.task_home else None
        agreed = home.record.databases if home else {}
        for agent in self.agents:
            remarks += self._copy_matching(agent, agent.history, copy_history)
            patterns = [name + suffix for name in agent.databases for suffix in ("", "-wal")]
            found = {p.removesuffix("-wal"): f for f, p in self._changed_files(agent, patterns)}
            copy_database = partial(self._copy_database, agreed, agent.database_settings)
            for path, files in found.items():
                remarks += self._try_copy(copy_database, files, path)
        if home:
            home.end(partial(remove_logins, home, self._not_written))
        Path(scratch, _RECORD).unlink(missing_ok=True)
        return [*remarks, *self._notes_of_kept]

    def _copy_logins(self, agent: AgentFolder) -> Iterator[str]:
        for patterns, check in (
            (agent.logins, login_keys.check_login),
            (agent.encrypted, login_keys.check_encrypted),
        ):
            yield from self._copy_matching(agent, patterns, partial(self._copy_login, agent, check))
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
                changed = settled_change(files, path)
                copy_file(files, path)
                self._seen[path] = changed
                self._not_written.discard(path)
        except EXPECTED as error:
            if isinstance(error, OSError):  # The task's copy of a login may be the only valid one.
                self._not_written.add(path)
            return [f"{path} was not written to your home. {explain(error)}"]
        return []

    def _changed_files(
        self, agent: AgentFolder, patterns: Iterable[str]
    ) -> Iterator[tuple[NoFollowDir, str]]:
        """Yield the private files that match `patterns` and have changed since they were copied."""
        if files := self._private_files(agent.path):
            for path in matching_files(files, agent.path, patterns):
                if changed_at(files, path) > max(self.started, self._seen.get(path, 0)):
                    yield files, path

    def _private_files(self, path: str) -> NoFollowDir | None:
        top = max((top for top in self.homes if within(path, top)), default="")
        return NoFollowDir(self.homes[top], top) if top else None

    def _copy_login(
        self, agent: AgentFolder, check: Callable[[bytes], None], files: NoFollowDir, path: str
    ) -> None:
        real = _read_real(path)
        # This run's last copy may have ended after the command refreshed the login again.
        if real == self._written.get(path) or is_newer(files, path):
            with files.open(path) as file:
                data = file.read(login_keys.LARGEST)
            check(data)
            if real != data:
                if os.path.basename(path) == agent.providers:
                    record_added(self.state, path, real, data)
                if real and real != self._written.get(path):
                    self._keep_replaced(path, real)
                write_real(path, data)
                self._written[path] = data

    def _keep_replaced(self, path: str, data: bytes) -> None:
        """Keep a login that is about to be replaced, so that a bad new one can be taken back."""
        write_atomic(self._place_to_keep(path, "login"), data, sync=flushing.sync)

    def _place_to_keep(self, path: str, noun: str) -> str:
        """Return a new path for what is about to be replaced. The person will be told of it."""
        folder = os.path.dirname(path)
        if self.task_home:
            folder = os.path.join(self.task_home, f"replaced-{noun}s")
            os.makedirs(folder, 0o700, exist_ok=True)
        kept = os.path.join(folder, f"{time.time_ns()}-{os.path.basename(path).lstrip('.')}")
        self._notes_of_kept.append(f"The {noun} that it replaced is kept in {kept}.")
        return kept

    def _copy_login_keys(self, listed: Iterable[str], files: NoFollowDir, path: str) -> None:
        """Copy only the changed login keys of a file that also holds settings."""
        with files.open(path) as file:
            now = login_keys.read_keys(file.read(login_keys.LARGEST), listed)
        before = self.keys.get(path, {})
        if changed := {key: value for key, value in now.items() if before.get(key) != value}:
            old = login_keys.read_keys(real := _read_real(path), listed)
            if old.keys() & changed.keys() and old != self._written.get(path):
                self._keep_replaced(path, real)
            write_real(path, login_keys.merge_keys(real, changed))
            self.keys[path], self._written[path] = now, old | changed

    def _copy_database(
        self, agreed: dict[str, int], settings: Sequence[str], files: NoFollowDir, path: str
    ) -> None:
        """Copy a database, unless the real one has been used. Two databases cannot be merged.

        `agreed` says when the task's copy last equalled the real one, if an earlier run made it.
        """
        parts, since = [path, f"{path}-wal"], agreed.setdefault(path, self.started)
        statuses = filter(None, map(DISK.stat, parts))
        if any(s.st_size and s.st_mtime_ns > since for s in statuses) or is_open(path):
            raise Refusal("Another session has used it meanwhile. The task keeps its own copy.")
        if files.kind(path) != "file":
            raise Refusal("It is not a regular file.")
        real = os.path.realpath(path)
        with files.open(path) as file:
            draft = write_draft(real, file)
        try:
            if files.kind(f"{path}-wal") == "file":
                with files.open(f"{path}-wal") as file:
                    write_real(f"{draft}-wal", file)
            prepare_draft(draft, real, settings, partial(self._place_to_keep, path, "database"))
            for suffix in _DATABASE_SUFFIXES:
                Path(real + suffix).unlink(missing_ok=True)
            os.replace(draft, real)
        finally:
            for suffix in ("", *_DATABASE_SUFFIXES):
                Path(draft + suffix).unlink(missing_ok=True)
        agreed[path] = os.stat(real).st_mtime_ns


def recover_logins(scratch: str) -> list[str]:
    """Copy the logins and history of an interrupted run, and return any problems."""
    try:
        saved = json.loads(Path(scratch, _RECORD).read_bytes())
    except (FileNotFoundError, ValueError):  # The command never started, or the copy is done.
        return []
    agents = [AgentFolder(**fields) for fields in saved.pop("agents")]
    return LoginSync(agents, **saved).finish(scratch)


def _read_real(path: str) -> bytes:
    return read_file(path, login_keys.LARGEST) if os.path.exists(path) else b""
