"""Run the demo in a process that has a temporary home folder, and remove all of it afterwards.

The demo has a process of its own because Windows removes no file that a process still has open.
"""

import os
import site
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from fnmatch import fnmatchcase
from tempfile import TemporaryDirectory

from console.demo import fake_internet
from proxy.system.own_command import own_command
from proxy.system.signals import on_ending_signals
from proxy.util.paths import home, state_folder, within

# Any other variable could lead to the user's own settings, logins or proxy.
_KEPT_VARIABLES = (
    *("TERM*", "COLORTERM", "NO_COLOR", "TMUX*", "TEXTUAL*", "LANG*", "LC_*", "TZ*"),
    *("EDITOR", "VISUAL", "DISPLAY", "WAYLAND_DISPLAY", "USER", "USERNAME", "LOGNAME"),
    *("PATH", "PYTHON*", "LD_LIBRARY_PATH*", "_PYI*", "TMPDIR"),
    *("SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "WT_SESSION"),
)
HOME_PREFIX = "writegate-demo-"
_POLL_SECONDS = 0.1


def run_in_scratch_home() -> int:
    """Return the exit status of the demo's process, once nothing of the demo is left."""
    # The signal handler only sets a flag. An exception from a handler could be raised anywhere, and
    # could then leave the folder behind.
    signalled = threading.Event()
    on_ending_signals(signalled.set)
    with ExitStack() as cleanup:
        folder = os.path.realpath(cleanup.enter_context(TemporaryDirectory(prefix=HOME_PREFIX)))
        variables = variables_for(folder, os.environ)
        if sys.platform == "linux":  # Only Linux has tasks in the background.
            variables["all_proxy"] = cleanup.enter_context(fake_internet.as_proxy())
            cleanup.callback(_stop_tasks, variables["WRITEGATE_HOME"])
        demo = subprocess.Popen(
            [*own_command(), "demo", "--part", "tour"], env=variables, cwd=folder
        )
        while demo.poll() is None:
            if signalled.wait(_POLL_SECONDS):
                signalled.clear()
                demo.terminate()
        return 1 if demo.returncode else 0


def variables_for(folder: str, own: Mapping[str, str]) -> dict[str, str]:
    """Return the environment of the demo's process, given the user's `own`."""
    names = [name for name in own if any(fnmatchcase(name, kept) for kept in _KEPT_VARIABLES)]
    return {name: own[name] for name in names} | {
        "HOME": folder,
        "USERPROFILE": folder,
        "WRITEGATE_HOME": os.path.join(folder, ".writegate"),
        "GIT_CONFIG_NOSYSTEM": "1",
        "PYTHONUSERBASE": site.getuserbase(),  # `pip install --user` puts Writegate there.
    }


def is_current_home() -> bool:
    """Return True if this process has a demo's home folder, and its state folder is in there."""
    return os.path.basename(home()).startswith(HOME_PREFIX) and within(state_folder(), home())


def _stop_tasks(state: str) -> None:
    from proxy.frontend import shutdown
    from proxy.queue.state import Gate

    shutdown.stop_every_run(Gate(state))
