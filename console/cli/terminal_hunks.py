"""Format a patch's hunks for a terminal, with hunk numbers and readable notebooks."""

import re

from console.diff.substitute_views import substitute_view
from proxy.change.patches.write import unified
from proxy.change.text.diff import Diff

_HUNK_HEADER = re.compile(rb"(?m)^@@.*")


class TerminalHunks:
    """A hunk formatter that numbers hunks across all files, as `approve --hunks` counts them."""

    def __init__(self, readable: bool) -> None:
        """Show a notebook as its cells if `readable` is set.

        The hunks of the cells are not the file's own hunks, so they get no numbers.
        """
        self._readable, self._count = readable, 0

    def __call__(self, name: str, diff: Diff) -> bytes:
        substitute = substitute_view(name, diff) if self._readable else None
        remarks = "".join(f"# {text}\n" for text, _ in (substitute.remarks if substitute else ()))
        if substitute and substitute.diff:
            self._count += len(diff.hunks())
            remarks += "# Add --exact for the file's own bytes, line numbers and hunks.\n"
            return remarks.encode() + unified(substitute.diff)
        return remarks.encode() + _HUNK_HEADER.sub(self._add_number, unified(diff))

    def _add_number(self, header: re.Match[bytes]) -> bytes:
        self._count += 1
        return b"%s hunk %d" % (header[0], self._count)
