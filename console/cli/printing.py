"""Format changes for the command line, as table rows, JSON, headings and patches."""

import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import click

from console.cli.terminal_hunks import TerminalHunks
from console.text import describe
from console.text.escape import visible, visible_lines
from proxy.change.kinds import TEXT_KINDS
from proxy.change.patches.write import Hunks, patch
from proxy.change.questions import Connect, Question
from proxy.change.records import Change, ChangeSummary
from proxy.disk.files import read
from proxy.review import hunks
from proxy.review.file_list import steps_by_path
from proxy.review.partial_approval import is_divisible
from proxy.util.errors import Refusal

_WIDEST_COLUMN = 50


def as_json(entry: ChangeSummary, connected: Collection[int]) -> dict[str, Any]:
    """Return the change as the JSON object that `pending` and `log` print."""
    fields = {name: getattr(entry, name) for name in ChangeSummary.__dataclass_fields__}
    return fields | {
        "created": describe.timestamp(entry.created),
        "decided": entry.decided and describe.timestamp(entry.decided),
        "decided_by": entry.decided_by.name,
        "warnings": [str(mark) for mark in entry.warnings],
        "reason": entry.reason or None,
        "task": entry.task or None,
        "host": entry.host or None,
        "port": entry.port or None,
        "agent_gone": bool(entry.agent_id) and entry.agent_id not in connected,
    }


def line(entry: ChangeSummary, connected: Collection[int]) -> str:
    """Return the change as one line, without column alignment."""
    return "  ".join(filter(None, _cells(entry, connected)))


def table(
    entries: Sequence[ChangeSummary], connected: Collection[int], stuck: Collection[int] = ()
) -> Iterator[str]:
    """Return one aligned line for each change. The `stuck` changes cannot be applied now."""
    return aligned([_cells(entry, connected, entry.id in stuck) for entry in entries])


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Return the rows as lines with aligned columns. A very long cell does not widen its column."""
    widths = [
        max((len(cell) for cell in column if len(cell) <= _WIDEST_COLUMN), default=0)
        for column in zip(*rows, strict=True)
    ]
    return ("  ".join(filter(None, map(str.ljust, row, widths))).rstrip() for row in rows)


def _cells(entry: ChangeSummary, connected: Collection[int], stuck: bool = False) -> list[str]:
    flags = {
        "staged": entry.staged,
        f"stale, revision {entry.revision}": entry.stale,
        f"edited, revision {entry.revision}": entry.edited and not entry.stale,
        "conflict": entry.conflict,
        "put back": entry.put_back,
        "cannot be applied now": stuck,
        "agent gone": entry.agent_id not in connected,
    }
    notes = [flag for flag, on in flags.items() if on and entry.state == "pending"]
    return [
        f"{entry.id:>4}  {entry.caption:<6}",
        describe.subject(entry, full=True),
        describe.totals(entry),
        visible(entry.agent),
        "; ".join([*notes, *(f"! {caution}" for caution in describe.cautions(entry))]),
    ]


def heading(change: Change, problem: str, needs: Sequence[int]) -> Iterator[str]:
    """Yield the lines that `show` prints above a diff. The change builds on those in `needs`."""
    number = f"#{change.id} " if change.id else ""
    yield number + "  ".join(
        filter(None, (change.caption, describe.subject(change), describe.totals(change)))
    )
    root = describe.short_path(change.root)
    task = f" (task {change.task})" if change.task else ""
    yield f"in {root}, by {visible(change.agent)}{task}, revision {change.revision}"
    yield from remarks(change, problem, needs)


def remarks(change: Change, problem: str, needs: Sequence[int] = ()) -> Iterator[str]:
    """Yield what the user should know about a change or a set before reading its diff."""
    if change.state != "pending":
        yield describe.decision(change)
    elif change.stale:
        yield "stale: its files changed after it was proposed. This is its new diff."
    if change.conflict and change.state == "pending":
        yield "conflict: it overwrites lines that changed on disk meanwhile."
    if needs:
        yield f"it builds on change {', '.join(map(str, needs))}, which approving it applies too."
    if problem:
        yield f"cannot be applied now: {visible(problem)}"
    yield from (f"! This change {caution}." for caution in describe.cautions(change))
    if isinstance(change.intent, Connect) and change.state == "pending":
        wording = change.intent.wording(visible(change.agent), change.tool)
        yield f"{wording.request}. {wording.consequence}"
    if isinstance(change.intent, Question) and change.intent.stated_reason:
        yield f"its reason: {visible(change.intent.stated_reason)}"
    if change.left_out:
        yield f"`writegate undo {change.id} --left-out` puts what was left out back in the queue."
    if change.note:
        yield visible_lines(change.note)


def whole_file_hunk_lines(change: Change) -> Iterator[str]:
    """Yield a line with the `approve --hunks` number of each file that has no hunk in the patch."""
    if change.state == "pending" and is_divisible(change) and len(steps_by_path(change)) > 1:
        for number, path in hunks.files_without_hunks(change).items():
            yield f"hunk {number} is all that happens to {describe.short_path(path, change.root)}"


def exact_patch(
    change: Change, *, decode: bool = False, hunks: Hunks | None = None, masked: bool = False
) -> Iterator[bytes]:
    """Return the change's patch in parts, or the JSON arguments of a wrapped server's call."""
    if change.pruned:
        raise Refusal("The content is no longer saved: it was pruned or removed.")
    if isinstance(change.intent, Question) and change.intent.json_arguments:
        return iter([read(change.intent.json_arguments), b"\n"])
    encoding = change.plan.encoding if decode else None
    text = change.kind in TEXT_KINDS
    return patch(
        change.plan.steps,
        change.root,
        read,
        text=text,
        encoding=encoding,
        hunks=hunks,
        masked=masked,
    )


def print_exactly(parts: Iterable[bytes]) -> None:
    """Write bytes to standard output unchanged."""
    sys.stdout.flush()
    sys.stdout.buffer.writelines(parts)
    sys.stdout.flush()  # Flush now: at exit, a pipe that `head` has closed would cause a traceback.


def print_patch(change: Change, *, readable: bool = False, masked: bool = False) -> None:
    """Print the change's patch, byte for byte if the output is piped.

    On a terminal, the patch is decoded and coloured, and invisible characters are shown.
    """
    if not sys.stdout.isatty():
        print_exactly(exact_patch(change, masked=masked))
        return
    colours = {"+": "green", "-": "red", "@": "cyan"}
    for part in exact_patch(change, decode=True, hunks=TerminalHunks(readable), masked=masked):
        text, in_hunk = part.decode(errors="surrogateescape").removesuffix("\n"), False
        for row in text.split("\n"):
            if row == "GIT binary patch" and not in_hunk:
                click.echo("Binary content")
                break
            in_hunk = in_hunk or row.startswith("@@")
            tab = "    " if row[:1] == " " else "→   "  # The console draws tabs in the same way.
            click.secho(
                visible(row.replace("\t", tab) if in_hunk else row),
                fg=colours.get(row[:1]) if in_hunk else None,
                bold=not in_hunk,
            )
