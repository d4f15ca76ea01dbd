"""Build the command line that starts this same installation of Writegate."""

import os
import sys
from importlib.util import find_spec

from proxy import system

_LAUNCHER = "writegate_launcher"  # A checkout that was never installed lacks this module.


def own_command() -> list[str]:
    """Return the start of a command line that works from any folder, with an empty environment."""
    import shutil  # Every hook imports this module, and none needs these.
    import sysconfig

    if getattr(sys, "frozen", False):
        return [sys.executable]
    name = "writegate.exe" if system.WINDOWS else "writegate"
    script = os.path.join(sysconfig.get_path("scripts"), name)
    if os.access(script, os.X_OK):
        # Some clients split a command at a space, and pipx's link to the script has none.
        link = shutil.which("writegate") if " " in script else None
        return [os.path.abspath(link) if link and os.path.samefile(link, script) else script]
    # Without -P, a `console` or `click` module in the current folder would replace the real one.
    return [sys.executable, "-P", "-m", _LAUNCHER if find_spec(_LAUNCHER) else "console"]
