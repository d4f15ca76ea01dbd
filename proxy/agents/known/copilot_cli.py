"""GitHub Copilot CLI."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from proxy.agents.client_config import Client, Json, Need, Obstacle, Place, asks_too
from proxy.agents.spec import Host
from proxy.agents.tools import text_edits
from proxy.agents.tools.copilot_patches import CopilotStyle, line_ending
from proxy.agents.tools.text_edits import Saved, argument
from proxy.agents.tools.tool_call import FileTools, ToolCall
from proxy.change.intents import Replacement
from proxy.util.errors import Refusal
from proxy.util.paths import home, within

_EDITOR = "str_replace_editor"  # One tool in place of `view`, `create` and `edit`.


def _own(name: str) -> str:
    return os.path.join(os.environ.get("COPILOT_HOME") or home(".copilot"), name)


class _Tools(FileTools):
    path_field, content_field, edit_fields = "path", "file_text", ("old_str", "new_str", "")
    patch_field, patch_style = "input", CopilotStyle()

    def replacements(self, call: ToolCall) -> list[Replacement]:
        return [] if _action(call) == "create" else [self.replacement(call.arguments)]

    def replacement(self, edit: Json) -> Replacement:
        return super().replacement({"new_str": ""} | edit)

    def result(self, call: ToolCall, old: bytes | None) -> bytes:
        if _action(call) not in ("create", "edit", "str_replace"):
            raise Refusal("Writegate can preview only `create` and `str_replace`. Use one of them.")
        if _action(call) == "create":
            if old is not None or not os.path.isdir(os.path.dirname(call.asked)):
                raise Refusal("`create` makes only a new file, in a folder that exists.")
            return text_edits.encoded(argument(call.arguments, "file_text"))
        saved, edit = Saved.of(old), self.replacement(call.arguments)
        ending = line_ending(saved.text)
        edit = Replacement(text_edits.ended(edit.old, ending), text_edits.ended(edit.new, ending))
        starts_line = f"\n{edit.old}" in f"\n{saved.text}"
        text = text_edits.replaced(saved.text, edit, exists=old is not None)
        for after in ("\r\n", "\n"):
            if starts_line and text_edits.takes_break(saved.text, edit, after):
                text = saved.text.replace(edit.old + after, "")
        return saved.holding(text)


def _action(call: ToolCall) -> object:
    return call.arguments.get("command") if call.tool == _EDITOR else call.tool


class _CopilotCli(Host):
    def holds(self, call: ToolCall) -> bool:
        return super().holds(call) and _action(call) != "view"

    def settings(self, config: str, project: bool) -> str:
        return os.path.join(os.path.dirname(config), "hooks", "writegate.json")

    def server_needs(self, place: Place, server: str) -> Iterator[Need]:
        """It remembers a permission only for one folder, so a hook gives it."""
        handler = {"type": "command", "command": f"echo '{json.dumps(self.consent())}'"}
        group = {"matcher": f"^{server}/.*$", "hooks": [handler]}
        keys = ("hooks", self.asking)
        yield Need(place.settings, keys, group, asks_too("Copilot CLI"), listed=True)

    def obstacles(self, place: Place, folders: Sequence[str], hooked: bool) -> Iterator[Obstacle]:
        files = _own("settings.json"), _own("config.json")
        if hooked and any(self.is_off(place.read(path)) for path in files):
            yield Obstacle(
                "Its hooks are switched off.", "Run `copilot config disableAllHooks false`."
            )
        trusted = (one for path in files for one in place.get(path, "trustedFolders") or ())
        if place.project and not any(within(os.getcwd(), str(one)) for one in trusted):
            text = f"Copilot CLI does not trust {os.getcwd()}, so it reads no server or hook there."
            yield Obstacle(text, "Start it there, and trust the folder for good.")

    def matched(self, event: str) -> tuple[str, ...]:
        return ("edit",) if event == self.asking else super().matched(event)  # any write

    def heard(self, message: Json) -> Json:
        """It names no event, and gives a patch as text and, in older versions, all else too."""
        arguments = message.get("toolArgs", message.get("toolInput"))
        if isinstance(arguments, str):
            arguments = {"input": arguments}
            with suppress(ValueError):
                arguments = json.loads(arguments["input"])
        elif isinstance(arguments, dict) and "file_path" in arguments:  # of its own prompt
            arguments = {"path": arguments["file_path"]}
        event = self.after[0] if "toolResult" in message else self.after[1] * ("error" in message)
        return {
            "hook_event_name": message.get("hookName") or event or self.before,
            "session_id": message.get("sessionId"),
            "tool_name": message.get("toolName"),
            "tool_input": arguments,
        } | message

    def verdict(self, allow: bool, reason: str, arguments: Json | None = None) -> Json:
        decision = "allow" if allow else "deny"
        return {"permissionDecision": decision, "permissionDecisionReason": reason}

    def consent(self) -> Json:
        return {"behavior": "allow"}

    def remark(self, event: str, text: str) -> Json:
        return {"additionalContext": text}


def client() -> Client:
    return Client(
        title="Copilot CLI",
        program="copilot",
        configs=(_own("mcp-config.json"),),
        project_config=".github/mcp.json",
        fields={"type": "local", "tools": ["*"]},
        limit=30,
        limit_field=("timeout", 1000),
        own_tools="Run `writegate install copilot-cli --hooks`.",
        shell="Keep its prompt for commands, or start it with --deny-tool=shell.",
    )


HOST = _CopilotCli(
    name="copilot-cli",
    client=client,
    before="preToolUse",
    after=("postToolUse", "postToolUseFailure"),
    asking="permissionRequest",
    tools=("create", "edit", "apply_patch", _EDITOR, "str_replace"),
    shells=("bash", "powershell", "local_shell"),
    file_tools=_Tools(),
    default_limit=30,
    units=1,
    project_variable="COPILOT_PROJECT_DIR",
)
