"""Give a sandboxed command a private home folder: it reads the real files, and writes to copies."""

import os
import shutil
from collections import deque
from collections.abc import Collection, Sequence
from contextlib import suppress

from proxy.agents.home_files import AgentFolder
from proxy.sandbox.linux.bubblewrap import Bubblewrap
from proxy.sandbox.linux.mounts import Mounts
from proxy.util.paths import SANDBOX_FOLDER, relative, within
from proxy.util.units import MB

# Without overlays, this much of each agent's folder is copied. Older and deeper files stay
# read-only.
COPIED_FILES, COPIED_BYTES = 2_000, 32 * MB


class PrivateHome:
    """The mounts that keep a command's writes out of the real home folder.

    If bubblewrap supports overlays, an overlay on the home folder takes every write. Otherwise the
    command gets an imitation of the home folder, in which the agents' folders are copies and the
    other folders are the real ones, read-only. An agent's folder outside the home folder is treated
    in the same way.
    """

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

    def add_mounts(self, scratch: str) -> dict[str, str]:
        """Add the mounts. Return a map from each real folder to the folder that gets its writes."""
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
                    self._imitate(top, private)
        return self._private

    def _imitate(self, real: str, private: str) -> None:
        """Fill `private` with copies, links and read-only mounts, so that it looks like `real`."""
        if real in self._agents:
            self._copy_agent_folder(self._agents[real], private)
            return
        os.mkdir(private, 0o700)
        for entry in self._entries(real):
            target = os.path.join(private, entry.name)
            with suppress(OSError):  # The command could not read such an entry either.
                if entry.is_symlink():
                    os.symlink(os.readlink(entry), target)
                elif entry.is_dir() and any(within(own, entry.path) for own in self._agents):
                    self._imitate(entry.path, target)
                elif entry.is_file() and entry.name[0] == "." and _size(entry) <= COPIED_BYTES:
                    shutil.copy2(entry, target)
                elif (entry.is_dir() or entry.is_file()) and os.access(entry, os.R_OK):
                    self._mounts.read_only(entry.path)

    def _copy_agent_folder(self, agent: AgentFolder, private: str) -> None:
        """Copy an agent's folder level by level, the newest entries first.

        Entries past the limits become links, because they would need too many mounts.
        """
        original = f"{SANDBOX_FOLDER}/agents/{list(self._agents).index(agent.path)}"
        self._mounts.read_only(original, agent.path)
        os.mkdir(private, 0o700)
        folders, files_left, bytes_left = deque([agent.path]), COPIED_FILES, COPIED_BYTES
        while folders:
            for entry in self._entries(folder := folders.popleft()):
                name = relative(entry.path, agent.path)
                target, files_left = os.path.join(private, name), files_left - 1
                with suppress(OSError):
                    if entry.is_symlink():
                        os.symlink(os.readlink(entry), target)
                    elif entry.is_dir() and (files_left > 0 or agent.leads_to_history(name)):
                        os.mkdir(target, 0o700)
                        folders.append(entry.path)
                    # Files at the top hold settings, logins and databases, so all of them are
                    # copied.
                    elif entry.is_file() and folder == agent.path:
                        shutil.copy2(entry, target)
                    elif entry.is_file() and files_left > 0 and _size(entry) <= bytes_left:
                        shutil.copy2(entry, target)
                        bytes_left -= _size(entry)
                    elif entry.is_dir() or entry.is_file():
                        os.symlink(f"{original}/{name}", target)

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        """List the folder's entries that are not left out, the newest first."""
        dated = []
        with suppress(OSError):
            for entry in os.scandir(folder):
                with suppress(OSError):
                    if entry.path not in self._left_out:
                        dated.append((entry.stat(follow_symlinks=False).st_mtime, entry))
        return [entry for _, entry in sorted(dated, key=lambda pair: -pair[0])]


def _size(entry: os.DirEntry[str]) -> int:
    return entry.stat(follow_symlinks=False).st_size
