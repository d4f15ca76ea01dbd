"""A run with no command and no threads: a test writes in its workspace, and says when to sync."""

import itertools
import subprocess
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

from proxy.gate import decisions
from proxy.queue.pending import refresh_queue
from proxy.run import recovery
from proxy.run.confinement import Confinement
from proxy.run.run import Run
from proxy.workspace.run_folders import RunState
from tests.support.world import write_tree

_ROOTS = itertools.count()


class Stepped:
    def __init__(self, world, root):
        self.world, self.root, self.held = world, root, ExitStack()
        self.task = None

    def start(self):
        """If it has not been ended, that is as after a crash."""
        self.held.close()
        where = Confinement.none(self.world.gate, str(self.root)), ["test"], self.task
        self.run = Run(*where, print, lambda _: nullcontext(print))
        self.held.enter_context(self.run.opened())
        self.workspace, self.task = (
            Path(self.run.workspace.path),
            RunState.load(self.run.workspace.folder).task,
        )

    def command(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self.workspace, env=self.world.env, check=True)

    def person(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self.root, env=self.world.env, check=True)

    def look(self):
        """One round, in which what has changed since the last has not settled."""
        self.run.sync.step({""}, {""})

    def settle(self):
        self.run.sync.step({""}, {""}, at_once=True)
        self.run.sync.follow_head()

    def end(self):
        return self.run.end(0)

    def pending(self):
        """Each change by its paths, with its marks."""
        return [
            ("→".join(Path(path).relative_to(self.root).as_posix() for path in entry.paths), *marks)
            for entry in self.world.queue()
            for marks in [[mark.concern for mark in entry.warnings]]
        ]

    def approve_all(self):
        assert not refresh_queue(self.world.gate)
        if queue := self.world.queue():
            self.world.approve(*(entry.id for entry in queue))


@contextmanager
def stepped(world, files, before=""):
    """On a fresh project, in which the script `before` has run."""
    (root := world.base / f"project{next(_ROOTS)}").mkdir()
    write_tree(root, files)
    if before:
        subprocess.run(["sh", "-ec", before], cwd=root, env=world.env, check=True)
    run = Stepped(world, root)
    try:
        with run.held:
            run.start()
            yield run
    finally:
        recovery.recover(world.gate, print)
        if left := [entry.id for entry in world.queue()]:
            decisions.reject(world.gate, left, "test")
