"""Describe whose work an undo or a restore affects: the project, the agent and the time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from console.text import describe
from console.text.escape import visible
from proxy.change.kinds import Kind
from proxy.change.records import ChangeSummary
from proxy.frontend import agents
from proxy.util.units import count

if TYPE_CHECKING:
    from proxy.checkpoints.restore.compare import Comparison
    from proxy.history.restore import Restoration
    from proxy.queue.state import Gate

_MAX_LISTED = 5


def of_changes(entries: Iterable[ChangeSummary]) -> Iterator[str]:
    """Yield one line for each project and agent among the changes, up to a limit."""
    groups = defaultdict[tuple[str, str], list[ChangeSummary]](list)
    for entry in entries:
        groups[entry.root, _author(entry)].append(entry)
    for (root, author), group in list(groups.items())[:_MAX_LISTED]:
        latest = max(group, key=_event_time)
        outcome = "found" if latest.kind == Kind.OUTSIDE else latest.state
        last = (
            "last "
            if len({describe.local_datetime(_event_time(entry)) for entry in group}) > 1
            else ""
        )
        when = _time_and_age(_event_time(latest))
        yield f"In {describe.short_path(root)}, {author}, {last}{outcome} {when}"
    if len(groups) > _MAX_LISTED:
        others = count(len(groups) - _MAX_LISTED, "more agent")
        yield f"And the work of {others}, or in other projects"


def of_restore(gate: "Gate", restoration: "Restoration") -> Iterator[str]:
    """Yield one line for each root that the restore covers."""
    for comparison in restoration.comparisons:
        where = describe.short_path(comparison.root)
        when = _time_and_age(comparison.checkpoint.created)
        whose = authors(gate, restoration, comparison)
        yield ", ".join(filter(None, (f"In {where}", whose, f"since {when}")))


def authors(gate: "Gate", restoration: "Restoration", *comparisons: "Comparison") -> str:
    """Return "by" and the task's agent, or else all agents with changes since the checkpoint.

    Return "" if no agent has changed anything through the gate.
    """
    if restoration.task:
        return f"by {visible(agents.name_for_task(gate, restoration.task))}"
    changes = (change for comparison in comparisons for change in comparison.changes)
    names = sorted({visible(c.agent) for c in changes if c.task and c.state == "applied"})
    if not names:
        return ""
    more = f" and {len(names) - _MAX_LISTED:,} more" if len(names) > _MAX_LISTED else ""
    return f"by {', '.join(names[:_MAX_LISTED])}{more}"


def _author(entry: ChangeSummary) -> str:
    if entry.kind == Kind.OUTSIDE and not entry.command:
        return "outside the gate"
    return f"by {visible(entry.agent)}" + (f" (task {entry.task})" if entry.task else "")


def _event_time(entry: ChangeSummary) -> float:
    return entry.decided or entry.created


def _time_and_age(seconds: float) -> str:
    age = describe.age(seconds)
    return f"{describe.local_datetime(seconds)} ({age if age == 'just now' else f'{age} ago'})"
