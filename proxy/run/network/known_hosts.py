"""Gather the hosts that need no question: those of the flags, the config and the running agent."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from proxy.agents.network import PersonalSettings
from proxy.agents.registry import AGENTS
from proxy.change.access import Access
from proxy.change.hosts import HostAnswer
from proxy.queue.state import Gate
from proxy.run.network.rules import HostRules
from proxy.sandbox.logins.added_providers import was_added
from proxy.util.paths import links_in, within


class KnownHosts:
    """What is known of hosts before a command in the project at `root` starts."""

    def __init__(self, gate: Gate, root: str, given: Access, access: Access) -> None:
        """`given` leaves out the config, whose hosts are read again whenever it changes."""
        self._gate, self._root, self._given, self._writable = gate, root, given.hosts, access.write
        self._agent_table = given.agent_table
        self._telemetry = [host for one in AGENTS.values() for host in one.network.telemetry]
        self._agents_own: list[str] = []
        if agent := AGENTS.get(access.agent):
            added = partial(was_added, gate.home)
            settings = PersonalSettings(os.environ, self._is_personal, added)
            self._agents_own = agent.network.open_hosts(settings)

    def rules(self, answers: list[HostAnswer]) -> HostRules:
        configured = self._gate.config.current().for_project(self._root, self._agent_table).hosts
        return HostRules((*self._given, *configured), answers, self._telemetry, self._agents_own)

    def _is_personal(self, path: str) -> bool:
        """Return False if the file is the project's, or a sandboxed command may have written it."""
        names = (os.path.realpath(path), *links_in(os.path.abspath(path)))
        projects = self._gate.config.current().project.values()
        configured = (os.path.expanduser(place) for table in projects for place in table.write)
        writable = (self._root, *self._writable, *configured, *self._once_writable(path))
        places = map(os.path.realpath, writable)
        return not any(within(name, place) for place in places for name in names)

    def _once_writable(self, path: str) -> Iterator[str]:
        """Yield the places that were writable to a task that began before the file last changed."""
        with suppress(OSError):
            changed = max(os.stat(path).st_ctime, os.lstat(path).st_ctime)
            for task in self._gate.tasks.all():
                if task.access and task.started <= changed + 1:  # A file's clock is coarser.
                    yield from task.access.write
