"""What is shown in the place of a file's exact diff, where that is no use to a reader."""

from collections.abc import Sequence
from typing import NamedTuple

from console.text.notebook import cells_of, origins
from proxy.change.text.diff import Diff
from proxy.change.text.encoding import is_binary
from proxy.util.units import format_size

_SMALL_BINARY = 16 * 1024

Origins = Sequence[int | None]  # for each line that is shown, the exact line that it stands for


class SubstituteView(NamedTuple):
    """A diff to read, if there is a better one, and what must be said of it."""

    diff: Diff | None
    name: str  # which decides the syntax colours
    remarks: tuple[tuple[str, str], ...]  # each with the palette's name for its colour
    origins: tuple[Origins, Origins] = (), ()


def stand_in(path: str, exact: Diff) -> SubstituteView | None:
    if replaces_binary(exact):
        remark = f"Replaces a binary file of {format_size(len(exact.old.data))}.", "red"
        return SubstituteView(
            Diff(b"", exact.new.data), path, (remark,), ((), range(exact.new.length))
        )
    if not path.lower().endswith(".ipynb") or not exact.blocks:
        return None
    if not (cells := cells_of(exact)):
        return SubstituteView(
            None, path, (("This cannot be read as a notebook's cells.", "amber"),)
        )
    if not cells.diff.blocks:
        return SubstituteView(None, path, (("Only the way its JSON is written changes.", "muted"),))
    restyled = [("The way its JSON is written may change too.", "amber")] * cells.restyled
    remarks = ("A notebook, as its cells.", "muted"), *restyled
    numbers = origins(cells.diff.old, exact.old), origins(cells.diff.new, exact.new)
    return SubstituteView(cells.diff, cells.name, remarks, numbers)


def replaces_binary(diff: Diff) -> bool:
    """Not where text with a stray NUL is mended: then most of it stays."""
    old, new = diff.old.data, diff.new.data
    if len(old) <= _SMALL_BINARY or not is_binary(old) or is_binary(new):
        return False
    return 2 * len(new) < len(old) or 2 * diff.removed > diff.old.length > 2
