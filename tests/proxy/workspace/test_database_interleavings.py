"""Whatever the person and a run do to a database, and in whichever order, it stays sound."""

import random
import sys
from contextlib import suppress

import pytest

from proxy.checkpoints import capture, outside_changes
from proxy.gate import decisions
from proxy.history import undo_applied
from proxy.history.restore import Restoration
from proxy.queue.pending import refresh_queue
from proxy.util.errors import Refusal
from tests.faults.size import FULL
from tests.support.databases import Application, files_of, rows
from tests.support.stepped_run import stepped

pytestmark = [
    pytest.mark.proof,
    pytest.mark.skipif(sys.platform == "win32", reason="it needs a shell"),
]


@pytest.mark.parametrize("seed", range(40 if FULL else 3))
def test_each_side_always_holds_a_state_that_was_once_committed(world, database, seed):
    chance, committed, gate = random.Random(seed), {55}, world.gate
    with stepped(world, files_of(database)) as run:
        root, saved = str(run.root), [capture.take(gate, str(run.root)).id]

        def write(folder):
            application = Application(folder / "app.db", chance.choice(["wal", "wal", "persist"]))
            application.add(chance.randrange(1, 200))
            committed.add(rows(application.path))
            if chance.random() < 0.3:
                application.run("PRAGMA wal_checkpoint(PASSIVE)")
            chance.choice([application.close, application.crash])()

        def decide(how):
            refresh_queue(gate)
            if queue := world.queue():
                how(chance.choice(queue).id)

        def undo():
            if applied := gate.changes.entries(["applied"]):
                undo_applied.undo(gate, [chance.choice(applied[-3:]).id], "test")

        def restore():
            restoration = Restoration.of_checkpoint(gate, chance.choice(saved))
            if (shown := restoration.preview()).plan.steps:
                restoration.restore("test", shown)

        actions = {
            "the command writes": lambda: write(run.workspace),
            "the person writes": lambda: write(run.root),
            "look": run.look,
            "settle": run.settle,
            "approve": lambda: decide(world.approve),
            "reject": lambda: decide(lambda number: decisions.reject(gate, [number], "test")),
            "undo": undo,
            "checkpoint": lambda: saved.append(capture.take(gate, root).id),
            "restore": restore,
            "outside entry": lambda: outside_changes.record_burst(gate, root),
        }
        story = chance.choices(list(actions), [3, 2, 1, 4, 2, 1, 2, 1, 1, 1], k=30)
        for done, name in enumerate(story, 1):
            with suppress(Refusal):
                actions[name]()
            for folder in (run.root, run.workspace):
                assert rows(folder / "app.db") in committed, (folder, story[:done])
