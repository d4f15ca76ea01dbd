"""Choosing a run's back end, and turning the flags, the config and the copy into a policy."""

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from proxy.queue.state import Gate
from proxy.run import notices
from proxy.sandbox.backend import Backend, Launch, Outcome
from proxy.sandbox.linux.bubblewrap import Bubblewrap
from proxy.sandbox.no_sandbox import UnconfinedBackend
from proxy.sandbox.policy import Policy
from proxy.util.errors import Refusal
from proxy.util.paths import PLACE, home, links_in, overlap, state_folder_as_named
from proxy.workspace.workspace import Workspace


@dataclass(frozen=True)
class Confinement:
    """How a command in the project at `root` will be confined, as known before the copy is made."""

    gate: Gate
    root: str
    backend: Backend
    writable: tuple[str, ...] = ()
    network: bool = True
    keep_logins: bool = True

    @classmethod
    def sandboxed(
        cls, gate: Gate, root: str, writable: Iterable[str] = (), *, network: bool = True
    ) -> "Confinement":
        """Use this machine's sandbox. Refuse if there is none, or a writable place is unsafe."""
        listed = gate.config.current().for_project(root).write
        # One config may serve several machines, and a place that stays shut does no harm.
        configured = filter(os.path.exists, map(os.path.expanduser, listed))
        places = tuple(map(_absolute, (*writable, *configured)))
        for place in places:
            if cause := _never_writable(gate, root, place):
                raise Refusal(f"{place} cannot be opened for writing: {cause}.")
        return cls(gate, root, _sandbox_backend(gate.home), places, network)

    @classmethod
    def none(cls, gate: Gate, root: str) -> "Confinement":
        """Only start the command in the copy, as `--no-sandbox` asks."""
        return cls(gate, root, UnconfinedBackend())

    def run(
        self, copy: Workspace, launch: Launch, take_messages: Callable[[], str] = str
    ) -> Outcome:
        """Run a command in `copy`. `take_messages` returns what the agent has not yet read."""
        if self.backend.confines:
            posted = notices.for_sandbox(copy, self.gate.home, take_messages)
        else:
            posted = notices.without_sandbox(copy, take_messages)
        with posted:
            return self.backend.run(self._policy(copy), launch)

    def _policy(self, copy: Workspace) -> Policy:
        return Policy(
            project=self.root,
            copy=copy.path,
            writable=self.writable,
            layered=tuple(copy.ignored),
            read_only=copy.lent,
            hidden=(*copy.hidden, os.path.realpath(home(".writegate"))),
            state=self.gate.home,
            network=self.network,
            keep_logins=self.keep_logins,
            variables=dict(os.environ),
            notices=notices.folder_of(copy),
            scratch=copy.scratch,
            run_folder=copy.folder,
        )


def _sandbox_backend(state: str) -> Backend:
    bubblewrap = Bubblewrap.find(state)
    if sys.platform == "linux":
        from proxy.sandbox.linux.backend import BubblewrapBackend

        return BubblewrapBackend(bubblewrap)
    raise AssertionError(f"{bubblewrap} was found on a system other than Linux.")


def _absolute(path: str) -> str:
    if not path:  # an unset variable, which would stand for the current folder
        raise Refusal("An empty path cannot be opened for writing.")
    return os.path.abspath(os.path.expanduser(path))


def _never_writable(gate: Gate, root: str, place: str) -> str:
    real, state = os.path.realpath(place), os.path.abspath(state_folder_as_named())
    if not os.path.exists(real):
        return "it does not exist. Make it first"
    if overlap([real], [root]):
        return f"it overlaps the project, {root}"
    if overlap([real], [gate.home, os.path.realpath(gate.config.path), *links_in(state)]):
        return "it overlaps Writegate's own state"
    if overlap([real], ["/proc", PLACE]) or real == "/dev":
        return "the sandbox needs one of its own. Name something in it"
    return ""
