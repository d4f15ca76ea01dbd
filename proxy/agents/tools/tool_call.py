"""Represent a call to an agent's built-in file tool, and predict what the call will write.

When the old text is not found exactly, agents fall back on looser matching, and Gemini CLI even
asks a model. That cannot be previewed, so such a call is refused and the agent quotes the file
again.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from proxy.agents.client_config import Json
from proxy.agents.tools.text_edits import argument
from proxy.system import case_folding
from proxy.util.errors import Refusal

if TYPE_CHECKING:
    from proxy.agents.tools.patch_style import PatchStyle
    from proxy.change.intents import Intent
    from proxy.change.text.replacement import Replacement


class FileTools:
    """Predicts one agent's file tools. tests/real_clients compares each with the real agent."""

    path_field, content_field = "file_path", "content"
    edit_fields = ("old_string", "new_string", "replace_all")
    patch_field = ""  # This argument of `apply_patch` holds the patch.
    patch_style: "PatchStyle"

    def given_path(self, call: "ToolCall") -> str:
        return argument(call.arguments, self.path_field)

    def check_path(self, call: "ToolCall", path: str) -> None:
        """Refuse a path that the agent would read as another path, or would not write to."""

    def replacements(self, call: "ToolCall") -> "list[Replacement]":
        """Return the call's replacements, or an empty list if the call is not an edit."""
        return [self.replacement(call.arguments)] if self.edit_fields[0] in call.arguments else []

    def replacement(self, edit: Json) -> "Replacement":
        # This is slow to import, and only a hook that holds a write needs it.
        from proxy.change.text.replacement import Replacement

        old, new, everywhere = self.edit_fields
        texts = argument(edit, old), argument(edit, new)
        return Replacement(*texts, edit.get(everywhere) in (True, "true"))

    def result(self, call: "ToolCall", old: bytes | None) -> bytes:
        """Return the content that the file will have after the call."""
        raise NotImplementedError

    def made_predictable(self, call: "ToolCall", old: bytes | None) -> "ToolCall":
        """Return the call for the agent to make, rewritten if that makes the result certain."""
        return call

    def uncertainties(self, call: "ToolCall", old: bytes | None) -> Iterator[str]:
        """Yield each reason why the agent may write something other than `result`."""
        yield from ()

    def sample(self, path: str, text: str) -> Json:
        """Return the arguments with which the agent's first write tool creates a file."""
        return {self.path_field: path, self.content_field: text}

    def cancellation_check(self, call: "ToolCall") -> Callable[[], bool]:
        """Return a function that checks whether the user has stopped the call.

        This is for an agent that leaves its hook running after a stop.
        """
        return lambda: False


class ToolCall(NamedTuple):
    """An agent's call of one of its own tools."""

    tool: str
    arguments: Json
    cwd: str
    agent_name: str
    file_tools: FileTools
    message: Json = {}  # This is the whole hook message.

    @property
    def conversation(self) -> str:
        return str(self.message.get("session_id") or "")

    @property
    def is_patch(self) -> bool:
        return self.tool == "apply_patch"

    @property
    def asked(self) -> str:
        """Return the absolute path with links unresolved, because rules also match links' names."""
        return self.absolute(self.file_tools.given_path(self))

    @property
    def path(self) -> str:
        return case_folding.real(self.asked)

    def absolute(self, given: str) -> str:
        """Return the absolute path. Refuse a spelling that agents interpret in different ways."""
        if not given or "\0" in given:
            raise Refusal("The path is empty, or holds a NUL character.")
        joined = os.path.join(self.cwd, given)
        normalized = os.path.normpath(joined)  # This removes `link/..` without following the link.
        is_ambiguous = given.startswith(("~", "@", "file:")) or given != given.strip()
        if is_ambiguous or os.path.realpath(joined) != os.path.realpath(normalized):
            raise Refusal(f"{given} could mean more than one file. Give its plain, absolute path.")
        self.file_tools.check_path(self, normalized)
        return normalized

    def intent(self, old: bytes | None) -> "Intent":
        """Return the call as an edit if our edit gives the same bytes, and otherwise as a write.

        An edit is preferred because it stays valid beside other edits to the file.
        """
        # These are slow to import, and only a hook that holds a write needs them.
        from proxy.change import intents
        from proxy.change.nodes import File
        from proxy.plan.planner import changed_content

        new = self.result(old)
        edit = intents.Edit(self.asked, tuple(self.file_tools.replacements(self)))
        with suppress(Refusal):
            if old and edit.replacements and changed_content(edit, old) == new:
                return edit
        return intents.Write(self.asked, File.of(new))

    def result(self, old: bytes | None) -> bytes:
        return self.file_tools.result(self, old)

    def made_predictable(self, old: bytes | None) -> "ToolCall":
        return self.file_tools.made_predictable(self, old)
