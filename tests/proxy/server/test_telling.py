"""An agent is told that nothing was written only where that is known."""

import pytest

from proxy.change.records import ChangeSummary
from proxy.queue.commit import ROLLBACK_INCOMPLETE
from proxy.review.agent_messages import outcome_message


@pytest.mark.parametrize(
    ("kind", "reason", "untouched"),
    [
        ("write", "No space left.", True),
        ("write", ROLLBACK_INCOMPLETE, False),
        ("call", "It died.", False),
    ],
)
def test_a_failure(kind, reason, untouched):
    text = outcome_message(
        ChangeSummary(agent="a", tool="t", kind=kind, created=0, state="failed", reason=reason)
    )
    assert reason in text
    assert ("Nothing was written" in text) == untouched
