"""Provide a substitute for a diff that is unreadable: a notebook's, or a binary file's."""

from collections.abc import Sequence
from typing import NamedTuple

from console.text.notebook import diff_by_cells, source_line_map
from proxy.change.text.diff import Diff
from proxy.change.text.encoding import is_binary
from proxy.util.units import format_size

_SMALL_BINARY = 16 * 1024

Origins = Sequence[int | None]  # This maps each displayed line to its line in the exact diff.


class SubstituteView(NamedTuple):
    """A more readable diff, if there is one, and the remarks to show with it."""

    diff: Diff | None
    name: str  # This file name decides the syntax colours.
    remarks: tuple[tuple[str, str], ...]  # Each remark is a text and the name of a palette colour.
    origins: tuple[Origins, Origins] = (), ()


def substitute_view(path: str, exact: Diff) -> SubstituteView | None:
    """Return a substitute view for the file, or None if the exact diff is best."""
    if replaces_binary(exact):
        remark = f"Replaces a binary file of {format_size(len(exact.old.data))}.", "red"
        return SubstituteView(
            Diff(b"", exact.new.data), path, (remark,), ((), range(exact.new.length))
        )
    if not path.lower().endswith(".ipynb") or not exact.blocks:
        return None
    if not (cells := diff_by_cells(exact)):
        return SubstituteView(
            None, path, (("This cannot be read as a notebook's cells.", "amber"),)
        )
    if not cells.diff.blocks:
        return SubstituteView(None, path, (("Only the way its JSON is written changes.", "muted"),))
    restyled = [("The way its JSON is written may change too.", "amber")] if cells.restyled else []
    remarks = ("A notebook, as its cells.", "muted"), *restyled
    numbers = source_line_map(cells.diff.old, exact.old), source_line_map(cells.diff.new, exact.new)
    return SubstituteView(cells.diff, cells.name, remarks, numbers)


def replaces_binary(diff: Diff) -> bool:
    """Return True if text replaces a large binary file.

    Removing a stray NUL from a text file does not count, because most of the file stays.
    """
    old, new = diff.old.data, diff.new.data
    if len(old) <= _SMALL_BINARY or not is_binary(old) or is_binary(new):
        return False
    return 2 * len(new) < len(old) or 2 * diff.removed > diff.old.length > 2
