"""Where each hunk belongs in a file, and the file with all of them in place."""

import codecs
import io
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

from proxy.change.diff import Side
from proxy.change.documents import PDF, check_no_document, document_kind
from proxy.change.edits import closest_lines
from proxy.change.patches.parts import Hunk
from proxy.change.text import check_editable
from proxy.errors import Refusal

_LISTED = 10


class _Splice(NamedTuple):
    start: int
    stop: int
    hunk: int
    new: list[bytes]


class _Text:
    """A file's lines, compared in one way."""

    def __init__(self, lines: list[bytes], key: Callable[[bytes], bytes]) -> None:
        self._lines, self._key = lines, key

    def fits(self, wanted: list[bytes], start: int) -> bool:
        found = self._lines[start : start + len(wanted)]
        return 0 <= start <= len(self._lines) and self._keyed(found) == self._keyed(wanted)

    def places(self, wanted: list[bytes], first: int = 0) -> Iterator[int]:
        needle, at, line = self._keyed(wanted), 0, 0
        while (found := self._whole.find(needle, at)) >= 0:
            line += self._whole.count(b"\n", at, found)
            if line >= first:
                yield line
            at, line = found + 1, line + 1

    @cached_property
    def _whole(self) -> bytes:
        return self._keyed(self._lines)

    def _keyed(self, lines: list[bytes]) -> bytes:
        return b"\n".join([b"", *map(self._key, lines), b""])


def _exact(line: bytes) -> bytes:
    return line.replace(b"\n", b"\0")


def _loose(line: bytes) -> bytes:
    """Without what a model does not see: the line's ending, trailing spaces, a byte order mark."""
    return line.removeprefix(codecs.BOM_UTF8).rstrip()


def patched(old: bytes, hunks: Sequence[Hunk]) -> bytes:
    """Every byte that no hunk changes stays."""
    as_bytes = any(b"\0" in line.text for hunk in hunks for line in hunk.lines)
    if hunks and not as_bytes:
        check_editable(old)
        if document_kind(old) != PDF:  # git takes one with no NUL byte for text
            check_no_document(old)
    # A read hides the byte order mark, so it stays in front unless the patch shows it.
    shown = any(codecs.BOM_UTF8 in line.text for hunk in hunks for line in hunk.lines)
    mark = codecs.BOM_UTF8 * (old.startswith(codecs.BOM_UTF8) and not shown)
    side = Side(old.removeprefix(mark), None if as_bytes else "utf-8")
    lines, splices, after = side.lines, list[_Splice](), 0
    texts = _Text(lines, _exact), _Text(lines, _loose)
    for number, hunk in enumerate(hunks, 1):
        try:
            start = _place(hunk, lines, texts, after)
        except Refusal as refusal:
            raise Refusal(f"Hunk {number} of {len(hunks)} {refusal}") from None
        is_exact = hunk.start is not None and texts[0].fits(hunk.old, start)
        splices += _splices(hunk, number, start, lines, is_exact)
        after = start + len(hunk.old)
    return mark + side.encode(_spliced(lines, sorted(splices)))


def _place(hunk: Hunk, lines: list[bytes], texts: tuple[_Text, _Text], after: int) -> int:
    """At its header's line, or else at the one place where its old lines stand."""
    said = len(lines) - len(hunk.old) if hunk.at_end else hunk.start
    if said is not None and any(text.fits(hunk.old, said) for text in texts):
        return said
    if not hunk.old and said is not None:
        raise Refusal(f"adds after line {said}, but the file has {len(lines)}, and no context.")
    starts = _past(hunk.anchors, lines, after)
    if not hunk.old and not hunk.anchors:
        return len(lines)
    # Hunks with no numbers come in order, which is all that tells alike places apart.
    for first in dict.fromkeys([after * (said is None), 0]):
        for text in texts:
            if not hunk.anchors:
                places = list(islice(text.places(hunk.old, first), _LISTED + 1))
            elif hunk.old:  # an anchor may be the hunk's own first line
                nearest = (islice(text.places(hunk.old, start - 1), 1) for start in starts)
                places = sorted({place for found in nearest for place in found})
            else:
                places = starts
            if len(places) > 1:
                raise _ambiguous(places)
            if places:
                return places[0]
    text_lines, wanted = (
        [line.decode(errors="surrogateescape") for line in side] for side in (lines, hunk.old)
    )
    raise Refusal(f"fits nowhere. {closest_lines(text_lines, wanted)}")


def _past(anchors: Sequence[bytes], lines: list[bytes], after: int) -> list[int]:
    """The line after the last anchor, for each place where they stand in order."""
    starts: list[int] = []
    for anchor in anchors:
        found = [n + 1 for n, line in enumerate(lines) if _loose(line).strip() == anchor]
        found = found or [n + 1 for n, line in enumerate(lines) if anchor in line]
        if starts:
            found = sorted({n for start in starts for n in [m for m in found if m > start][:1]})
        else:
            found = [n for n in found if n >= after] or found
        if not (starts := found[: _LISTED + 1]):
            raise Refusal(f"is to follow {anchor.decode(errors='replace')!r}, which is not there.")
    return starts


def _ambiguous(places: list[int]) -> Refusal:
    listed = ", ".join(str(place + 1) for place in places[:_LISTED])
    more = " and more" * (len(places) > _LISTED)
    return Refusal(
        f"fits in more than one place (lines {listed}{more}). Give it more context, or the right "
        "line number."
    )


def _splices(
    hunk: Hunk, number: int, start: int, lines: list[bytes], is_exact: bool
) -> Iterator[_Splice]:
    """Unless the hunk is exact, its new lines take the file's own endings."""
    knows_end = is_exact or any(not line.text.endswith(b"\n") for line in hunk.lines)
    stop, new = start, list[bytes]()
    for sign, text in [*hunk.lines, (" ", b"")]:
        if sign == "-":
            stop += 1
        elif sign == "+":
            new.append(text if is_exact or not lines else _ended(text, lines, stop - 1))
        else:
            if new and not is_exact and not knows_end and stop == len(lines) and lines:
                new[-1] = new[-1] if lines[-1].endswith(b"\n") else new[-1].rstrip(b"\r\n")
            if new or stop > start:
                yield _Splice(start, stop, number, new)
            start = stop = stop + 1
            new = []


def _ended(text: bytes, lines: list[bytes], near: int) -> bytes:
    if not text.endswith(b"\n"):
        return text
    return text.removesuffix(b"\n").removesuffix(b"\r") + _ending(lines, near)


def _ending(lines: list[bytes], near: int) -> bytes:
    ended = [line for line in lines[max(near - 1, 0) : max(near, 0) + 1] if line.endswith(b"\n")]
    return b"\r\n" if ended and ended[-1].endswith(b"\r\n") else b"\n"


def _spliced(lines: list[bytes], splices: list[_Splice]) -> bytes:
    for first, second in pairwise(splices):
        if second.start < first.stop:
            both = sorted((first.hunk, second.hunk))
            raise Refusal(f"Hunks {both[0]} and {both[1]} both change line {second.start + 1}.")
    result, position = io.BytesIO(), 0
    last = b"\n"
    for start, stop, _, new in [*splices, _Splice(len(lines), len(lines), 0, [])]:
        for line in (*lines[position:start], *new):
            # A line that was the last has no ending, and must not run into the next.
            result.write(line if last.endswith(b"\n") else _ending(lines, start - 1) + line)
            last = line
        position = stop
    return result.getvalue()
