"""How a Writegate process knows that it was started inside `writegate run`.

No variable says so, since an agent can set those in its own config. The kernel does. In a sandbox,
its table of mounts must show a run's copy at the root. Someone who makes a namespace of their own
can mount what they like, but then too it is a copy that is written, and not the project. With no
sandbox, the run must be among this process's parents, and again only its copy is let through.
"""

import json
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from proxy.system.mount_table import mount_table
from proxy.util.paths import state_folder

PLACE = "/run/writegate"
NOTICES = f"{PLACE}/notices"
CARD = "unconfined.json"  # in the folder of a run that has no sandbox

_ANSWER_SECONDS = 10


class Supervisor(NamedTuple):
    """The run around this process. It reviews all that is written under `root`, which is where its
    copy of `project` shows. It drops what is left in `scratch`."""

    root: str
    project: str
    scratch: str = "/tmp"
    address: str = f"{NOTICES}/socket"

    @property
    def has_sandbox(self) -> bool:
        return self.root == self.project

    def news(self) -> str:
        """What the run's agent has yet to be told. Whoever asks first gets it, once."""
        with suppress(OSError, EOFError):
            return os.fsdecode(
                self._from_attendant() if self.has_sandbox else self._from_newsline()
            )
        return ""

    def _from_attendant(self) -> bytes:
        import socket

        if sys.platform != "linux":
            return b""
        with socket.socket(socket.AF_UNIX) as line:
            line.settimeout(_ANSWER_SECONDS)
            line.connect(self.address)
            line.shutdown(socket.SHUT_WR)
            with line.makefile("rb") as answer:
                return answer.read()

    def _from_newsline(self) -> bytes:
        from multiprocessing.connection import Client

        with Client(self.address) as line:
            return line.recv_bytes() if line.poll(_ANSWER_SECONDS) else b""


@cache
def supervisor() -> Supervisor | None:
    return _by_mounts() or _by_parents()


def _by_mounts() -> Supervisor | None:
    try:
        root = os.fsdecode(Path(NOTICES, "root").read_bytes())
        mounts = {mount.point: mount.root for mount in mount_table()}
        run = Path(mounts[NOTICES]).parent.parent
        is_copy = mounts[root] == str(run / "tree" / os.path.basename(root))
    except (OSError, KeyError):
        return None
    return Supervisor(root, root) if is_copy and run.parent.name == "runs" else None


def _by_parents() -> Supervisor | None:
    for path in Path(state_folder(), "runs").glob(f"*/{CARD}"):
        import psutil  # slow to import, and most commands meet no such run

        with suppress(OSError, ValueError, psutil.Error):
            card = json.loads(path.read_bytes())
            pid, started = card.pop("process")
            for parent in psutil.Process().parents():
                if parent.pid == pid and parent.create_time() == started:
                    return Supervisor(**card)
    return None
