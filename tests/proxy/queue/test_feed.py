"""Following the queue."""

from contextlib import ExitStack, closing

import pytest

from proxy.change import intents
from proxy.change.nodes import File
from proxy.change.records import Agent
from proxy.gate import decisions
from proxy.gate.session import Session
from proxy.queue.feed import ChangeFeed, PendingChanges


@pytest.fixture
def stage(world):
    """Stages a new file in a task of its own, and returns the change."""
    with ExitStack() as sessions:

        def stage(name):
            agent = Agent(name=name, roots=(str(world.root),))
            session = sessions.enter_context(closing(Session(world.gate, agent, {"stage": True})))
            return session.propose("tool", intents.Write(name, File.of(b"new\n")))

        yield stage


def states(entries):
    return [(entry.id, entry.state) for entry in entries]


def test_a_feed_returns_each_state_once_and_nothing_from_before_its_start(world, stage):
    stage("earlier")
    feed = ChangeFeed(world.gate)
    assert not feed.is_behind()
    change = stage("later")
    assert feed.is_behind()
    assert states(feed.poll()) == [(change.id, "pending")]
    assert feed.poll() == []
    decisions.reject(world.gate, [change.id], "test")
    assert states(feed.poll()) == [(change.id, "rejected")]


def test_pending_changes_keep_unaltered_entries_and_drop_decided_ones(world, stage):
    first, second = stage("first"), stage("second")
    pending = PendingChanges(world.gate)
    unaltered, _ = pending.poll()
    decisions.reject(world.gate, [second.id], "test")
    assert states(pending.poll()) == [(second.id, "rejected")]
    assert [*pending.by_id] == [first.id]
    assert pending.by_id[first.id] is unaltered


def test_the_pending_changes_of_a_task_leave_out_other_tasks(world, stage):
    own, _ = stage("own"), stage("earlier")
    pending = PendingChanges(world.gate, own.task)
    pending.poll()
    stage("later")
    assert pending.poll() == []
    assert states(pending.oldest_first()) == [(own.id, "pending")]
