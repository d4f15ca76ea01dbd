"""Describe what a command may write, read and reach. Each back end enforces as much as it can.

`proxy/run/confinement.py` chooses the values, such as which paths are hidden.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from proxy.network.private import PrivateNetwork
from proxy.sandbox.home.view import HomeView


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The limits for one command. Any path that is not named here can be read, but not changed."""

    project: str
    """The real path of the project."""
    workspace: str
    """The folder that the command works in, in place of the project."""
    writable: tuple[str, ...]
    """Places outside the project where the command's writes are real."""
    layered: Mapping[str, tuple[str, ...]]
    """Real paths that are mounted in the workspace, each with its layers. The last takes writes."""
    read_only: Mapping[str, str]
    """Extra folders: the real folder for each path in the sandbox, or "" for an empty one."""
    hidden: tuple[str, ...]
    """Paths in the project that the command cannot read."""
    state: str
    """Writegate's state folder, which is hidden, and which no login is copied from or to."""
    network: PrivateNetwork | Literal["open", "none"]
    """A network of the command's own, this machine's network, or no network at all."""
    home: HomeView | None
    """What the command sees of the home folder. It is None only for a back end with no wall."""
    task_home: str
    """The folder that keeps what the command writes in its home."""
    inherited_home: str
    """The `task_home` of a task that is being tried, or "". Its files are seen, and not changed."""
    keep_logins: bool
    """Whether the running agent's login and history are copied back to the real home."""
    variables: Mapping[str, str]
    """The command's whole environment, apart from PWD."""
    notices: str
    """A folder that shows read-only at `NOTICES`, with the socket of the run's channel."""
    scratch: str
    """A folder for the back end's private layers and records."""
    run_folder: str
    """The folder around `workspace` and `scratch`, where a back end may keep a lock file."""
