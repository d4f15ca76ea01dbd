"""Find the words that differ between the old and the new version of a line."""

import re
from itertools import accumulate

from rapidfuzz.distance import Indel

Ranges = list[tuple[int, int]]

_WORD = re.compile(r"\w+|.", re.DOTALL)
_LONGEST_LINE = 20_000


def changed_words(old: str, new: str) -> tuple[Ranges, Ranges]:
    """Return the ranges of the removed and the added words.

    Both are empty if a line is very long, or if the lines differ so much that marks would not help.
    """
    if max(len(old), len(new)) > _LONGEST_LINE:
        return [], []
    before, after = _WORD.findall(old), _WORD.findall(new)
    at_before, at_after = (
        list(accumulate(map(len, words), initial=0)) for words in (before, after)
    )
    removed: Ranges = []
    added: Ranges = []
    shared = 0
    for step in Indel.opcodes(before, after):
        here = at_before[step.src_start], at_before[step.src_end]
        if step.tag == "equal":
            shared += len(old[slice(*here)].strip())
        else:
            _extend(removed, here, old)
            _extend(added, (at_after[step.dest_start], at_after[step.dest_end]), new)
    shorter, longer = sorted((len(old.strip()), len(new.strip())))
    alike = shared >= shorter * 0.4 and shared >= longer * 0.2
    return (removed, added) if alike or old.split() == new.split() else ([], [])


def _extend(ranges: Ranges, new: tuple[int, int], text: str) -> None:
    """Add a range, merging it with the last one if only a space or comma lies between them."""
    start, end = new
    if start == end:
        return
    if (
        ranges
        and start - ranges[-1][1] <= 2
        and not any(map(str.isalnum, text[ranges[-1][1] : start]))
    ):
        start = ranges.pop()[0]
    ranges.append((start, end))
