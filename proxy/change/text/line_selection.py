"""Some of a diff's changed lines, and the file that results when they are left out."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from proxy.change.text.diff import Block, Diff

_MOST_PAIRS = 2500
_ALIKE = 50


class LineSelection(NamedTuple):
    """Removed lines by their old numbers, and added ones by their new. Both count from 0."""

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
        return self.old >= other.old and self.new >= other.new

    def toggled(self, other: "LineSelection") -> "LineSelection":
        """With all of `other`, or with none of it if it had all."""
        if self.holds(other):
            return LineSelection(self.old - other.old, self.new - other.new)
        return LineSelection(self.old | other.old, self.new | other.new)


def partners(diff: Diff, block: Block) -> list[tuple[int, int]]:
    """The old and new lines of a block that are versions of each other, in order."""
    if len(block.old) == len(block.new) or len(block.old) * len(block.new) > _MOST_PAIRS:
        return list(zip(block.old, block.new, strict=False))
    from rapidfuzz import fuzz  # slow to import, and a proxy seldom needs it

    scores = [
        (fuzz.ratio(diff.old.lines[old][:300].strip(), diff.new.lines[new][:300].strip()), old, new)
        for old in block.old
        for new in block.new
    ]
    pairs: list[tuple[int, int]] = []
    for score, old, new in sorted(scores, key=lambda found: -found[0]):
        if score >= _ALIKE and all((old - a) * (new - b) > 0 for a, b in pairs):
            pairs.append((old, new))
    return sorted(pairs)


def opposites(diff: Diff, block: Block) -> dict[int, int]:
    """For each old line of a block, the new line that stands beside it, or else next after it."""
    found, old, new = dict[int, int](), block.old.start, block.new.start
    for next_old, next_new in [*partners(diff, block), (block.old.stop, block.new.stop)]:
        found |= {n: min(new + n - old, next_new) for n in range(old, next_old)}
        found[next_old], old, new = next_new, next_old + 1, next_new + 1
    return found


def without(diff: Diff, left_out: LineSelection) -> bytes:
    """The new file, but that these removed lines stay and these added lines are not added."""
    if left_out.holds(LineSelection.of(diff.blocks)):
        return diff.old.encode(diff.old.data)
    parts, position = [], 0
    for block in diff.blocks:
        parts += [diff.old.cut(range(position, block.old.start)), *_chosen(diff, block, left_out)]
        position = block.old.stop
    parts = list(filter(None, [*parts, diff.old.cut(range(position, diff.old.length))]))
    # A last line with no ending must not run into a line that now follows it.
    ending = b"\r\n" if b"\r\n" in (diff.new.data or diff.old.data) else b"\n"
    ended = [part if part.endswith(b"\n") else part + ending for part in parts[:-1]]
    return (diff.new if diff.new.data else diff.old).encode(b"".join(ended + parts[-1:]))


def _chosen(diff: Diff, block: Block, left_out: LineSelection) -> Iterator[bytes]:
    """Old lines that stay take the place that side by side gives them, and a run stays together."""
    staying: dict[int, list[bytes]] = {}
    if kept := [n for n in block.old if n in left_out.old]:
        beside, place = opposites(diff, block), block.new.start
        for number in kept:
            place = place if number > kept[0] and number - 1 in left_out.old else beside[number]
            staying.setdefault(place, []).append(diff.old.lines[number])
    for number in range(block.new.start, block.new.stop + 1):
        yield from staying.get(number, ())
        if number in block.new and number not in left_out.new:
            yield diff.new.lines[number]
