"""`kill -9`, an error or an interrupt at every step: the change is whole or absent, and once."""

import itertools
import random
import signal
from contextlib import suppress
from functools import partial

import pytest

from proxy.change.intents import Copy, Delete, Mkdir, Move
from proxy.change.records import Agent
from proxy.gate.session import Session
from proxy.queue.state import Gate
from proxy.util.errors import Refusal
from tests.faults import tripwire
from tests.faults.scenarios import (
    CHECKPOINTS,
    DECISIONS,
    SCENARIOS,
    START,
    A,
    B,
    Scenario,
    Trial,
    command,
    write,
)
from tests.faults.size import FULL
from tests.support.world import snapshot, write_tree

pytestmark = pytest.mark.proof


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_kill_at_every_step(world, name, figure):
    trial, whole = Trial(world, SCENARIOS[name]), []
    next_commands = itertools.cycle(["roots", "log", "pending", "prune"])
    for result in trial.at_each_step(tripwire.kill):
        assert result.returncode == -signal.SIGKILL
        whole.append(trial.check_whole_or_absent(next(next_commands)))
        if name in DECISIONS:
            command(*trial.scenario.command)
            assert trial.outcome() == trial.after, "a second try applies it, and only once"
        elif name in CHECKPOINTS:
            trial.check_another_checkpoint()
    assert whole == sorted(whole), "once it is whole, no later crash takes it back"
    ends_with_its_commit = name in ("reject", *CHECKPOINTS)
    assert set(whole) == ({False} if ends_with_its_commit else {False, True})
    figure("kills", len(whole))


def random_set(world, seed):
    """Calls that work one after another, on so few names that they get in each other's way."""
    chance, intents = random.Random(seed), []
    write_tree(scratch := world.outside / "root", START)
    agent = Agent(name="tester", roots=(str(scratch),))
    session = Session(Gate(str(world.outside / "state")), agent, {"stage": True})
    while len(intents) < 6:
        one, other = (chance.choice(["a", "b", "d", "e", "d/x", "e/x", "a/b"]) for _ in range(2))
        intent = chance.choice(
            [write(one, chance.choice([A, B])), Delete(one, True), Mkdir(one), Copy(one, other)]
            + 4 * [Move(one, other, overwrite=True)]
        )
        with suppress(Refusal):
            intents += [intent] * bool(session.propose("test", intent).id)
    return intents


@pytest.mark.parametrize("undone", [False, True], ids=["approve", "undo"])
@pytest.mark.parametrize("seed", range(40 if FULL else 1))
def test_a_kill_at_every_step_of_a_random_set(world, seed, undone, figure):
    undo = (START, ("undo", "7"), ("approve", "--all")) if undone else (None,)
    trial = Trial(world, Scenario(random_set(world, seed), *undo, staged=True))
    whole = [trial.check_whole_or_absent() for _ in trial.at_each_step(tripwire.kill)]
    assert whole == sorted(whole)
    figure("kills in random sets", len(whole))


@pytest.mark.parametrize("name", DECISIONS if FULL else ["set"])
def test_a_second_kill_at_every_step_of_the_recovery(world, name, figure):
    trial = Trial(world, SCENARIOS[name])
    whole = [trial.check_whole_or_absent() for _ in trial.at_each_step(tripwire.kill)]
    turn = whole.count(False)  # on either side of it, recovery has most to do
    for first in range(len(whole)) if FULL else (turn - 1, turn):
        for second in itertools.count():
            trial.reset()
            trial.at_step(first, tripwire.kill)
            if not trial.at_step(second, tripwire.kill, arguments=["roots"]):
                break
            assert trial.check_whole_or_absent() == whole[first]
            figure("second kills", 1)


@pytest.mark.parametrize("onwards", [False, True], ids=["once", "from-then-on"])
@pytest.mark.parametrize("name", DECISIONS if FULL else ["move-over", "set", "transitions"])
def test_an_io_error_at_every_step(world, name, onwards, figure):
    trial = Trial(world, SCENARIOS[name])
    for result in trial.at_each_step(tripwire.fail, onwards=onwards):
        where = trial.step.read_text(), result.stderr
        if "Nothing was" in result.stderr:
            assert snapshot(world.root) == trial.before[0], where
        files, log = trial.outcome()
        if result.returncode == 0 or log == trial.after[1]:
            assert (files, log) == trial.after, where
        else:
            assert files == trial.before[0], where
            assert log in (trial.before[1], [(n, kind, "failed") for n, kind, _ in log]), where
        assert result.returncode == 0 or "error" in result.stderr, where
        figure("errors", 1)


@pytest.mark.parametrize("name", DECISIONS if FULL else ["move-folder"])
def test_ctrl_c_at_every_step(world, name, figure):
    trial = Trial(world, SCENARIOS[name])
    for _ in trial.at_each_step(tripwire.interrupt):
        trial.check_whole_or_absent()
        figure("interrupts", 1)


def test_a_kill_at_every_step_of_the_very_first_start(world):
    step = world.base / "step"
    for number in itertools.count():
        home = {"WRITEGATE_HOME": str(world.base / f"state-{number}")}
        prepare = partial(tripwire.at_step, number, tripwire.kill, step)
        if world.cli("roots", env=home, prepare=prepare, status=None).returncode == 0:
            break
        assert world.cli("pending", env=home).stdout == "Nothing is waiting.\n"
        assert not list((world.base / f"state-{number}").glob("*.new*"))
    assert number > 5
