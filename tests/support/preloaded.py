"""What the fork server imports, once, for all the processes that the tests start."""

import gc
import importlib

_COMMANDS = "checkpoints decide doctor history hook install printing propose queue run serve tasks"
for name in (
    "proxy.server.app",
    "proxy.history.lookup",
    "proxy.history.undo_applied",
    *(f"console.cli.{name}" for name in _COMMANDS.split()),
    "proxy.change.marks.read_artifacts",
    "proxy.change.marks.placeholders",
    "proxy.run.recovery",
    "proxy.run.run",
    "proxy.run.confinement",
    "tests.faults.tripwire",
    "console.text.describe",
    "proxy.util.libgit2",
    "pytest",
    "tests.support.forking",
):
    importlib.import_module(name)

gc.freeze()  # or each child's first collection copies the whole heap
