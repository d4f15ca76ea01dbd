"""The home folder as a command has it: all there to read, and private where it is written."""

import os
import shutil
from collections import deque
from collections.abc import Collection, Sequence
from contextlib import suppress

from proxy.agents.home_files import AgentFolder
from proxy.sandbox.linux.bubblewrap import Bubblewrap
from proxy.sandbox.linux.mounts import Mounts
from proxy.util.paths import PLACE, relative, within
from proxy.util.units import MB

# What is copied of each folder where there are no overlays. Older and deeper files stay read-only.
COPIED_FILES, COPIED_BYTES = 2_000, 32 * MB


class PrivateHome:
    """Where bubblewrap can, a layer over the home folder takes every write. Elsewhere the command
    gets a folder that is furnished like it: the agents' folders are copies, and the others are the
    real ones, read-only. An agent's folder that lies outside the home is treated like a home."""

    def __init__(
        self,
        mounts: Mounts,
        bubblewrap: Bubblewrap,
        agents: Sequence[AgentFolder],
        left_out: Collection[str],
    ) -> None:
        self._mounts, self._bubblewrap, self._left_out = mounts, bubblewrap, left_out
        self._agents = {agent.path: agent for agent in agents if not agent.shared}
        self._private: dict[str, str] = {}

    def lay(self, scratch: str) -> dict[str, str]:
        """Returns, for each real folder, the one in which its writes land."""
        for top in (os.path.realpath(os.path.expanduser("~")), *sorted(self._agents)):
            taken = (*self._private, *self._left_out)
            if self._mounts.top_of(top) == top or any(within(top, other) for other in taken):
                continue
            if os.path.isdir(top):
                self._private[top] = private = os.path.join(scratch, f"home{len(self._private)}")
                if self._bubblewrap.can_layer(top):
                    self._mounts.layer(top, private)
                else:
                    self._mounts.replace(top, private)
                    self._furnish(top, private)
        return self._private

    def _furnish(self, real: str, private: str) -> None:
        if real in self._agents:
            self._copy(self._agents[real], private)
            return
        os.mkdir(private, 0o700)
        for entry in self._entries(real):
            target = os.path.join(private, entry.name)
            with suppress(OSError):  # what we cannot read, the command could not either
                if entry.is_symlink():
                    os.symlink(os.readlink(entry), target)
                elif entry.is_dir() and any(within(own, entry.path) for own in self._agents):
                    self._furnish(entry.path, target)
                elif entry.is_file() and entry.name[0] == "." and _size(entry) <= COPIED_BYTES:
                    shutil.copy2(entry, target)
                elif (entry.is_dir() or entry.is_file()) and os.access(entry, os.R_OK):
                    self._mounts.read_only(entry.path)

    def _copy(self, agent: AgentFolder, private: str) -> None:
        """Level by level, the newest first. The rest are links, since mounts would be too many."""
        original = f"{PLACE}/agents/{list(self._agents).index(agent.path)}"
        self._mounts.read_only(original, agent.path)
        os.mkdir(private, 0o700)
        folders, files, room = deque([agent.path]), COPIED_FILES, COPIED_BYTES
        while folders:
            for entry in self._entries(folder := folders.popleft()):
                name = relative(entry.path, agent.path)
                target, files = os.path.join(private, name), files - 1
                with suppress(OSError):
                    if entry.is_symlink():
                        os.symlink(os.readlink(entry), target)
                    elif entry.is_dir() and (files > 0 or agent.leads_to_history(name)):
                        os.mkdir(target, 0o700)
                        folders.append(entry.path)
                    elif entry.is_file() and folder == agent.path:  # settings, logins, databases
                        shutil.copy2(entry, target)
                    elif entry.is_file() and files > 0 and _size(entry) <= room:
                        shutil.copy2(entry, target)
                        room -= _size(entry)
                    elif entry.is_dir() or entry.is_file():
                        os.symlink(f"{original}/{name}", target)

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        dated = []
        with suppress(OSError):
            for entry in os.scandir(folder):
                with suppress(OSError):
                    if entry.path not in self._left_out:
                        dated.append((entry.stat(follow_symlinks=False).st_mtime, entry))
        return [entry for _, entry in sorted(dated, key=lambda pair: -pair[0])]


def _size(entry: os.DirEntry[str]) -> int:
    return entry.stat(follow_symlinks=False).st_size
