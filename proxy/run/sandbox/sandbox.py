"""One command's sandbox, from its mounts to what is left of it afterwards."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import IO

from proxy.errors import Refusal
from proxy.gate.gate import Gate
from proxy.inside import NOTICES, PLACE
from proxy.paths import home, links_in, overlap, state_folder_as_named
from proxy.run.copy import Copy
from proxy.run.sandbox.agent_folders import agent_folders
from proxy.run.sandbox.attendant import Attendant
from proxy.run.sandbox.bubblewrap import ISOLATION, Bubblewrap
from proxy.run.sandbox.home import PrivateHome
from proxy.run.sandbox.keepsakes import Keepsakes, forget
from proxy.run.sandbox.machine import SharedPlaces
from proxy.run.sandbox.mounts import Mounts


@dataclass(frozen=True)
class Outcome:
    """`status` is the exit status, or minus the signal that ended the command. `changed` are the
    ignored folders that it wrote in, and `remarks` are for the person."""

    status: int
    changed: tuple[str, ...] = ()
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
        places = tuple(os.path.abspath(os.path.expanduser(path)) for path in writable)
        for place in places:
            _check_writable(gate, root, place)
        return cls(gate, root, Bubblewrap.find(gate.home), places, network)

    def run(
        self,
        copy: Copy,
        command: Sequence[str],
        cwd: str,
        *,
        news: Callable[[], str] = str,
        pause: Callable[[], AbstractContextManager[object]] = nullcontext,
        output: IO[bytes] | None = None,
        started: Callable[[Callable[[], None]], object] = id,
    ) -> Outcome:
        """Returns when nothing that the command started is left.

        `news` gives what the agent has yet to be told. `pause` is held while Ctrl-Z has this
        process stopped, so that it is not stopped in the midst of work that others wait for.
        With `output` it has no terminal. `started` is handed a function that ends it."""
        if sys.platform != "linux":
            raise AssertionError("no sandbox is planned here")
        from proxy.run.sandbox.process import Process, post_init

        mounts = Mounts()
        shared = SharedPlaces(mounts, copy.scratch)
        keepsakes = self._lay_home(mounts, copy)
        layers = self._lay_project(mounts, copy)
        shared.keep_for(command, cwd, [home(), *self.writable])
        os.mkdir(notices := os.path.join(copy.scratch, "notices"))
        post_init(notices)
        mounts.read_only(NOTICES, notices)
        config = self.gate.config.path
        with Attendant(notices, copy.files, config, news, keepsakes.bring_logins) as attendant:
            process = Process(self._sealed(mounts, copy), command, cwd, output, layers)
            started(process.kill)
            status = process.wait(pause)
        remarks = keepsakes.bring_all()
        forget(copy.scratch)
        changed = {path for path, upper in layers.items() if os.listdir(upper)}
        changed |= attendant.removed & layers.keys()
        return Outcome(status, tuple(sorted(changed)), tuple(remarks))

    def _lay_home(self, mounts: Mounts, copy: Copy) -> Keepsakes:
        agents, closed = agent_folders() if self.logins else [], [self.root, self.gate.home]
        homes = PrivateHome(mounts, self.bubblewrap, agents, closed).lay(copy.scratch)
        return Keepsakes.note(copy.scratch, agents, homes, closed)

    def _sealed(self, mounts: Mounts, copy: Copy) -> list[str]:
        """Bubblewrap's command line, once what must not show has been covered."""
        for path in (*copy.hidden, self.gate.home, os.path.realpath(home(".writegate"))):
            mounts.hide(path)
        mounts.close_sockets()
        network = [] if self.network else ["--unshare-net"]
        return [self.bubblewrap.program, *ISOLATION, *network, *mounts.arguments()]

    def _lay_project(self, mounts: Mounts, copy: Copy) -> dict[str, str]:
        """Returns each ignored folder that has a layer, and where that lies."""
        mounts.replace(self.root, copy.path)
        mounts.empty(PLACE, sealed=True)
        for path, source in copy.lent.items():
            mounts.read_only(path, source)
        for place in self.writable:
            mounts.writable(os.path.realpath(place))
        layers: dict[str, str] = {}
        for path in copy.ignored:
            if self.bubblewrap.can_layer(path):
                layers[path] = os.path.join(copy.scratch, f"ignored{len(layers)}")
                mounts.layer(path, layers[path])
            else:
                mounts.read_only(path)
        return layers


def _check_writable(gate: Gate, root: str, place: str) -> None:
    real = os.path.realpath(place)
    if not os.path.exists(real):
        raise Refusal(f"{place} cannot be opened for writing: it does not exist. Make it first.")
    if overlap([real], [root]):
        raise Refusal(f"{place} cannot be opened for writing: it overlaps the project, {root}.")
    state = os.path.abspath(state_folder_as_named())
    if overlap([real], [gate.home, os.path.realpath(gate.config.path), *links_in(state)]):
        raise Refusal(f"{place} cannot be opened for writing: it overlaps Writegate's own state.")
