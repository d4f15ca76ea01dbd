"""An agent is told that nothing was written only where that is known."""

import pytest

from proxy.change.records import ChangeSummary
from proxy.queue.commit import NOT_WHOLE
from proxy.review.agent_messages import ending


@pytest.mark.parametrize(
    ("kind", "reason", "untouched"),
    [("write", "No space left.", True), ("write", NOT_WHOLE, False), ("call", "It died.", False)],
)
def test_a_failure(kind, reason, untouched):
    text = ending(
        ChangeSummary(agent="a", tool="t", kind=kind, created=0, state="failed", reason=reason)
    )
    assert reason in text
    assert ("Nothing was written" in text) == untouched
