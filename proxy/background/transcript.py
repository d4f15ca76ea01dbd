"""Turn what a headless agent prints into readable lines, and find its closing words in them."""

import json
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from proxy.agents.headless import CONVERSATION_ID, AgentEvent, HeadlessMode
from proxy.change.secrets.masking import mask_credentials
from proxy.change.secrets.stream import KeyMask
from proxy.util.units import count

LONGEST_WORDS = 20_000
_LONGEST_LINE, _LONGEST_BRIEF_LINE = 4000, 300
_MOST_BRIEF_LINES, _MOST_PLAIN_CLOSING_LINES = 6, 20
_TERMINAL_CODE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\))")


class Transcript:
    """The reader of one run's output.

    Paths in a call are shown from the project's `root`. `write` receives readable lines. `begun` is
    called once, with the conversation's id or "", when the agent reports that it has its prompt.
    """

    def __init__(
        self,
        mode: HeadlessMode | None,
        root: str,
        write: Callable[[str], object],
        begun: Callable[[str], object],
    ) -> None:
        self._mode, self._root, self._write, self._begun = mode, root, write, begun
        # Each stream has its own mask, since the lines of one may come between those of another.
        self._mask_output, self._mask_errors, self._mask_words = KeyMask(), KeyMask(), KeyMask()
        self._has_begun = False
        self._words = self._unwritten = self._warning = ""
        self._in_message = False
        self._plain = deque[str](maxlen=_MOST_PLAIN_CLOSING_LINES)
        self.failure = ""
        self.has_called_tool = False

    @property
    def closing_words(self) -> str:
        """The agent's last message, or the last lines of an agent that prints plain text."""
        words = self._words if self._has_begun else "\n".join(self._plain)
        return mask_credentials(KeyMask()(words.strip()))[:LONGEST_WORDS]

    def take_output(self, line: str) -> None:
        """Take a line of standard output."""
        if self._mode and line.startswith("{"):
            with suppress(ValueError, RecursionError):
                for event in self._mode.read(json.loads(line)):
                    self._take_event(event)
                return
        self._plain.append(line := self._mask_output(_as_shown(line)))
        self._write(line)

    def take_error(self, line: str) -> None:
        """Take a line of standard error."""
        self._write(self._mask_errors(_as_shown(line)))

    def end_message(self) -> None:
        """Write the rest of a message that came in fragments."""
        if self._unwritten:
            self._write(self._mask_words(self._unwritten))
        self._unwritten, self._in_message = "", False

    def _take_event(self, event: AgentEvent) -> None:
        kind, text = event
        if kind == "fragment":
            self._take_fragment(text)
            return
        self.end_message()
        if kind == "conversation":
            if not self._has_begun:
                self._has_begun = True
                self._begun(text if CONVERSATION_ID.fullmatch(text) else "")
        elif not (text := text.strip("\n")).strip():
            return
        elif kind == "words":
            self._words, self.failure = text, ""
            self._write(KeyMask()(text))
        elif kind == "call":
            self.has_called_tool = True
            self._write("> " + "\n  ".join(_brief(text.replace(f" {self._root}/", " "))))
        elif kind == "result":
            self._write("\n".join(f"    {line}" for line in _brief(text)))
        else:
            self._take_problem(text, is_final=kind == "failure")

    def _take_problem(self, text: str, *, is_final: bool) -> None:
        # Some agents report their failure twice, the first time as a message or a warning.
        if not (is_final and text in (self._words, self._warning)):
            self._write(f"! {KeyMask()(text[:_LONGEST_LINE])}")
        self._warning = text
        if is_final:
            self.failure = " ".join(line.strip() for line in _brief(text))
            if text == self._words:
                self._words = ""

    def _take_fragment(self, text: str) -> None:
        self._words = ((self._words if self._in_message else "") + text)[: 2 * LONGEST_WORDS]
        self._in_message, self.failure = True, ""
        lines, has_break, self._unwritten = (self._unwritten + text).rpartition("\n")
        if has_break:
            self._write(self._mask_words(lines))
        if len(self._unwritten) > LONGEST_WORDS:
            self._write(self._mask_words(self._unwritten))
            self._unwritten = ""


def _as_shown(line: str, longest: int = _LONGEST_LINE) -> str:
    """Return what a terminal would leave of the line: no colours, and a bar's last state."""
    line = _TERMINAL_CODE.sub("", line.rstrip("\r").rpartition("\r")[2][: 2 * _LONGEST_LINE])
    return line if len(line) <= longest else mask_credentials(line)[:longest] + "…"


def _brief(text: str) -> list[str]:
    lines = mask_credentials(KeyMask()(text[: 2 * LONGEST_WORDS])).split("\n")[:_MOST_BRIEF_LINES]
    shown = [_as_shown(line, _LONGEST_BRIEF_LINE) for line in lines]
    more = text.count("\n") + 1 - len(shown)
    return [*shown, f"… and {count(more, 'more line')}"] if more > 0 else shown
