"""Describe in words what a restore adds to git's history, and what it cannot add.

No diff shows the files of git's history.
"""

from collections.abc import Iterator

from console.text import describe
from console.text.escape import visible
from proxy.change.trees import absolute
from proxy.checkpoints.restore.git_additions import HistoryReport
from proxy.util.units import count

_MAX_NAMES = 5
_SHORT_ID_LENGTH = 12


def remarks(report: HistoryReport, root: str, cause: str) -> Iterator[str]:
    """Yield the lines about one repository. `cause` says why its history was not saved, if so."""
    name = describe.short_path(absolute(root, report.path), root)
    if report.unsaved and report.whole:
        yield f"{name} is gone, and its history was not saved ({cause})."
    elif report.unsaved:
        yield f"Git's history in {name} was not saved ({cause}), so it is left as it is now."
    elif report.problem:
        yield f"Git's history in {name} cannot be restored. {visible(report.problem)}"
    elif report.whole:
        yield f"{name} is gone. A restore brings it back, with its history, config and hooks."
    elif added := list(_describe_additions(report)):
        yield f"Git's history in {name} is incomplete. A restore adds {'; '.join(added)}."
    if report.no_index:
        yield f"The index of {name} cannot be rebuilt: run `git reset`. {visible(report.no_index)}"
    if report.moved:
        moved = [
            f"{_short_ref(ref)} was at {old[:_SHORT_ID_LENGTH]}"
            for ref, old in report.moved.items()
        ]
        yield f"Branches in {name} stay where they are now: {_list_names(moved)}"
    for ref, value in report.refused.items():
        yield (
            f"A missing ref cannot be added to {name}, though its commits come back. "
            f"Make it again with git: {visible(f'{ref} {value}')}"
        )
    for folder in report.unsaved_gone:
        yield f"Gone, and was not saved (large files that git keeps apart): {name}/{folder}"


def _describe_additions(report: HistoryReport) -> Iterator[str]:
    if report.basics:
        yield _list_names(report.basics)
    if report.objects:
        yield count(report.objects, "object")
    if report.refs:
        refs = [_short_ref(ref) for ref in report.refs]
        yield f"{count(len(refs), 'ref')} ({_list_names(refs)})"
    if report.worktrees:
        yield f"{count(len(report.worktrees), 'worktree')} ({_list_names(report.worktrees)})"
    if report.index:
        yield "an index that matches HEAD"


def _short_ref(ref: str) -> str:
    return ref.removeprefix("refs/").removeprefix("heads/")


def _list_names(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    return visible(", ".join(names[:_MAX_NAMES])) + more
