"""Detect whether this process was started inside `writegate run`, and find that run.

No environment variable is trusted for this, because an agent can set variables in its own config.
The kernel is asked instead. In a sandbox, the mount table must show a run's workspace at the root.
Someone who makes a namespace of their own can mount anything, but then their writes still go to a
workspace and not to the project. Without a sandbox, the run must be an ancestor of this process,
and again only writes to the run's workspace are let through.
"""

import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from proxy.system.mount_table import mount_table
from proxy.util.paths import NOTICES, state_folder

RUN_INFO_FILE = "unconfined.json"  # This file is in the folder of a run that has no sandbox.


class EnclosingRun(NamedTuple):
    """This is the run that started this process.

    The run's workspace for `project` appears at `root`, and the run reviews all that is written
    there. The run discards what is left in `scratch`, and listens on the socket at `address`.
    """

    root: str
    project: str
    scratch: str = "/tmp"
    address: str = f"{NOTICES}/socket"

    @property
    def has_sandbox(self) -> bool:
        return self.root == self.project

    def take_messages(self) -> str:
        """Fetch the unread messages of the run's agent. Only the first caller gets each message."""
        from proxy.system import run_requests  # This is slow to import, and seldom needed.

        return os.fsdecode(run_requests.send(self.address, run_requests.TakeMessages()))


@cache
def enclosing_run() -> EnclosingRun | None:
    return _find_by_mounts() or _find_by_parents()


def _find_by_mounts() -> EnclosingRun | None:
    try:
        root = os.fsdecode(Path(NOTICES, "root").read_bytes())
        mounts = {mount.point: mount.root for mount in mount_table()}
        run = Path(mounts[NOTICES]).parent.parent
        # The copy has the root's name or, in a larger repository, its whole path from the top.
        copy = Path(mounts[root])
        is_workspace = copy.name == os.path.basename(root) and run / "tree" in copy.parents
    except (OSError, KeyError):
        return None
    return EnclosingRun(root, root) if is_workspace and run.parent.name == "runs" else None


def _find_by_parents() -> EnclosingRun | None:
    for path in Path(state_folder(), "runs").glob(f"*/{RUN_INFO_FILE}"):
        import psutil  # This is slow to import, and is seldom needed.

        with suppress(OSError, ValueError, psutil.Error):
            run_info = json.loads(path.read_bytes())
            pid, started = run_info.pop("process")
            for parent in psutil.Process().parents():
                if parent.pid == pid and parent.create_time() == started:
                    return EnclosingRun(**run_info)
    return None
