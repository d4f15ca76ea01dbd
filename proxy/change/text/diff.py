"""Compute line diffs with libgit2, and group the changed lines into hunks."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from proxy.change.nodes import File, Read
from proxy.change.text.encoding import DecodedText, decode_exactly, has_utf16_mark
from proxy.util.errors import Refusal

CONTEXT = 3


class Block(NamedTuple):
    """A range of old lines, and the range of new lines that replaces it. Both count from 0."""

    old: range
    new: range


@dataclass(frozen=True)
class Hunk:
    """A group of blocks that are close together, with their lines of context."""

    old: range
    new: range
    blocks: tuple[Block, ...]


class Side:
    """One version of a file in a diff.

    `data` is the text in UTF-8 if the file can be decoded, and otherwise the file's own bytes.
    """

    def __init__(self, raw: bytes, encoding: str | None) -> None:
        self.data = raw
        self._decoded: DecodedText | None = None
        if encoding and (encoding != "utf-8" or has_utf16_mark(raw)):
            with suppress(Refusal):
                self._decoded = decode_exactly(raw, encoding)
                self.data = self._decoded.text.encode(errors="surrogateescape")

    @property
    def encoding(self) -> str:
        return self._decoded.encoding if self._decoded else "utf-8"

    @cached_property
    def lines(self) -> list[bytes]:
        return io.BytesIO(self.data).readlines()

    @cached_property
    def length(self) -> int:
        """Return the number of lines."""
        line_breaks = self.data.count(b"\n")
        return line_breaks if self.data[-1:] in (b"", b"\n") else line_breaks + 1

    def cut(self, lines: range) -> bytes:
        """Return the bytes of a range of lines."""
        if len(lines) == self.length:  # This avoids splitting a large file into lines.
            return self.data
        return b"".join(self.lines[lines.start : lines.stop])

    def encode(self, data: bytes) -> bytes:
        """Convert bytes in the form of `self.data` back to the file's own encoding."""
        if self._decoded:
            return self._decoded.encode(data.decode(errors="surrogateescape"))
        return data


class Diff:
    """The line differences between two versions of a file."""

    def __init__(self, old: bytes, new: bytes, encoding: str | None = "utf-8") -> None:
        """Compare `old` with `new`. With no `encoding`, even UTF-16 is compared as plain bytes."""
        self.old, self.new = Side(old, encoding), Side(new, encoding)
        self.recoded = bool(old and new) and self.old.encoding != self.new.encoding

    @classmethod
    def between(
        cls, old: File | None, new: File | None, read: Read, encoding: str | None = "utf-8"
    ) -> "Diff":
        return cls(read(old) if old else b"", read(new) if new else b"", encoding)

    @cached_property
    def blocks(self) -> list[Block]:
        if self.recoded or not (self.old.data and self.new.data):
            whole = Block(range(self.old.length), range(self.new.length))
            return [whole] if whole.old or whole.new else []
        # The import is slow, and a proxy that only reads never needs it.
        from proxy.util.libgit2 import pygit2

        flag = pygit2.enums.DiffOption.FORCE_TEXT | pygit2.enums.DiffOption.INDENT_HEURISTIC
        patch = pygit2.Patch.create_from(self.old.data, self.new.data, flag=flag, context_lines=0)
        return [
            Block(
                _line_range(hunk.old_start, hunk.old_lines),
                _line_range(hunk.new_start, hunk.new_lines),
            )
            for hunk in patch.hunks
        ]

    @property
    def added(self) -> int:
        return sum(len(block.new) for block in self.blocks)

    @property
    def removed(self) -> int:
        return sum(len(block.old) for block in self.blocks)

    def hunks(self, context: int = CONTEXT) -> list[Hunk]:
        groups: list[list[Block]] = []
        for block in self.blocks:
            if groups and block.old.start - groups[-1][-1].old.stop <= 2 * context:
                groups[-1].append(block)
            else:
                groups.append([block])
        return [self._hunk(group, context) for group in groups]

    def _hunk(self, blocks: list[Block], context: int) -> Hunk:
        first, last = blocks[0], blocks[-1]
        before = min(context, first.old.start)
        after = min(context, self.old.length - last.old.stop)
        return Hunk(
            range(first.old.start - before, last.old.stop + after),
            range(first.new.start - before, last.new.stop + after),
            tuple(blocks),
        )

    def lines(self, hunk: Hunk) -> Iterator[tuple[bytes, bytes]]:
        """Yield the sign (space, - or +) and the text of each line of a hunk."""
        position = hunk.old.start
        for block in hunk.blocks:
            yield from ((b" ", self.old.lines[n]) for n in range(position, block.old.start))
            yield from ((b"-", self.old.lines[n]) for n in block.old)
            yield from ((b"+", self.new.lines[n]) for n in block.new)
            position = block.old.stop
        yield from ((b" ", self.old.lines[n]) for n in range(position, hunk.old.stop))

    def shown(self) -> list[list[tuple[bytes, bytes]]]:
        """Return the lines of each hunk as a reviewer sees them, without line numbers."""
        return [list(self.lines(hunk)) for hunk in self.hunks()]

    def changed(self) -> list[list[tuple[bytes, bytes]]]:
        """Return the added and removed lines of each hunk, without the context."""
        # The lines are sorted, because an insertion can be aligned differently in another context.
        return [sorted(line for line in self.lines(h) if line[0] != b" ") for h in self.hunks()]


def _line_range(start: int, length: int) -> range:
    # An empty side of a hunk names the line before it.
    return range(start - 1, start - 1 + length) if length else range(start, start)
