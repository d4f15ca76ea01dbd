"""Which of a block's changes are in whitespace alone."""

import re
from collections.abc import Iterator

from proxy.change.diff import Block, Diff

# Beside anything else, a space that comes or goes makes other words, as in `rm -r / tmp/x`.
_BESIDE_PUNCTUATION = re.compile(rb" ?([][(){}<>=,:;+]) ?")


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
