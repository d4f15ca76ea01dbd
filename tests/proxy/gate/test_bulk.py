"""What each way of approving in bulk lets through."""

import pytest

from proxy.change.kinds import Kind
from proxy.change.records import ChangeSummary
from proxy.gate.bulk import BulkPolicy, Obstacle, split_by_policy
from proxy.plan.summary import MARKERS, OUTSIDE

POLICIES = BulkPolicy.AFTER_SUMMARY, BulkPolicy.AS_PROPOSED, BulkPolicy.UNATTENDED


def entry(number, **facts):
    return ChangeSummary(
        id=number, agent="agent", tool="", created=0, **{"kind": Kind.DELETE} | facts
    )


@pytest.mark.parametrize(
    ("facts", "obstacles"),
    [
        ({}, (None, None, None)),
        ({"undoable": False}, (Obstacle.TOO_LARGE, Obstacle.TOO_LARGE, None)),
        ({"undoable": False, "kind": Kind.CALL}, (None, None, None)),
        ({"stale": True, "revision": 2}, (Obstacle.STALE, Obstacle.REVISED, None)),
        ({"edited": True, "revision": 2}, (None, Obstacle.REVISED, Obstacle.EDITED)),
        (
            {"conflict": True, "stale": True, "revision": 2},
            (Obstacle.CONFLICT, Obstacle.REVISED, Obstacle.CONFLICT),
        ),
        ({"warnings": (OUTSIDE,)}, (None, None, Obstacle.MARKED)),
        ({"warnings": (MARKERS,)}, (Obstacle.CONFLICT_MARKERS, None, Obstacle.MARKED)),
    ],
)
def test_each_policy_names_what_stops_a_change(facts, obstacles):
    change = entry(1, **facts)
    for policy, obstacle in zip(POLICIES, obstacles, strict=True):
        batch = split_by_policy([[change]], policy)
        expected = ([], {change: obstacle}) if obstacle else ([[change]], {})
        assert (batch.ready, batch.obstacles) == expected, policy


def test_one_change_holds_back_its_own_group_and_no_other():
    groups = [entry(1), entry(2)], [entry(3)]
    batch = split_by_policy(groups, BulkPolicy.AFTER_SUMMARY, partly_chosen={2})
    assert batch.ready == [[entry(3)]]
    assert batch.obstacles == {entry(2): Obstacle.PARTLY_CHOSEN}
