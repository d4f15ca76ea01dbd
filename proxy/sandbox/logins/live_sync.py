"""Logins go both ways while a command runs, because a refreshed token voids the one before it."""

import os
from contextlib import suppress

from proxy.disk.files import stamp
from proxy.disk.nofollow import NoFollowDir
from proxy.sandbox.logins import login_keys
from proxy.sandbox.logins.sync import LoginSync
from proxy.util.atomic import write_atomic
from proxy.util.bounded_read import read_file
from proxy.util.errors import EXPECTED


class LiveLoginSync:
    """What the command refreshes is brought home. What another session or another run refreshes is
    written through the sandbox's own mounts, since a layer does not notice what changes below."""

    def __init__(self, keepsakes: LoginSync) -> None:
        self._keepsakes = keepsakes
        self._paths = [
            os.path.join(agent.path, name)
            for agent in keepsakes.agents
            for name in (*agent.logins, *agent.encrypted)
        ]
        self._known = self._stamps()

    def step(self, inside: NoFollowDir | None) -> None:
        """`inside` is the machine as the command sees it, once it has started."""
        before = self._stamps()
        self._keepsakes.bring_logins()
        after = self._stamps()
        if inside:
            for path in self._paths:
                if self._known[path] != before[path] == after[path]:
                    with suppress(*EXPECTED):
                        _hand_in(inside, path)
                        self._keepsakes.overlook(path)
            self._known = after

    def _stamps(self) -> dict[str, str | None]:
        return {path: _stamp(path) for path in self._paths}


def _stamp(path: str) -> str | None:
    with suppress(OSError):
        return stamp(os.stat(path))
    return None


def _hand_in(inside: NoFollowDir, path: str) -> None:
    data = read_file(path, login_keys.LARGEST)
    with suppress(*EXPECTED), inside.open(path) as file:
        if file.read(len(data) + 1) == data:
            return
    with inside.at(path) as (name, folder):
        write_atomic(name, data, dir_fd=folder)
