"""How a Writegate process knows that it was started inside `writegate run`.

No variable says so, since an agent can set those in its own config. The kernel's table of mounts
does: what stands at the root must be a run's copy. Someone who makes a namespace of their own can
mount what they like, but then too it is a copy that is written, and not the project.
"""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from proxy.mount_table import mount_table

PLACE = "/run/writegate"
NOTICES = f"{PLACE}/notices"

_ANSWER_SECONDS = 10


class Supervisor(NamedTuple):
    """The run around this process. It reviews all that is written under `root`."""

    root: str

    def news(self) -> str:
        """What the run's agent has yet to be told. Whoever asks first gets it, once."""
        import socket

        if sys.platform == "linux":
            with suppress(OSError), socket.socket(socket.AF_UNIX) as line:
                line.settimeout(_ANSWER_SECONDS)
                line.connect(f"{NOTICES}/socket")
                line.shutdown(socket.SHUT_WR)
                with line.makefile("rb") as answer:
                    return answer.read().decode()
        return ""


@cache
def supervisor() -> Supervisor | None:
    try:
        root = os.fsdecode(Path(NOTICES, "root").read_bytes())
        mounts = mount_table()
        run = Path(mounts[NOTICES]).parent.parent
        is_copy = mounts[root] == str(run / "tree" / os.path.basename(root))
    except (OSError, KeyError):
        return None
    return Supervisor(root) if is_copy and run.parent.name == "runs" else None
