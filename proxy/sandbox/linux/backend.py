"""A sandbox as it is built around one copy, for one command."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import IO

from proxy.agents.home_files import agent_folders
from proxy.gate.enclosing_run import NOTICES, PLACE
from proxy.sandbox.linux.bubblewrap import ISOLATION
from proxy.sandbox.linux.home import PrivateHome
from proxy.sandbox.linux.layers import Layers
from proxy.sandbox.linux.mounts import Mounts
from proxy.sandbox.linux.shared_dirs import SharedPlaces
from proxy.sandbox.logins.live_sync import LoginExchange
from proxy.sandbox.logins.sync import Keepsakes, forget
from proxy.sandbox.sandbox import Outcome, Sandbox
from proxy.sandbox.signals import Pause
from proxy.util.paths import home
from proxy.workspace.workspace import Copy

assert sys.platform == "linux"

from proxy.sandbox.channel import Attendant  # noqa: E402
from proxy.sandbox.linux.process import Process, post_init  # noqa: E402


class Enclosure:
    """All that it needs on disk lies in the copy's scratch folder, which must be empty at first."""

    def __init__(self, sandbox: Sandbox, copy: Copy, command: Sequence[str], cwd: str) -> None:
        self._sandbox, self._copy, self._command, self._cwd = sandbox, copy, command, cwd
        self._mounts = Mounts()
        shared = SharedPlaces(self._mounts, copy.scratch)
        self._keepsakes = self._lay_home()
        self._layers = self._lay_project()
        furnished = self._mounts.shows(os.path.realpath(home())) != "layer"
        self._notices = self._lay_notices()
        for place in sandbox.writable:
            self._mounts.writable(os.path.realpath(place))
        shared.keep_for(command, cwd, [home(), *sandbox.writable])
        self._note_layers(shared.private, furnished)
        for path in (*copy.hidden, sandbox.gate.home, os.path.realpath(home(".writegate"))):
            self._mounts.hide(path)
        self._mounts.close_sockets()

    def run(
        self,
        news: Callable[[], str],
        pause: Pause,
        output: IO[bytes] | None,
        started: Callable[[Callable[[], None]], object],
    ) -> Outcome:
        sandbox, layers, logins = self._sandbox, self._layers, LoginExchange(self._keepsakes)
        network = [] if sandbox.network else ["--unshare-net"]
        bubblewrap = [sandbox.bubblewrap.program, *ISOLATION, *network, *self._mounts.arguments()]
        process = Process(self._command, self._cwd, output, layers)

        def chore() -> None:
            logins.step(process.inside)

        with Attendant(self._notices, self._copy.files, sandbox.gate.home, news, chore):
            started(process.kill)
            status = process.run(bubblewrap, pause)
        remarks = self._keepsakes.bring_all()
        forget(self._copy.scratch)
        return Outcome(status, tuple(remarks))

    def _lay_home(self) -> Keepsakes:
        sandbox, scratch = self._sandbox, self._copy.scratch
        agents = agent_folders() if sandbox.logins else []
        closed = [sandbox.root, sandbox.gate.home]
        homes = PrivateHome(self._mounts, sandbox.bubblewrap, agents, closed).lay(scratch)
        return Keepsakes.note(scratch, agents, homes, closed)

    def _lay_project(self) -> dict[str, str]:
        """Returns each ignored folder that has a layer, and where that lies."""
        self._mounts.replace(self._sandbox.root, self._copy.path)
        layers: dict[str, str] = {}
        for path in self._copy.ignored:
            if self._sandbox.bubblewrap.can_layer(path):
                layers[path] = os.path.join(self._copy.scratch, f"ignored{len(layers)}")
                self._mounts.layer(path, layers[path])
            else:
                self._mounts.read_only(path)
        return layers

    def _note_layers(self, shared: dict[str, str], furnished: bool) -> None:
        real, kept = os.path.realpath(home()), self._keepsakes
        homes = {top: private for top, private in kept.homes.items() if top == real}
        temporary = os.path.realpath(os.environ.get("TMPDIR") or "/tmp")
        expected = [temporary, *(agent.path for agent in kept.agents)]
        Layers(self._layers, homes, furnished, expected, shared).save(self._copy.scratch)

    def _lay_notices(self) -> str:
        os.mkdir(notices := os.path.join(self._copy.scratch, "notices"))
        post_init(notices)
        self._mounts.empty(PLACE, sealed=True)
        for path, source in {NOTICES: notices, **self._copy.lent}.items():
            self._mounts.read_only(path, source)
        return notices
