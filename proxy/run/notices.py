"""Write the files that tell a `serve` or a hook inside a run about the run and its socket.

`proxy/gate/enclosing_run.py` reads these files.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil

from proxy.config.file import ConfigFile
from proxy.gate.enclosing_run import RUN_INFO_FILE
from proxy.run.channel import RunChannel
from proxy.util.atomic import write_atomic
from proxy.util.repeating import repeating
from proxy.workspace.workspace import Workspace

_CONFIG_SECONDS = 1


def folder_of(workspace: Workspace) -> str:
    """Return the folder that a sandbox shows, read-only, at `NOTICES`."""
    return os.path.join(workspace.scratch, "notices")


@contextmanager
def for_sandbox(
    workspace: Workspace, state: str, take_messages: Callable[[], str]
) -> Iterator[None]:
    """Keep the project's path, the person's config and the channel in the folder of notices."""
    folder = folder_of(workspace)
    os.mkdir(folder)
    Path(folder, "root").write_bytes(os.fsencode(workspace.root))
    config = _ConfigCopy(state, folder)
    config.update()
    with ExitStack() as held:
        # A socket's path has at most 107 bytes, so the folder is named by a descriptor.
        descriptor = os.open(folder, os.O_RDONLY)
        held.callback(os.close, descriptor)
        address = f"/proc/self/fd/{descriptor}/socket"
        held.enter_context(closing(RunChannel(take_messages, address)))
        held.enter_context(repeating(config.update, _CONFIG_SECONDS))
        yield


@contextmanager
def without_sandbox(workspace: Workspace, take_messages: Callable[[], str]) -> Iterator[None]:
    """Keep a file in the run's folder that names this process, the workspace and the channel."""
    path = Path(workspace.folder, RUN_INFO_FILE)
    with closing(RunChannel(take_messages)) as channel:
        notice = {
            "process": [os.getpid(), psutil.Process().create_time()],
            "address": channel.address,
            "root": workspace.path,
            "project": workspace.root,
            "scratch": workspace.scratch,
        }
        write_atomic(path, json.dumps(notice).encode())
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


class _ConfigCopy:
    """A copy of the config, so that `serve` in the sandbox has the person's limits and denials."""

    def __init__(self, state: str, folder: str) -> None:
        self._source, self._target = ConfigFile(state), Path(folder, "config.toml")
        self._copied: object = None

    def update(self) -> None:
        config = self._source.current()
        if config is not self._copied:
            with suppress(FileNotFoundError):
                write_atomic(self._target, Path(self._source.path).read_bytes())
            self._copied = config
