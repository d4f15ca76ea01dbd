"""How a Writegate process knows that it was started inside `writegate run`.

No variable says so, since an agent can set those in its own config. The kernel does. In a sandbox,
its table of mounts must show a run's copy at the root. Someone who makes a namespace of their own
can mount what they like, but then too it is a copy that is written, and not the project. With no
sandbox, the run must be among this process's parents, and again only its copy is let through.
"""

import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from proxy.system.mount_table import mount_table
from proxy.util.paths import NOTICES, state_folder

CARD = "unconfined.json"  # in the folder of a run that has no sandbox


class EnclosingRun(NamedTuple):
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
        from proxy.system import run_requests  # This is slow to import, and seldom needed.

        return os.fsdecode(run_requests.send(self.address, run_requests.TakeMessages()))


@cache
def enclosing_run() -> EnclosingRun | None:
    return _by_mounts() or _by_parents()


def _by_mounts() -> EnclosingRun | None:
    try:
        root = os.fsdecode(Path(NOTICES, "root").read_bytes())
        mounts = {mount.point: mount.root for mount in mount_table()}
        run = Path(mounts[NOTICES]).parent.parent
        is_copy = mounts[root] == str(run / "tree" / os.path.basename(root))
    except (OSError, KeyError):
        return None
    return EnclosingRun(root, root) if is_copy and run.parent.name == "runs" else None


def _by_parents() -> EnclosingRun | None:
    for path in Path(state_folder(), "runs").glob(f"*/{CARD}"):
        import psutil  # slow to import, and most commands meet no such run

        with suppress(OSError, ValueError, psutil.Error):
            card = json.loads(path.read_bytes())
            pid, started = card.pop("process")
            for parent in psutil.Process().parents():
                if parent.pid == pid and parent.create_time() == started:
                    return EnclosingRun(**card)
    return None
