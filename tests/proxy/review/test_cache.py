"""A set that is worked out piece by piece is the set that an approval writes."""

import random
from contextlib import closing, suppress
from unittest import mock

import pytest

from console.queue.rows import RowBuilder
from proxy.change import intents
from proxy.change.nodes import File, Folder
from proxy.change.plans import Put, split_into_leaf_steps
from proxy.change.records import Agent
from proxy.gate import decisions
from proxy.gate.session import Session
from proxy.queue import replan
from proxy.queue.feed import PendingChanges
from proxy.review import net_diffs
from proxy.review.cache import ReviewCache
from proxy.review.net_diffs import NetDiffCache
from proxy.review.pending_change import load_review
from proxy.util.errors import Refusal

NAMES = ["a", "b", "c", "d/a", "d/b", "d", "new/a", "new/b", "new/deep/a", "new", "e/a", "e"]


@pytest.fixture
def session(world):
    agent = Agent(name="tester", roots=(str(world.root),))
    with closing(Session(world.gate, agent, {"stage": True})) as session:
        yield session


def write(name, text):
    return intents.Write(name, File.of(text.encode()))


def ids(world):
    return [entry.id for entry in world.queue()]


def views(world):
    diffs = NetDiffCache(world.gate)
    return ReviewCache(world.gate, diffs), RowBuilder(world.gate, diffs)


def effects(review):
    """An empty folder is left aside: one overlap group may make it, while another fills it."""
    steps = [step for here in review.steps.values() for step in here]
    moves = {(step.source, step.path) for step in steps if not isinstance(step, Put)}
    puts = (leaf for step in steps if isinstance(step, Put) for leaf in split_into_leaf_steps(step))
    return moves, {(p.path, p.old, p.new) for p in puts if Folder() not in (p.old, p.new)}


@pytest.mark.proof
@pytest.mark.parametrize("seed", range(12))
def test_after_any_arrival_decision_or_save_it_shows_what_a_fresh_look_does(world, session, seed):
    pick = random.Random(seed)
    world.write({name: f"{name}\n" for name in ("a", "b", "d/a", "d/b", "e/a")})
    (cache, lister), waiting = views(world), PendingChanges(world.gate)
    compared = 0
    for turn in range(25):
        one, other = pick.sample(NAMES, 2)
        options = [write(one, f"{turn}\n")] * 5 + [intents.Delete(one, True)]
        with suppress(Refusal):
            session.propose("tool", pick.choice([*options, intents.Move(one, other)]))
        if pick.random() < 0.1 and (world.root / "b").is_file():
            world.write({"b": f"mine {turn}\n"})
        if pick.random() < 0.1 and ids(world):
            decisions.reject(world.gate, [pick.choice(ids(world))], "test")
        if len(ids(world)) > 1:
            quick, fresh = cache.load(ids(world)), load_review(world.gate, ids(world))
            assert (effects(quick), quick.revisions) == (effects(fresh), fresh.revisions)
            for name in ("added", "removed", "conflict", "stale", "root", "covers"):
                assert getattr(quick.change, name) == getattr(fresh.change, name)
            waiting.poll()
            queue = waiting.oldest_first()
            assert lister.items(queue) == views(world)[1].items(queue)
            compared += bool(quick.groups)
    assert compared


def test_one_more_arrival_is_the_only_change_that_is_planned_again(world, session):
    cache, _ = views(world)
    for number in range(20):
        session.propose("tool", write(f"new/{number}.txt", "text\n"))
    before = cache.load(ids(world))
    session.propose("tool", write("new/3.txt", "again\n"))
    with mock.patch.object(replan, "recheck", wraps=replan.recheck) as recheck:
        after = cache.load(ids(world))
    assert [call.args[1].id for call in recheck.call_args_list] == [21]
    assert len(set(before.groups) & set(after.groups)) == 19


def test_the_list_and_the_pane_work_out_each_net_diff_once_between_them(world, session):
    cache, lister = views(world)
    world.write({"a": "old\n"})
    for name, text in (("a", "first\n"), ("b", "new\n"), ("a", "second\n")):
        session.propose("tool", write(name, text))
    with mock.patch.object(net_diffs, "net_plan", wraps=net_diffs.net_plan) as net_plan:
        rows, review = lister.items(world.queue()), cache.load(ids(world))
    assert net_plan.call_count == 2
    assert {row.path: row.steps for row in rows if row.steps} == review.steps


def test_the_pane_takes_no_diff_from_the_list_once_the_file_has_changed(world, session):
    cache, lister = views(world)
    world.write({"a": "1\n2\n3\n4\n5\n"})
    for name, text in (("a", "one\n2\n3\n4\n5\n"), ("b", "new\n")):
        session.propose("tool", write(name, text))
    lister.items(world.queue())
    world.write({"a": "1\n2\n3\n4\nfive\n"})
    (step,) = cache.load(ids(world)).steps[str(world.root / "a")]
    assert step.old.digest == File.of(b"1\n2\n3\n4\nfive\n").digest
