"""What the fork server imports, once, for all the processes that the tests start."""

import gc
import importlib

_COMMANDS = "checkpoints decide doctor history hook install printing propose queue run serve tasks"
for name in (
    "proxy.server.app",
    "proxy.gate.history",
    "proxy.gate.undoing",
    *(f"console.cli.{name}" for name in _COMMANDS.split()),
    "proxy.change.echoes",
    "proxy.change.placeholders",
    "proxy.run.recovery",
    "proxy.run.run",
    "proxy.run.sandbox.sandbox",
    "tests.faults.tripwire",
    "console.render.words",
    "proxy.libgit2",
    "pytest",
    "tests.support.forking",
):
    importlib.import_module(name)

gc.freeze()  # or each child's first collection copies the whole heap
