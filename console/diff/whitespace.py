"""Which of a diff's changes are in whitespace alone."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from proxy.change.text.diff import Block, Diff

# Beside anything else, a space that comes or goes makes other words, as in `rm -r / tmp/x`.
_BESIDE_PUNCTUATION = re.compile(rb" ?([][(){}<>=,:;+]) ?")


class Rest(NamedTuple):
    """The other changes: from the old text with those in whitespace made already, to the new."""

    diff: Diff
    origins: list[int | None]  # which old line each line of that text was
    hidden: int  # lines


def without_whitespace(diff: Diff) -> Rest | None:
    """None if no change is in whitespace alone."""
    blocks = diff.blocks if diff.old.data and diff.new.data else []
    lines, origins, kept, hidden = list[bytes](), list[int | None](), list[Block](), 0

    def keep(old: range) -> None:
        lines.extend(diff.old.lines[old.start : old.stop])
        origins.extend(old)

    position = 0
    for part, alike in (found for block in blocks for found in stretches(diff, block)):
        keep(range(position, part.old.start))
        position = part.old.stop
        if alike:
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
    rest.blocks = kept  # worked out again, they could be aligned in another way
    return Rest(rest, origins, hidden)


def stretches(diff: Diff, block: Block) -> Iterator[tuple[Block, bool]]:
    """The block in parts, each with whether only its whitespace changes.

    Such a part is lines that correspond one to one, or else blank lines.
    """
    old = [_squeezed(diff.old.lines[number]) for number in block.old]
    new = [_squeezed(diff.new.lines[number]) for number in block.new]
    real = Diff(b"".join(old), b"".join(new), None).blocks if old != new else []
    old_at = new_at = 0
    for found in [*real, Block(range(len(old), len(old)), range(len(new), len(new)))]:
        if alike := block.old[old_at : found.old.start]:
            yield Block(alike, block.new[new_at : found.new.start]), True
        gone, come = (slice(side.start, side.stop) for side in found)
        if lines := {*old[gone], *new[come]}:
            yield Block(block.old[gone], block.new[come]), lines == {b"\n"}
        old_at, new_at = gone.stop, come.stop


def _squeezed(line: bytes) -> bytes:
    # A carriage return or a form feed inside a line may end it for some reader, so it stays.
    words = re.split(rb"[ \t]+", line.removesuffix(b"\n").removesuffix(b"\r").strip(b" \t"))
    return _BESIDE_PUNCTUATION.sub(rb"\1", b" ".join(words)) + b"\n"
