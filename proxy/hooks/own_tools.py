"""What a host's own tool will write, worked out as that host does it.

Both hosts try harder when the old text is not found exactly, Gemini CLI even by asking a model.
That cannot be previewed, so such a call is refused and the agent quotes the file again.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

from proxy import units
from proxy.change import intents
from proxy.change.nodes import File
from proxy.change.text import decode
from proxy.errors import Refusal
from proxy.gate.planner import changed_content
from proxy.hooks import notebooks
from proxy.hooks.hosts import Json

_QUOTE_MORE = "Quote more of the text around it."


@dataclass(frozen=True)
class ToolCall:
    tool: str
    arguments: Json
    cwd: str

    @property
    def path(self) -> str:
        """The real path. Spellings that the hosts read in their own ways are refused."""
        given = _field(self.arguments, "notebook_path" if self._is_notebook else "file_path")
        if not given or "\0" in given:
            raise Refusal("The path is empty, or holds a NUL character.")
        joined = os.path.join(self.cwd, given)
        path = os.path.realpath(joined)
        dots_first = os.path.realpath(os.path.normpath(joined))  # `link/..` is then no move at all
        if given.startswith(("~", "@", "file:")) or path != dots_first:
            raise Refusal(f"{given} could mean more than one file. Give its plain, absolute path.")
        if self._is_gemini and unquote(joined) != joined:
            raise Refusal(f"Gemini CLI would write to {unquote(joined)} in place of {joined}.")
        return path

    def intent(self, old: bytes | None) -> intents.Intent:
        """An edit where ours gives the same bytes, since that stays valid beside other edits."""
        new = self.result(old)
        edit = intents.Edit(self.path, tuple(self._replacements()))
        with suppress(Refusal):
            if old and edit.replacements and changed_content(edit, old) == new:
                return edit
        return intents.Write(self.path, File.of(new))

    def result(self, old: bytes | None) -> bytes:
        """What the file will hold."""
        if self.tool == "Write":
            return _encoded(_field(self.arguments, "content"))
        if self.tool == "write_file":
            content = _field(self.arguments, "content")
            crlf = b"\r\n" in old if old else os.linesep == "\r\n"
            return _encoded(_crlf(content) if crlf else content)
        before = _text_of(old or b"")
        text = notebooks.edited(before, self.arguments) if self._is_notebook else _flat(before)
        for replacement in self._replacements():
            text = self._replaced(text, replacement, exists=old is not None)
        if self._is_gemini:
            crlf = os.linesep == "\r\n" if old is None else "\r\n" in before
        else:
            crlf = 2 * before.count("\r\n") > before.count("\n")
        return _encoded(_crlf(text) if crlf else text)

    def pinned(self, old: bytes | None) -> "ToolCall":
        """Claude Code does not say whether deleting the end of a line also takes its line break.
        With the break on both sides of the edit, it stays either way."""
        if self.tool != "Edit":
            return self
        text, (edit,) = _flat(_text_of(old or b"")), self._replacements()
        if not _may_take_break(text, edit) or text.count(edit.old) != text.count(f"{edit.old}\n"):
            return self
        pinned = {"old_string": f"{edit.old}\n", "new_string": "\n"}
        return replace(self, arguments=self.arguments | pinned)

    @property
    def _is_gemini(self) -> bool:
        return self.tool in ("write_file", "replace")

    @property
    def _is_notebook(self) -> bool:
        return self.tool == "NotebookEdit"

    def _replacements(self) -> list[intents.Replacement]:
        if self.tool not in ("Edit", "MultiEdit", "replace"):
            return []
        edits = self.arguments.get("edits") if self.tool == "MultiEdit" else [self.arguments]
        if not isinstance(edits, list):
            raise Refusal("The call has no list of edits.")
        many = "allow_multiple" if self._is_gemini else "replace_all"
        flat = _flat if self._is_gemini else str
        return [
            intents.Replacement(
                flat(_field(edit, "old_string")),
                flat(_field(edit, "new_string")),
                edit.get(many) in (True, "true") or (self._expected or 1) > 1,
            )
            for edit in edits
        ]

    @property
    def _expected(self) -> int | None:
        """Older versions of Gemini CLI give a count in place of `allow_multiple`."""
        count = self.arguments.get("expected_replacements")
        return count if isinstance(count, int) else None

    def _replaced(self, text: str, edit: intents.Replacement, exists: bool) -> str:
        if not edit.old:
            if text or (exists and self._is_gemini):
                raise Refusal(f"old_string is empty, but {self.path} already exists.")
            return edit.new
        if not exists and not text:
            raise Refusal(f"No such file: {self.path}. Give its absolute path.")
        if not (count := text.count(edit.old)):
            raise Refusal("old_string is not in the file. Read it again, and quote it exactly.")
        if (count > 1 and not edit.everywhere) or self._expected not in (None, count):
            times = units.count(count, "time")
            raise Refusal(f"old_string stands in the file {times}. {_QUOTE_MORE}")
        if not self._is_gemini and _may_take_break(text, edit):
            raise Refusal(f"Deleting old_string may also join two lines. {_QUOTE_MORE}")
        new = text.replace(edit.old, edit.new)
        if self._is_gemini:  # it keeps the file's last line ended, or not, as it was
            return new.removesuffix("\n") + "\n" * text.endswith("\n")
        return new


def _may_take_break(text: str, edit: intents.Replacement) -> bool:
    return bool(edit.old) and not edit.new and edit.old[-1] != "\n" and f"{edit.old}\n" in text


def _field(arguments: Any, name: str) -> str:
    if isinstance(arguments, dict) and isinstance(value := arguments.get(name), str):
        return value
    raise Refusal(f"The call has no {name}, or it is not text.")


def _text_of(data: bytes) -> str:
    """With its byte order mark, which the hosts take for one more character."""
    decoded = decode(data)
    if decoded.encoding != "utf-8" or re.search("[\udc80-\udcff]", decoded.text):
        raise Refusal(
            "The file is not UTF-8, so this tool could damage the rest of it. "
            "Use Writegate's edit_file, which takes an `encoding`."
        )
    return "\ufeff" * bool(decoded.mark) + decoded.text


def _encoded(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise Refusal("The text holds half of a surrogate pair, which UTF-8 cannot.") from None


def _flat(text: str) -> str:
    return text.replace("\r\n", "\n")


def _crlf(text: str) -> str:
    return _flat(text).replace("\n", "\r\n")
