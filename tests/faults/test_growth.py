"""Below the limits, cost grows in step with the work. Only a run at full size is timed."""

import shutil
import time

import pytest

from proxy.change.intents import Append, Copy, Delete, Edit, Move
from proxy.change.nodes import File
from proxy.change.text.replacement import Replacement
from tests.faults.scenarios import command, propose, write
from tests.faults.size import FULL
from tests.support.world import numbered, snapshot


def tree(size):
    return {f"d/{number % 10}/{number}": f"file {number}\n" for number in range(size)}


def edits(size):
    return [Edit(path, (Replacement("file", "edited"),)) for path in tree(size)]


def every_fiftieth_line(size):
    return numbered(size, **{f"l{number}": f"new {number}" for number in range(1, size, 50)})


# The usual size, and for any size the files and the calls. "staged" ones are one set.
WORK = {
    "lines rewritten": (
        20_000,
        lambda n: ({"f": numbered(n)}, [write("f", every_fiftieth_line(n))]),
    ),
    "lines around an edit": (
        20_000,
        lambda n: ({"f": numbered(n)}, [Edit("f", (Replacement("line 9\n", "nine\n"),))]),
    ),
    "files in a deleted folder": (500, lambda n: (tree(n), [Delete("d", recursive=True)])),
    "files in a copied folder": (500, lambda n: (tree(n), [Copy("d", "e")])),
    "files in a moved folder": (500, lambda n: (tree(n), [Move("d", "e")])),
    "held edits": (100, lambda n: (tree(n), edits(n))),
    "held appends to one file": (
        100,
        lambda n: ({"f": ""}, [Append("f", File.of(b"%d\n" % line)) for line in range(n)]),
    ),
    "staged edits": (100, lambda n: (tree(n), edits(n))),
    "staged new files": (100, lambda n: ({}, [write(*file) for file in tree(n).items()])),
    "staged moves": (100, lambda n: (tree(n), [Move(path, f"e/{path}") for path in tree(n)])),
}


def cost(world, name, size):
    """CPU seconds to propose, list, approve and undo it."""
    files, intents = WORK[name][1](size)
    for folder in (world.root, world.state):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    world.write(files)
    before, started = snapshot(world.root), time.process_time()
    numbers = propose(world, intents, stage=name.startswith("staged"))
    for arguments in (["pending"], ["approve", "--all"], ["undo", *map(str, numbers)]):
        assert (result := command(*arguments)).exit_code == 0, result.stderr
    seconds = time.process_time() - started
    assert snapshot(world.root) == before
    return seconds


@pytest.mark.parametrize("name", WORK)
@pytest.mark.slow_cases
def test_ten_times_the_work(world, name, figure):
    usual = WORK[name][0]
    cost(world, name, usual // 10)
    if FULL:
        small, large = cost(world, name, usual), cost(world, name, 10 * usual)
        figure(f"CPU seconds: {usual:,} {name}", small)
        figure(f"CPU seconds: {10 * usual:,} {name}", large)
        assert large < 20 * small
