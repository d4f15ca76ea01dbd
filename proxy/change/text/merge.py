"""Merge two edited versions of a file with their common base, line by line.

As in git, changes that overlap or are adjacent conflict.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from proxy.change.text.diff import Block, Diff

OURS, DIVIDER, THEIRS = b"<<<<<<< on disk", b"=======", b">>>>>>> proposed"


@dataclass(frozen=True)
class MergeResult:
    """The outcome of a three-way merge."""

    data: bytes  # Each conflict has both sides, between conflict markers.
    conflicts: int
    favouring_theirs: bytes  # Each conflict has only the lines of `theirs`.


def merge(base: bytes, ours: bytes, theirs: bytes, encoding: str = "utf-8") -> MergeResult:
    diffs = Diff(base, ours, encoding), Diff(base, theirs, encoding)
    original = diffs[0].old
    ending = b"\r\n" if b"\r\n" in diffs[0].new.data else b"\n"
    marked, favoured, position, conflicts = [], [], 0, 0
    for span, blocks in _regions(diffs):
        mine, other = map(_version, diffs, blocks, (span, span))
        before, position = original.cut(range(position, span.start)), span.stop
        chosen = other if blocks[1] else mine
        favoured += [before, chosen]
        if all(blocks) and mine != other:
            conflicts += 1
            sections = filter(None, (OURS, mine, DIVIDER, other, THEIRS))
            chosen = b"".join(part if part.endswith(b"\n") else part + ending for part in sections)
        marked += [before, chosen]
    rest = original.cut(range(position, original.length))
    encode = (diffs[1].new if diffs[1].recoded else diffs[0].new).encode
    return MergeResult(
        encode(b"".join([*marked, rest])), conflicts, encode(b"".join([*favoured, rest]))
    )


def _regions(diffs: tuple[Diff, Diff]) -> Iterator[tuple[range, tuple[list[Block], ...]]]:
    """Yield each range of base lines that either side changed, with both sides' blocks in it."""
    tagged = [(block, side) for side, diff in enumerate(diffs) for block in diff.blocks]
    tagged.sort(key=lambda item: item[0].old.start, reverse=True)
    while tagged:
        start = stop = tagged[-1][0].old.start
        blocks: tuple[list[Block], ...] = ([], [])
        while tagged and tagged[-1][0].old.start <= stop:
            block, side = tagged.pop()
            blocks[side].append(block)
            stop = max(stop, block.old.stop)
        yield range(start, stop), blocks


def _version(diff: Diff, blocks: list[Block], span: range) -> bytes:
    """Return one side's text for the base lines in `span`."""
    if not blocks:
        return diff.old.cut(span)
    before, after = blocks[0].old.start - span.start, span.stop - blocks[-1].old.stop
    return diff.new.cut(range(blocks[0].new.start - before, blocks[-1].new.stop + after))
