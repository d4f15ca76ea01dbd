"""Track which lines agents wrote, to detect a change that discards a person's uncommitted work.

Lines are compared without their endings, since git may keep other endings than those on disk.
"""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from proxy.change.nodes import File
from proxy.change.text.diff import Block, Diff, Side
from proxy.change.text.encoding import is_binary
from proxy.util.units import MB

Lines = Sequence[bytes]

LARGEST_COMPARED = 4 * MB  # A larger file is judged as a whole, like a binary one.
_CHUNK_LINES = 200  # This many lines are compared at once.
_MOST_CHECKSUMS = 100_000  # Beyond this many checksums for one path, the oldest are dropped.

# These events are stored like lines. Each has a newline, so no line can be mistaken for one.
REMOVAL, MODE_CHANGE = b"\nremoved", b"\nmode"


@dataclass(frozen=True)
class Checksums:
    """A set of lines, kept as checksums in the order in which they were added."""

    values: dict[int, None] = field(default_factory=dict)

    def __contains__(self, line: bytes) -> bool:
        return zlib.crc32(line) in self.values

    def plus(self, lines: Iterable[bytes]) -> "Checksums":
        values = self.values | dict.fromkeys(map(zlib.crc32, lines))
        return Checksums(dict.fromkeys(list(values)[-_MOST_CHECKSUMS:]))


@dataclass(frozen=True)
class Authorship:
    """A record of what agents have done to one path through the gate."""

    # These are the lines that agents added, and the digest of each version that they wrote whole.
    written: Checksums = field(default_factory=Checksums)
    # These are the signed lines of the agents' diffs, and the digest of each resulting version.
    touched: Checksums = field(default_factory=Checksums)
    # This is the last version that an agent wrote whole. Its lines are read only if someone else
    # changes the file.
    whole: File | None = None
    # This is the last version that an agent replaced and no agent had made, with its time on disk.
    found: File | None = None

    def with_event(self, event: bytes) -> "Authorship":
        return replace(self, touched=self.touched.plus([event]))

    def with_whole(self, file: File) -> "Authorship":
        return replace(self, written=self.written.plus([file.digest.encode()]), whole=file)

    def with_edit(self, old: Lines, new: Lines) -> "Authorship":
        """Return the record with an agent's edit added. A line that only moved keeps its author."""
        blocks = _blocks(old, new)
        removed = [old[number] for block in blocks for number in block.old]
        added = [new[number] for block in blocks for number in block.new]
        written = self.written.plus(Counter(added) - Counter(removed))
        signed = [*(b"-" + line for line in removed), *(b"+" + line for line in added)]
        return replace(self, written=written, touched=self.touched.plus(signed))

    def wrote_all_of(self, file: File) -> bool:
        return file.digest.encode() in self.written


def lines_of(data: bytes) -> Lines | None:
    """Return the lines without their endings, or None if the content is binary or too large."""
    if len(data) > LARGEST_COMPARED or is_binary(data):
        return None
    return Side(data, "utf-8").data.removeprefix(b"\xef\xbb\xbf").splitlines()


def discards_work(committed: Lines, old: Lines, new: Lines, agents: Authorship) -> bool:
    """Return True if going from `old` to `new` discards work of the person's since `committed`.

    Work is discarded if a line that the person wrote is gone, or lines that they deleted are back.
    """
    changed = _blocks(old, new)
    removed = {number for block in changed for number in block.old}
    arrived = Counter(new[number] for block in changed for number in block.new)
    lost = Counter(old[number] for number in removed) - arrived
    if {line for line in lost if line.strip() and line not in agents.written}.difference(committed):
        return True

    def by_person(lines: Lines, numbers: range, sign: bytes) -> set[bytes]:
        found = {lines[number] for number in numbers}
        return {line for line in found if line.strip() and sign + line not in agents.touched}

    edits = [
        (block, by_person(old, block.new, b"+"), by_person(committed, block.old, b"-"))
        for block in _blocks(committed, old)
    ]
    if not any(added or deleted for _, added, deleted in edits):
        return False
    if new == committed:
        return True
    missing = set().union(*(deleted for _, _, deleted in edits)).difference(old)
    for block, added, deleted in edits:
        # A line such as `}` may be anyone's, so it counts only if the person's whole edit is gone.
        if added & lost.keys() and removed.issuperset(block.new):
            return True
        if deleted & missing and deleted & missing <= arrived.keys():
            return True
    return False


def _blocks(old: Lines, new: Lines) -> list[Block]:
    """Return the changed blocks. Skipping the common start and end makes a small edit quick."""
    start = _shared_start(old, new)
    end = _shared_start(old[start:][::-1], new[start:][::-1])
    middles = (lines[start : len(lines) - end] for lines in (old, new))
    old_text, new_text = (b"\n".join([*lines, b""]) for lines in middles)
    return [
        Block(*(range(side.start + start, side.stop + start) for side in block))
        for block in Diff(old_text, new_text, encoding=None).blocks
    ]


def _shared_start(one: Lines, other: Lines) -> int:
    """Return how many equal leading lines can be skipped, leaving some to align the diff."""
    shared, most = 0, min(len(one), len(other)) - _CHUNK_LINES
    while (
        shared <= most
        and one[shared : shared + _CHUNK_LINES] == other[shared : shared + _CHUNK_LINES]
    ):
        shared += _CHUNK_LINES
    return max(0, shared - _CHUNK_LINES)
