"""A patch's hunks for a person at a terminal."""

import re

from console.diff.substitute_views import stand_in
from proxy.change.patches.write import unified
from proxy.change.text.diff import Diff

_HEAD = re.compile(rb"(?m)^@@.*")


class TerminalHunks:
    """Numbers them through all the files, as `approve --hunks` counts."""

    def __init__(self, readable: bool) -> None:
        """If `readable`, a notebook comes as its cells. Those hunks are not the file's own, so they
        have no numbers."""
        self._readable, self._count = readable, 0

    def __call__(self, name: str, diff: Diff) -> bytes:
        found = stand_in(name, diff) if self._readable else None
        remarks = "".join(f"# {text}\n" for text, _ in (found.remarks if found else ()))
        if found and found.diff:
            self._count += len(diff.hunks())
            remarks += "# Add --exact for the file's own bytes, line numbers and hunks.\n"
            return remarks.encode() + unified(found.diff)
        return remarks.encode() + _HEAD.sub(self._numbered, unified(diff))

    def _numbered(self, head: re.Match[bytes]) -> bytes:
        self._count += 1
        return b"%s hunk %d" % (head[0], self._count)
