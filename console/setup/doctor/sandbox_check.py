"""Check whether the sandbox of `writegate run` works on this machine."""

import os
import tempfile
from collections.abc import Iterator

from console.setup.findings import Finding, ok, warning
from proxy.sandbox.linux.bubblewrap import Bubblewrap, NoSandbox
from proxy.util.paths import state_folder


def sandbox_findings() -> Iterator[Finding]:
    """Yield the findings on bubblewrap.

    A problem is only a warning, because everything but `run`, `try` and `check` works without it.
    """
    state = state_folder()
    try:
        bubblewrap = Bubblewrap.find(state if os.access(state, os.W_OK) else tempfile.gettempdir())
    except NoSandbox as missing:
        yield warning(
            f"`writegate run` and `writegate try` will refuse. {missing.cause}", missing.fix
        )
        return
    yield ok(f"Bubblewrap {bubblewrap.version} makes a sandbox.")
    if not bubblewrap.overlays:
        yield warning(
            "It has no overlays here, so large ignored folders and most of the home are read-only.",
            "Use bubblewrap 0.11 and Linux 5.11 or later, with the state folder on a local disk.",
        )
