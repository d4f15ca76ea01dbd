"""Separate a diff's whitespace-only changes from its other changes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from proxy.change.text.diff import Block, Diff

# Spaces are ignored only beside this punctuation. Elsewhere a space can change the words, as in `rm
# -r / tmp/x`.
_BESIDE_PUNCTUATION = re.compile(rb" ?([][(){}<>=,:;+]) ?")


class NonWhitespaceDiff(NamedTuple):
    """A diff whose old side already has the whitespace-only changes applied."""

    diff: Diff
    # This maps each line of that old side to its line in the real old text.
    origins: list[int | None]
    hidden: int  # This many lines change only in whitespace.


def without_whitespace(diff: Diff) -> NonWhitespaceDiff | None:
    """Return the diff without its whitespace-only changes, or None if it has none."""
    blocks = diff.blocks if diff.old.data and diff.new.data else []
    lines, origins, kept, hidden = list[bytes](), list[int | None](), list[Block](), 0

    def keep(old: range) -> None:
        lines.extend(diff.old.lines[old.start : old.stop])
        origins.extend(old)

    position = 0
    for part, whitespace_only in (
        found for block in blocks for found in split_by_whitespace(diff, block)
    ):
        keep(range(position, part.old.start))
        position = part.old.stop
        if whitespace_only:
            lines += diff.new.lines[part.new.start : part.new.stop]
            origins += [*part.old, *[None] * len(part.new)][: len(part.new)]
            hidden += max(map(len, part))
        else:
            kept.append(Block(range(len(lines), len(lines) + len(part.old)), part.new))
            keep(part.old)
    if not hidden:
        return None
    keep(range(position, diff.old.length))
    ended = [line if line.endswith(b"\n") else line + b"\n" for line in lines[:-1]]
    rest = Diff(b"".join(ended + lines[-1:]), diff.new.data, None)
    rest.blocks = kept  # Computing the blocks again could align the lines differently.
    return NonWhitespaceDiff(rest, origins, hidden)


def split_by_whitespace(diff: Diff, block: Block) -> Iterator[tuple[Block, bool]]:
    """Split a block into parts, and yield each with True if only its whitespace changes.

    A whitespace-only part has either lines that correspond one to one, or only blank lines.
    """
    old = [_normalize_whitespace(diff.old.lines[number]) for number in block.old]
    new = [_normalize_whitespace(diff.new.lines[number]) for number in block.new]
    real = Diff(b"".join(old), b"".join(new), None).blocks if old != new else []
    old_at = new_at = 0
    for found in [*real, Block(range(len(old), len(old)), range(len(new), len(new)))]:
        if whitespace_only := block.old[old_at : found.old.start]:
            yield Block(whitespace_only, block.new[new_at : found.new.start]), True
        removed, added = (slice(side.start, side.stop) for side in found)
        if lines := {*old[removed], *new[added]}:
            yield Block(block.old[removed], block.new[added]), lines == {b"\n"}
        old_at, new_at = removed.stop, added.stop


def _normalize_whitespace(line: bytes) -> bytes:
    # Some programs end a line at a carriage return or a form feed, so those are kept.
    words = re.split(rb"[ \t]+", line.removesuffix(b"\n").removesuffix(b"\r").strip(b" \t"))
    return _BESIDE_PUNCTUATION.sub(rb"\1", b" ".join(words)) + b"\n"
