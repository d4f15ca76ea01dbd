"""What a command may reach, and what comes of running it."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import IO

from proxy.gate.enclosing_run import PLACE
from proxy.queue.state import Gate
from proxy.sandbox.linux.bubblewrap import Bubblewrap
from proxy.sandbox.signals import Pause
from proxy.util.errors import Refusal
from proxy.util.paths import links_in, overlap, state_folder_as_named
from proxy.workspace.workspace import Copy


@dataclass(frozen=True)
class Outcome:
    """`status` is the exit status, or minus the signal that ended the command. `remarks` are for
    the person."""

    status: int
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sandbox:
    """The terms on which a command runs. It sees a copy at `root`, and the rest of the machine as
    it is, but no write of its reaches anything outside that copy and the `writable` places.
    With `logins`, the known agents' logins and history are kept as well."""

    gate: Gate
    root: str
    bubblewrap: Bubblewrap
    writable: tuple[str, ...] = ()
    network: bool = True
    logins: bool = True

    @classmethod
    def plan(
        cls, gate: Gate, root: str, writable: Iterable[str] = (), *, network: bool = True
    ) -> "Sandbox":
        """Refuses, before anything is copied, what cannot be done safely."""
        listed = gate.config.current().for_project(root).write
        # One config may serve several machines, and a place that stays shut does no harm.
        configured = filter(os.path.exists, map(os.path.expanduser, listed))
        places = tuple(map(_absolute, (*writable, *configured)))
        for place in places:
            if cause := _never_writable(gate, root, place):
                raise Refusal(f"{place} cannot be opened for writing: {cause}.")
        return cls(gate, root, Bubblewrap.find(gate.home), places, network)

    def run(
        self,
        copy: Copy,
        command: Sequence[str],
        cwd: str,
        *,
        news: Callable[[], str] = str,
        pause: Pause = nullcontext,
        output: IO[bytes] | None = None,
        started: Callable[[Callable[[], None]], object] = id,
    ) -> Outcome:
        """Returns when nothing that the command started is left.

        `news` gives what the agent has yet to be told. `pause` is held while Ctrl-Z has this
        process stopped, so that it is not stopped in the midst of work that others wait for.
        With `output` it has no terminal. `started` is handed a function that ends it."""
        if sys.platform == "linux":
            from proxy.sandbox.linux.backend import Enclosure

            return Enclosure(self, copy, command, cwd).run(news, pause, output, started)
        raise NotImplementedError("`plan` refuses on other systems")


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
