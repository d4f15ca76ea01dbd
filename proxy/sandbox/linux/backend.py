"""Run a command in the Linux sandbox, by turning a policy into bubblewrap's mounts."""

import os
import shutil
import sys
from contextlib import closing

from proxy.network.private import PrivateNetwork
from proxy.network.variables import NODE_SCRIPT, with_proxy
from proxy.sandbox.backend import Controls, Launch, Outcome
from proxy.sandbox.home.task_home import TaskHome
from proxy.sandbox.home.written import note_unlisted
from proxy.sandbox.linux.bubblewrap import ISOLATION, Bubblewrap
from proxy.sandbox.linux.home import PrivateHome
from proxy.sandbox.linux.layers import Layers
from proxy.sandbox.linux.masks import MaskLayers, mount_folders_without
from proxy.sandbox.linux.mounts import Mounts
from proxy.sandbox.linux.shared_dirs import SharedDirs
from proxy.sandbox.logins.between_runs import prepare_for_agent, remove_logins
from proxy.sandbox.logins.live_sync import LiveLoginSync
from proxy.sandbox.logins.sync import LoginSync
from proxy.sandbox.policy import Policy
from proxy.util.paths import NOTICES, SANDBOX_FOLDER, home, within
from proxy.util.repeating import repeating

assert sys.platform == "linux"

from proxy.sandbox.linux.memory_files import MemoryFiles  # noqa: E402
from proxy.sandbox.linux.process import SandboxProcess, copy_init_script  # noqa: E402

_LOGIN_SYNC_SECONDS = 1


class BubblewrapBackend:
    """Enforces the whole policy, with the workspace mounted at the project's own path."""

    confines = True

    def __init__(self, bubblewrap: Bubblewrap) -> None:
        self._bubblewrap = bubblewrap

    def run(self, policy: Policy, launch: Launch) -> Outcome:
        return _Sandbox(self._bubblewrap, policy, launch).run()


class _Sandbox:
    """The mounts for one command. Their private files are in the policy's scratch folder."""

    def __init__(self, bubblewrap: Bubblewrap, policy: Policy, launch: Launch) -> None:
        self._bubblewrap, self._policy, self._launch = bubblewrap, policy, launch
        self._mounts = Mounts()
        self._masks = MaskLayers(os.path.join(policy.scratch, "project-masks"))
        shared = SharedDirs(self._mounts, policy.scratch, policy.variables)
        self._task_home = TaskHome(policy.task_home)
        self._home = self._mount_home()
        self._unmasked = {*policy.hidden}
        self._layers = self._mount_project()
        self._mount_notices()
        for place in policy.writable:
            self._mounts.writable(os.path.realpath(place))
        shared.keep_for(launch.command, launch.cwd, [home(), *policy.writable], self._home.holds)
        if policy.network == "open":  # The resolver's folder can hold a socket that looks up names.
            shared.keep_resolver()
        self._memory_files = MemoryFiles(os.path.join(policy.scratch, "dev"))
        self._save_layers(shared.private | {"/dev": self._memory_files.copy})
        self._home.finish()
        mount_folders_without(self._mounts, self._unmasked)
        for path in self._unmasked:
            self._mounts.hide(path)
        self._mounts.hide_sockets()
        self._login_sync = self._record_home()

    def run(self) -> Outcome:
        policy, launch, logins = self._policy, self._launch, LiveLoginSync(self._login_sync)
        unshare = [] if policy.network == "open" else ["--unshare-net"]
        bubblewrap = [self._bubblewrap.program, *ISOLATION, *unshare, *self._mounts.arguments()]
        network = policy.network if isinstance(policy.network, PrivateNetwork) else None
        variables = with_proxy(policy.variables) if network else policy.variables
        process = SandboxProcess(launch.command, launch.cwd, variables, launch.output, network)
        with closing(self._memory_files):
            with repeating(lambda: logins.step(process.inside), _LOGIN_SYNC_SECONDS):
                launch.started(Controls(process.terminate, process.kill))
                status = process.run(bubblewrap, launch.pause, self._memory_files.hold)
            remarks = self._login_sync.finish(policy.scratch)
            self._memory_files.save()
        return Outcome(status, tuple(remarks), process.leftovers)

    def _mount_home(self) -> PrivateHome:
        policy, task_home = self._policy, self._task_home
        assert policy.home
        task_home.begin()
        private = PrivateHome(self._mounts, policy, task_home, self._bubblewrap.overlays)
        if policy.inherited_home:
            private.inherit(TaskHome(policy.inherited_home))
        if os.listdir(task_home.files.top):
            remove_logins(task_home)
            prepare_for_agent(task_home, policy.home)
        private.add_mounts()
        return private

    def _record_home(self) -> LoginSync:
        """Save what a later process needs to finish with the task's home, should this one die."""
        policy, task_home = self._policy, self._task_home
        assert policy.home
        note_unlisted(task_home.record, policy.home)
        task_home.save()
        agents = policy.home.agent_folders if policy.keep_logins else []
        return LoginSync.create(
            policy.scratch, agents, task_home, self._home.tops, policy.project, policy.state
        )

    def _mount_project(self) -> dict[str, str]:
        """Mount the workspace. Return the overlay folder of each ignored folder that has one."""
        self._mounts.replace(self._policy.project, self._policy.workspace)
        layers: dict[str, str] = {}
        for path, (*below, upper) in self._policy.layered.items():
            if self._bubblewrap.can_layer(path):
                layers[path] = upper
                work = os.path.join(self._policy.scratch, f"work{len(layers)}")
                masks = self._mask_hidden_in(path, [*below, upper])
                self._mounts.layer(path, [*masks, *below], upper, work)
            else:
                self._mounts.read_only(path)
        return layers

    def _mask_hidden_in(self, folder: str, layers: list[str]) -> list[str]:
        """Return the layer that makes the hidden paths absent from a folder, if it needs one.

        A mask lies below the task's `layers`, so it cannot hide a path that one of those has.
        """
        masked = [
            path
            for path in self._unmasked
            if within(path, folder)
            and not any(os.path.lexists(layer + path[len(folder) :]) for layer in layers)
        ]
        for path in masked:
            self._masks.hide(path)
        self._unmasked.difference_update(masked)
        return [self._masks.layer_of(folder)] if masked else []

    def _save_layers(self, shared: dict[str, str]) -> None:
        homes = {top: self._task_home.files.actual_path(top) for top in self._home.tops}
        Layers(self._layers, homes, shared).save(self._policy.scratch)

    def _mount_notices(self) -> None:
        copy_init_script(self._policy.notices)
        shutil.copy(NODE_SCRIPT, self._policy.notices)
        self._mounts.empty(SANDBOX_FOLDER, sealed=True)
        for path, source in {NOTICES: self._policy.notices, **self._policy.read_only}.items():
            if source:
                self._mounts.read_only(path, source)
            else:
                self._mounts.empty(path, sealed=True)
