"""The console while agents work in the background."""

import statistics
import subprocess

from proxy.frontend import tasks
from tests.bench.console_rows import console_with, presser
from tests.bench.measuring import Rows
from tests.bench.rig import Rig
from tests.support import background
from tests.support.world import WRITEGATE

ROWS = Rows()
_TASKS, _PRESSES = 8, 60
_PAUSE = 0.2  # The console puts off its own work for a moment after a key, so a key waits longer.
# Each agent prints five lines a second, and changes a file every other second.
_WORK = """for step in $(seq 600); do
    echo "step = $step" > "work$((step % 10)).py"
    for line in 1 2 3 4 5 6 7 8 9 10; do echo "Step $step goes on"; sleep 0.2; done
done"""


def key_times(console, presses):
    press = presser(console, ("j", "c1l0x"), ("k", "c0l0x"))

    def after_a_pause():
        console.watch(_PAUSE)
        return press()

    return [after_a_pause() for _ in range(4 + presses)][4:]


def start(rig):
    flags = ["--root", rig.root, "--agent", "shell", "--no-network"]
    task = int(subprocess.check_output([*WRITEGATE, "start", *flags, _WORK], env=rig.world.env))
    rig.callback(tasks.stop, rig.world.gate, task)
    return task


@ROWS.add("Next-change key, with eight tasks working", "no task", 1.5)
def working_key(rig):
    """The tasks would slow the idle console too, so that is timed before they start and after."""
    rig.world.configure(background.SHELL_AGENT)
    busy, quiet = console_with(rig, 2), console_with(rig.enter_context(Rig()), 2)
    idle = key_times(quiet, _PRESSES // 2)
    started = [start(rig) for _ in range(_TASKS)]
    for task in started:
        background.printed(rig.world, task, "Step 2 goes on")
    busy.shows(f"{_TASKS + 1} agents")
    working = key_times(busy, _PRESSES)
    assert all(tasks.stop(rig.world.gate, task) for task in started), "a task ended too early"
    idle += key_times(quiet, _PRESSES // 2)
    return statistics.median(working), statistics.median(idle)
