"""One command's sandbox, from its mounts to what is left of it afterwards."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import IO, Protocol

from proxy.errors import Refusal
from proxy.gate.gate import Gate
from proxy.paths import home, links_in, overlap, state_folder_as_named
from proxy.run.sandbox.agent_folders import agent_folders
from proxy.run.sandbox.bubblewrap import ISOLATION, Bubblewrap
from proxy.run.sandbox.home import PrivateHome
from proxy.run.sandbox.inside import NOTICES, PLACE
from proxy.run.sandbox.machine import SharedPlaces
from proxy.run.sandbox.mounts import Mounts


class Tree(Protocol):
    """A project's private copy, as `proxy.run.copy.Copy` describes it."""

    @property
    def path(self) -> str: ...
    @property
    def scratch(self) -> str: ...
    @property
    def ignored(self) -> Iterable[str]: ...
    @property
    def hidden(self) -> Iterable[str]: ...
    @property
    def lent(self) -> Mapping[str, str]: ...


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
    it is, but no write of its reaches anything outside that copy and the `writable` places."""

    gate: Gate
    root: str
    bubblewrap: Bubblewrap
    writable: tuple[str, ...] = ()
    network: bool = True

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
        copy: Tree,
        command: Sequence[str],
        cwd: str,
        *,
        news: Callable[[], str] = str,
        pause: Callable[[], AbstractContextManager[object]] = nullcontext,
        output: IO[bytes] | None = None,
    ) -> Outcome:
        """Returns when nothing that the command started is left.

        `news` gives what the agent has yet to be told. `pause` is held while Ctrl-Z has this
        process stopped, so that it is not stopped in the midst of work that others wait for."""
        assert sys.platform == "linux"
        from proxy.run.sandbox import init
        from proxy.run.sandbox.process import Process

        mounts = Mounts()
        shared = SharedPlaces(mounts, copy.scratch)
        private = PrivateHome(mounts, self.bubblewrap, agent_folders(), (self.root, self.gate.home))
        private.lay(copy.scratch)
        mounts.replace(self.root, copy.path)
        layers = self._lay_ignored(mounts, copy)
        for place in self.writable:
            mounts.writable(os.path.realpath(place))
        shared.keep_program(command, cwd)
        shared.keep_resolver()
        shared.keep_links([home(), *self.writable])
        shared.give_own_folders()
        os.mkdir(notices := os.path.join(copy.scratch, "notices"))
        shutil.copy(init.__file__, notices)
        mounts.empty(PLACE, sealed=True)
        for path, source in {NOTICES: notices, **copy.lent}.items():
            mounts.read_only(path, source)
        for path in (*copy.hidden, self.gate.home, os.path.realpath(home(".writegate"))):
            mounts.hide(path)
        mounts.close_sockets()
        options = [*ISOLATION, *["--unshare-net"] * (not self.network), *mounts.arguments()]
        starter = [os.path.realpath(sys.executable), "-I", "-S", f"{NOTICES}/init.py"]
        process = Process([self.bubblewrap.program, *options], starter, command, cwd, output)
        status = process.wait(pause)
        return Outcome(status, tuple(path for path, upper in layers.items() if os.listdir(upper)))

    def _lay_ignored(self, mounts: Mounts, copy: Tree) -> dict[str, str]:
        """Each ignored folder that has a layer, and where that lies."""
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
