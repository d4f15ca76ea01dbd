"""Sum the queue up for the main screen's top bar."""

from collections import Counter
from collections.abc import Iterator

from console.queue.feed import QueueSnapshot
from proxy.util.units import count


def status_line(snapshot: QueueSnapshot) -> Iterator[tuple[str, str]]:
    """Yield each part, with its colour. A failed task is counted even if its row is out of view."""
    waiting, agents = snapshot.to_decide, len(snapshot.agents)
    statuses = Counter(task.status for task in snapshot.tasks.values())
    yield (f"{waiting:,} waiting", "amber") if waiting else ("nothing waiting", "muted")
    if asking := statuses["asking"]:
        yield f"{asking:,} asking", "amber"
    if failed := statuses["failed"]:
        yield f"{failed:,} failed", "red"
    yield count(agents, "agent") if agents else "no agent", "muted"
