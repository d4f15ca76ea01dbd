"""How to start this very Writegate again."""

import os
import shutil
import sys
import sysconfig
from importlib.util import find_spec

from proxy import system

_LAUNCHER = "writegate_launcher"  # absent from a checkout that was never installed


def own_command() -> list[str]:
    """The start of a command line that works from any folder, with an empty environment."""
    if getattr(sys, "frozen", False):
        return [sys.executable]
    script = os.path.join(sysconfig.get_path("scripts"), "writegate" + ".exe" * system.WINDOWS)
    if os.access(script, os.X_OK):
        # Some clients split a command at a space, and pipx's link to the script has none.
        link = shutil.which("writegate") if " " in script else None
        return [os.path.abspath(link) if link and os.path.samefile(link, script) else script]
    # Without -P, a `console` or `click` in the folder it starts in would run in place of ours.
    return [sys.executable, "-P", "-m", _LAUNCHER if find_spec(_LAUNCHER) else "console"]
