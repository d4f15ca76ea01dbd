"""Sync agents' login files in both directions while a sandboxed command runs.

A refreshed token makes the previous token invalid, so the sync cannot wait for the command's end.
"""

import os
from contextlib import suppress

from proxy.disk.files import stat_digest
from proxy.disk.nofollow import NoFollowDir
from proxy.sandbox.logins import login_keys
from proxy.sandbox.logins.sync import LoginSync
from proxy.util.atomic import write_atomic
from proxy.util.bounded_read import read_file
from proxy.util.errors import EXPECTED


class LiveLoginSync:
    """Copies each refreshed login to the side that lacks it.

    A login that the command refreshes is copied to the real home folder. A login that another
    program or run refreshes is written through the sandbox's own mounts, because an overlay does
    not notice changes in the folder below it.
    """

    def __init__(self, login_sync: LoginSync) -> None:
        self._login_sync = login_sync
        self._paths = [
            os.path.join(agent.path, name)
            for agent in login_sync.agents
            for name in (*agent.logins, *agent.encrypted)
        ]
        self._known = self._stamps()

    def step(self, inside: NoFollowDir | None) -> None:
        """Sync once. `inside` is the sandbox's file system, or None until the command starts."""
        before = self._stamps()
        self._login_sync.copy_logins_back()
        after = self._stamps()
        if inside:
            for path in self._paths:
                if self._known[path] != before[path] == after[path]:
                    with suppress(*EXPECTED):
                        _copy_into_sandbox(inside, path)
                        self._login_sync.mark_synced(path)
            self._known = after

    def _stamps(self) -> dict[str, str | None]:
        return {path: _stamp(path) for path in self._paths}


def _stamp(path: str) -> str | None:
    with suppress(OSError):
        return stat_digest(os.stat(path))
    return None


def _copy_into_sandbox(inside: NoFollowDir, path: str) -> None:
    data = read_file(path, login_keys.LARGEST)
    with suppress(*EXPECTED), inside.open(path) as file:
        if file.read(len(data) + 1) == data:
            return
    with inside.at(path) as (name, folder):
        write_atomic(name, data, dir_fd=folder)
