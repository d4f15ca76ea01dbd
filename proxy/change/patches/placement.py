"""Find where each hunk of a patch belongs in a file, and apply the hunks there."""

import codecs
import io
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

from proxy.change.marks.office_documents import PDF, document_kind, refuse_if_document
from proxy.change.patches.model import PatchHunk
from proxy.change.text.diff import Side
from proxy.change.text.edits import closest_lines
from proxy.change.text.encoding import check_editable
from proxy.util.errors import Refusal

_PLACES_LISTED = 10


class _Splice(NamedTuple):
    """The file's lines from `start` to `stop` become `new`, because of the hunk numbered `hunk`."""

    start: int
    stop: int
    hunk: int
    new: list[bytes]


class _SearchableLines:
    """A file's lines, to be compared with other lines by `key`."""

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


def _exact_key(line: bytes) -> bytes:
    return line.replace(b"\n", b"\0")


def _loose_key(line: bytes) -> bytes:
    """Drop what a model does not see: the line's ending, trailing spaces and a byte order mark."""
    return line.removeprefix(codecs.BOM_UTF8).rstrip()


def patched(
    old: bytes, hunks: Sequence[PatchHunk], *, is_base: bool = False, keeps_endings: bool = False
) -> bytes:
    """Return `old` with the hunks applied. Every byte that no hunk changes stays.

    `is_base` says that the hunks are known to have been made from `old`. With `keeps_endings`, a
    hunk that matches exactly adds its lines as they are, even if the file's lines end otherwise."""
    if not hunks:
        return old
    texts_of_hunks = [line.text for hunk in hunks for line in hunk.lines]
    is_binary = any(b"\0" in text for text in texts_of_hunks)
    if not is_binary:
        check_editable(old)
        if document_kind(old) != PDF:  # Git takes a PDF with no NUL byte for text.
            refuse_if_document(old)
    # A read hides the byte order mark, so the mark stays in front unless the patch shows it.
    shows_mark = any(codecs.BOM_UTF8 in text for text in texts_of_hunks)
    mark = codecs.BOM_UTF8 if old.startswith(codecs.BOM_UTF8) and not shows_mark else b""
    keeps_endings = keeps_endings or any(text.endswith(b"\r\n") for text in texts_of_hunks)
    side = Side(old.removeprefix(mark), None if is_binary else "utf-8")
    lines, splices, after, growth = side.lines, list[_Splice](), 0, 0
    exact, loose = _SearchableLines(lines, _exact_key), _SearchableLines(lines, _loose_key)
    for number, hunk in enumerate(hunks, 1):
        try:
            start = _find_start(hunk, lines, (exact, loose), after)
        except Refusal as refusal:
            raise Refusal(f"Hunk {number} of {len(hunks)} {refusal}") from None
        if not is_base and _is_applied(hunk, start, growth, loose, is_first=number == 1):
            raise Refusal(
                f"Hunk {number} of {len(hunks)} has been applied already: its new lines are there. "
                "To add them once more, give the hunk the lines that are to follow them."
            )
        # Only an old line that has an ending can show that the patch spells endings as the file.
        shows_endings = keeps_endings or any(line.endswith(b"\n") for line in hunk.old)
        is_exact = hunk.start is not None and exact.fits(hunk.old, start)
        splices += _splices_of(hunk, number, start, lines, is_exact, is_exact and shows_endings)
        after = start + len(hunk.old)
        growth += len(hunk.new) - len(hunk.old)
    return mark + side.encode(_apply_splices(lines, sorted(splices)))


def _is_applied(
    hunk: PatchHunk, start: int, growth: int, text: _SearchableLines, *, is_first: bool
) -> bool:
    """Return whether the file has the hunk's result, although its old lines are found at `start`.

    `growth` is the number of lines that the hunks before this one add to the file."""
    signs = "".join(line.sign for line in hunk.lines)
    if hunk.new == hunk.old or not hunk.new:
        return False
    if hunk.start is not None and start != hunk.start:
        # The old lines were found elsewhere, and the new ones are where the header says.
        changed_place = hunk.start + growth
        if text.fits(hunk.new, changed_place) and not text.fits(hunk.old, changed_place):
            return True
    if not hunk.old:
        if hunk.start is None and not hunk.anchors:  # The hunk adds its lines at the file's end.
            return text.fits(hunk.new, start - len(hunk.new))
        # With no context, a line that is there by chance is too little to go by for each hunk.
        return is_first and text.fits(hunk.new, start)
    # The old lines survive a hunk that adds lines before them or after them.
    added_before = len(signs) - len(signs.lstrip("+"))
    adds_at_edge = added_before > 0 or signs.endswith("+")
    return (
        adds_at_edge and len(hunk.new) > len(hunk.old) and text.fits(hunk.new, start - added_before)
    )


