"""A call of an agent's own tool, and what that agent will make of it.

Agents try harder when the old text is not found exactly, Gemini CLI even by asking a model. That
cannot be previewed, so such a call is refused and the agent quotes the file again.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from proxy.agents.client_config import Json
from proxy.agents.tools.text_edits import argument
from proxy.change import intents
from proxy.change.nodes import File
from proxy.system import case_folding
from proxy.util.errors import Refusal

if TYPE_CHECKING:
    from proxy.agents.tools.patch_style import PatchStyle


class FileTools:
    """One agent's ways with files. tests/real_clients compares each with the real thing."""

    path_field, content_field = "file_path", "content"
    edit_fields = ("old_string", "new_string", "replace_all")
    patch_field = ""  # of its `apply_patch`
    patch_style: "PatchStyle"

    def given_path(self, call: "ToolCall") -> str:
        return argument(call.arguments, self.path_field)

    def check_path(self, call: "ToolCall", path: str) -> None:
        """Refuse what it would take for another path, or would not write."""

    def replacements(self, call: "ToolCall") -> list[intents.Replacement]:
        """None, unless the call is an edit."""
        return [self.replacement(call.arguments)] if self.edit_fields[0] in call.arguments else []

    def replacement(self, edit: Json) -> intents.Replacement:
        old, new, everywhere = self.edit_fields
        texts = argument(edit, old), argument(edit, new)
        return intents.Replacement(*texts, edit.get(everywhere) in (True, "true"))

    def result(self, call: "ToolCall", old: bytes | None) -> bytes:
        """What the file will hold."""
        raise NotImplementedError

    def pinned(self, call: "ToolCall", old: bytes | None) -> "ToolCall":
        """The call that the agent is to make, where that can be surer than the one that it has."""
        return call

    def doubts(self, call: "ToolCall", old: bytes | None) -> Iterator[str]:
        """Why it may write something other than `result`."""
        yield from ()

    def sample(self, path: str, text: str) -> Json:
        """The arguments with which its first tool creates a file."""
        return {self.path_field: path, self.content_field: text}

    def abandonment(self, call: "ToolCall") -> Callable[[], bool]:
        """Tells if the person has stopped the call, where the agent leaves its hook running."""
        return lambda: False


@dataclass(frozen=True)
class ToolCall:
    """An agent's call of one of its own tools."""

    tool: str
    arguments: Json
    cwd: str
    agent_name: str
    file_tools: FileTools
    message: Json = field(default_factory=dict, compare=False)  # all that the agent said

    @property
    def conversation(self) -> str:
        return str(self.message.get("session_id") or "")

    @property
    def is_patch(self) -> bool:
        return self.tool == "apply_patch"

    @property
    def asked(self) -> str:
        """The path with its links, whose names the rules also look at."""
        return self.absolute(self.file_tools.given_path(self))

    @property
    def path(self) -> str:
        return case_folding.real(self.asked)

    def absolute(self, given: str) -> str:
        """Spellings that the agents read in their own ways are refused."""
        if not given or "\0" in given:
            raise Refusal("The path is empty, or holds a NUL character.")
        joined = os.path.join(self.cwd, given)
        dots_first = os.path.normpath(joined)  # `link/..` is then no move at all
        is_odd = given.startswith(("~", "@", "file:")) or given != given.strip()
        if is_odd or os.path.realpath(joined) != os.path.realpath(dots_first):
            raise Refusal(f"{given} could mean more than one file. Give its plain, absolute path.")
        self.file_tools.check_path(self, dots_first)
        return dots_first

    def intent(self, old: bytes | None) -> intents.Intent:
        """An edit where ours gives the same bytes, since that stays valid beside other edits."""
        from proxy.plan.planner import changed_content  # slow, and `install` has no use for it

        new = self.result(old)
        edit = intents.Edit(self.asked, tuple(self.file_tools.replacements(self)))
        with suppress(Refusal):
            if old and edit.replacements and changed_content(edit, old) == new:
                return edit
        return intents.Write(self.asked, File.of(new))

    def result(self, old: bytes | None) -> bytes:
        return self.file_tools.result(self, old)

    def pinned(self, old: bytes | None) -> "ToolCall":
        return self.file_tools.pinned(self, old)
