"""Changes in a few words, the same in the console and on the command line."""

import os
import time
from collections.abc import Sequence
from datetime import datetime

from console.text.escape import visible
from proxy.change.kinds import Kind
from proxy.change.records import Agent, ChangeSummary
from proxy.util.paths import relative, within
from proxy.util.units import count, format_size

CANNOT_BE_UNDONE = "cannot be undone: it is too large to save"
_NUMBERED = 5


def short_path(path: str, root: str = "") -> str:
    if root and root != os.sep and path != root and within(path, root):
        return visible(relative(path, root))
    home = os.path.expanduser("~")
    return visible(f"~{path[len(home) :]}" if home != os.sep and within(path, home) else path)


def subject(entry: ChangeSummary, *, full: bool = False) -> str:
    """What a change is about: its path, both its ends, or its tool."""
    root = "" if full or (entry.question and entry.question.shows_full_paths) else entry.root
    paths = [short_path(path, root) for path in entry.paths[:2]]
    if has_two_ends(entry):
        return both_ends(*paths)
    if len(paths) > 1:
        return f"{short_path(min(entry.paths), root)} and {len(entry.paths) - 1:,} more"
    return paths[0] + "/" * (entry.files is not None) if paths else visible(entry.tool)


def has_two_ends(entry: ChangeSummary) -> bool:
    return entry.renamed or entry.kind in (Kind.MOVE, Kind.COPY)


def name(entry: ChangeSummary) -> str:
    if entry.kind == Kind.SET:
        return f"#{entry.id}, a set of {count(len(entry.covers), 'change')}: {subject(entry)}"
    return f"#{entry.id} {entry.label} {subject(entry)}"


def numbers(ids: Sequence[int]) -> str:
    more = f" and {len(ids) - _NUMBERED:,} more" if len(ids) > _NUMBERED else ""
    return ", ".join(f"#{number}" for number in ids[:_NUMBERED]) + more


def both_ends(source: str, target: str) -> str:
    """As git does, the folders that they share are given once."""
    old, new, shared = source.split("/"), target.split("/"), ""
    while min(len(old), len(new)) > 1 and old[0] == new[0]:
        shared += f"{old.pop(0)}/"
        del new[0]
    ends = f"{'/'.join(old)} → {'/'.join(new)}"
    return f"{shared}{{{ends}}}" if shared else ends


def amount(entry: ChangeSummary) -> str:
    """For a change that has no lines to count."""
    if entry.files is not None:
        return count(entry.files, "file") if entry.files else ""
    return format_size(entry.size) if entry.size and entry.kind != Kind.MOVE else ""


def totals(entry: ChangeSummary) -> str:
    return f"+{entry.added:,} −{entry.removed:,}" if entry.added or entry.removed else amount(entry)


def cautions(entry: ChangeSummary) -> list[str]:
    """All that a person should know before approving, each completing "This change …"."""
    marks = [str(mark) for mark in entry.warnings]
    return [*marks, CANNOT_BE_UNDONE] if entry.too_large else marks


def unchecked(agent: Agent) -> str:
    """What Writegate cannot vouch for in a wrapped server."""
    if not agent.unchecked:
        return ""
    return visible(f"{count(len(agent.unchecked), 'tool')} unchecked: {', '.join(agent.unchecked)}")


def decision(entry: ChangeSummary) -> str:
    if entry.decided and entry.was_already_done:
        return f"found on disk, {moment(entry.decided)}, so nothing had to be written"
    by = f" by {visible(entry.decided_by.name)}" if entry.decided_by else ""
    when = f", {moment(entry.decided)}" if entry.decided else ""
    state: str = "applied, and later undone," if entry.state == "undone" else entry.state
    if entry.kind == Kind.OUTSIDE:
        state = "made outside the gate" + ", and later undone" * (entry.state == "undone")
        when += f", by `{first_line(entry.command)}`" * bool(entry.command)
    in_set = f", in set #{entry.part_of}" if entry.part_of else ""
    return f"{state}{by}{when}{in_set}" + (f": {visible(entry.reason)}" if entry.reason else "")


def first_line(text: str) -> str:
    return visible(text.partition("\n")[0])


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def clock(seconds: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(seconds))


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="milliseconds")


def age(since: float) -> str:
    seconds = max(int(time.time() - since), 0)
    for length, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= length:
            return f"{seconds // length} {unit}"
    return "just now"


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{round(seconds, 1):g} s"