def _find_start(
    hunk: PatchHunk,
    lines: list[bytes],
    texts: tuple[_SearchableLines, _SearchableLines],
    after: int,
) -> int:
    """Return the header's line if the old lines are there, or else the one line where they are."""
    stated = len(lines) - len(hunk.old) if hunk.at_end else hunk.start
    if stated is not None and any(text.fits(hunk.old, stated) for text in texts):
        return stated
    if not hunk.old and stated is not None:
        raise Refusal(
            f"adds lines after line {stated}, but the file ends at line {len(lines)}. The hunk has "
            "no context lines to locate it by."
        )
    starts = _lines_after(hunk.anchors, lines, after)
    if not hunk.old and not hunk.anchors:
        return len(lines)
    # Hunks with no numbers come in order, so such a hunk is first looked for after the last one.
    for first in (after, 0) if stated is None and after else (0,):
        for text in texts:
            if not hunk.anchors:
                places = list(islice(text.places(hunk.old, first), _PLACES_LISTED + 1))
            elif hunk.old:  # An anchor may be the hunk's own first line.
                nearest = (islice(text.places(hunk.old, start - 1), 1) for start in starts)
                places = sorted({place for found in nearest for place in found})
            else:
                places = starts
            if len(places) > 1:
                raise _ambiguity_error(places)
            if places:
                return places[0]
    text_lines, wanted = (
        [line.decode(errors="surrogateescape") for line in side] for side in (lines, hunk.old)
    )
    raise Refusal(f"fits nowhere. {closest_lines(text_lines, wanted)}")


def _lines_after(anchors: Sequence[bytes], lines: list[bytes], after: int) -> list[int]:
    """Return the line after the last anchor, for each place that has the anchors in order."""
    starts: list[int] = []
    for anchor in anchors:
        found = [n + 1 for n, line in enumerate(lines) if _loose_key(line).strip() == anchor]
        found = found or [n + 1 for n, line in enumerate(lines) if anchor in line]
        if starts:
            found = sorted({n for start in starts for n in [m for m in found if m > start][:1]})
        else:
            found = [n for n in found if n >= after] or found
        if not (starts := found[: _PLACES_LISTED + 1]):
            text = anchor.decode(errors="replace")
            raise Refusal(f"should come after the line {text!r}, which was not found.")
    return starts


def _ambiguity_error(places: list[int]) -> Refusal:
    listed = ", ".join(str(place + 1) for place in places[:_PLACES_LISTED])
    more = " and more" if len(places) > _PLACES_LISTED else ""
    return Refusal(
        f"fits in more than one place (lines {listed}{more}). Give it more context, or the right "
        "line number."
    )


def _splices_of(
    hunk: PatchHunk,
    number: int,
    start: int,
    lines: list[bytes],
    is_exact: bool,
    keeps_endings: bool,
) -> Iterator[_Splice]:
    """Yield each run of changed lines. Without `keeps_endings`, new lines end as the file's do."""
    knows_last_ending = is_exact or any(not line.text.endswith(b"\n") for line in hunk.lines)
    lacks_last_ending = bool(lines) and not lines[-1].endswith(b"\n")
    stop, new = start, list[bytes]()
    for sign, text in [*hunk.lines, (" ", b"")]:
        if sign == "-":
            stop += 1
        elif sign == "+":
            as_written = keeps_endings or not lines
            new.append(text if as_written else _with_file_ending(text, lines, stop - 1))
        else:
            if new and stop == len(lines) and lacks_last_ending and not knows_last_ending:
                new[-1] = new[-1].rstrip(b"\r\n")
            if new or stop > start:
                yield _Splice(start, stop, number, new)
            start = stop = stop + 1
            new = []


def _with_file_ending(text: bytes, lines: list[bytes], near: int) -> bytes:
    if not text.endswith(b"\n"):
        return text
    return text.removesuffix(b"\n").removesuffix(b"\r") + _ending_near(lines, near)


def _ending_near(lines: list[bytes], near: int) -> bytes:
    ended = [line for line in lines[max(near - 1, 0) : max(near, 0) + 1] if line.endswith(b"\n")]
    return b"\r\n" if ended and ended[-1].endswith(b"\r\n") else b"\n"


def _apply_splices(lines: list[bytes], splices: list[_Splice]) -> bytes:
    """Return the file's content with the splices made. Refuse splices that overlap."""
    for first, second in pairwise(splices):
        if second.start < first.stop:
            both = sorted((first.hunk, second.hunk))
            raise Refusal(f"Hunks {both[0]} and {both[1]} both change line {second.start + 1}.")
    result, position = io.BytesIO(), 0
    last = b"\n"
    for start, stop, _, new in [*splices, _Splice(len(lines), len(lines), 0, [])]:
        for line in (*lines[position:start], *new):
            # A line that was the last has no ending, and must not run into the next.
            result.write(line if last.endswith(b"\n") else _ending_near(lines, start - 1) + line)
            last = line
        position = stop
    return result.getvalue()
