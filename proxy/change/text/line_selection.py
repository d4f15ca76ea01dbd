"""Select some of a diff's changed lines, and build the file that results without those changes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from proxy.change.text.diff import Block, Diff

_MOST_PAIRS = 2500
_LEAST_SIMILARITY = 50


class LineSelection(NamedTuple):
    """A set of removed lines by old number, and of added lines by new number. Both count from 0."""

    old: frozenset[int] = frozenset()
    new: frozenset[int] = frozenset()

    @classmethod
    def of(cls, blocks: Iterable[Block]) -> "LineSelection":
        blocks = list(blocks)
        return cls(*(frozenset(n for block in blocks for n in block[side]) for side in (0, 1)))

    @property
    def total(self) -> int:
        return len(self.old) + len(self.new)

    def holds(self, other: "LineSelection") -> bool:
        """Return True if every line of `other` is selected."""
        return self.old >= other.old and self.new >= other.new

    def toggled(self, other: "LineSelection") -> "LineSelection":
        """Return the selection with `other` added, or removed if all of `other` was selected."""
        if self.holds(other):
            return LineSelection(self.old - other.old, self.new - other.new)
        return LineSelection(self.old | other.old, self.new | other.new)


def paired_lines(diff: Diff, block: Block) -> list[tuple[int, int]]:
    """Return the pairs of a block's old and new lines that are versions of each other, in order."""
    if len(block.old) == len(block.new) or len(block.old) * len(block.new) > _MOST_PAIRS:
        return list(zip(block.old, block.new, strict=False))
    from rapidfuzz import fuzz  # The import is slow, and a proxy seldom needs it.

    scores = [
        (fuzz.ratio(diff.old.lines[old][:300].strip(), diff.new.lines[new][:300].strip()), old, new)
        for old in block.old
        for new in block.new
    ]
    pairs: list[tuple[int, int]] = []
    for score, old, new in sorted(scores, key=lambda found: -found[0]):
        if score >= _LEAST_SIMILARITY and all((old - a) * (new - b) > 0 for a, b in pairs):
            pairs.append((old, new))
    return sorted(pairs)


def opposite_lines(diff: Diff, block: Block) -> dict[int, int]:
    """Map each old line of a block to the new line beside it, or else to the next new line."""
    found, old, new = dict[int, int](), block.old.start, block.new.start
    for next_old, next_new in [*paired_lines(diff, block), (block.old.stop, block.new.stop)]:
        found |= {n: min(new + n - old, next_new) for n in range(old, next_old)}
        found[next_old], old, new = next_new, next_old + 1, next_new + 1
    return found


def content_without(diff: Diff, left_out: LineSelection) -> bytes:
    """Return the new file without the `left_out` changes.

    Removed lines that are left out stay in the file, and added lines that are left out are not
    added.
    """
    if left_out.holds(LineSelection.of(diff.blocks)):
        return diff.old.encode(diff.old.data)
    parts, position = [], 0
    for block in diff.blocks:
        parts += [
            diff.old.cut(range(position, block.old.start)),
            *_resulting_lines(diff, block, left_out),
        ]
        position = block.old.stop
    parts = list(filter(None, [*parts, diff.old.cut(range(position, diff.old.length))]))
    # A last line with no ending must not run into a line that now follows it.
    ending = b"\r\n" if b"\r\n" in (diff.new.data or diff.old.data) else b"\n"
    ended = [part if part.endswith(b"\n") else part + ending for part in parts[:-1]]
    return (diff.new if diff.new.data else diff.old).encode(b"".join(ended + parts[-1:]))


def _resulting_lines(diff: Diff, block: Block, left_out: LineSelection) -> Iterator[bytes]:
    """Yield the lines that a block has when the `left_out` changes are not made.

    An old line that stays goes where a side-by-side diff shows it. Consecutive old lines stay
    together.
    """
    staying: dict[int, list[bytes]] = {}
    if kept := [n for n in block.old if n in left_out.old]:
        beside, place = opposite_lines(diff, block), block.new.start
        for number in kept:
            place = place if number > kept[0] and number - 1 in left_out.old else beside[number]
            staying.setdefault(place, []).append(diff.old.lines[number])
    for number in range(block.new.start, block.new.stop + 1):
        yield from staying.get(number, ())
        if number in block.new and number not in left_out.new:
            yield diff.new.lines[number]
