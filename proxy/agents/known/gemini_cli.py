"""Gemini CLI."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from urllib.parse import unquote

from proxy.agents import gemini_chats
from proxy.agents.client_config import (
    Client,
    Json,
    Need,
    Obstacle,
    Place,
    asks_too,
    is_trusted,
    says,
)
from proxy.agents.spec import Host
from proxy.agents.tools import text_edits
from proxy.agents.tools.text_edits import Saved, argument
from proxy.agents.tools.tool_call import FileTools, ToolCall
from proxy.change.intents import Replacement
from proxy.util.errors import Refusal
from proxy.util.paths import home

_ESCAPE = re.compile(r"""\\[ntr'"`\\\n]""")
_KEEPS_ESCAPES = re.compile(r"gemini-[23][.-].*|(?!gemini-).+")
_ASK_FOR_THE_WEB = """\
# Written by `writegate install gemini-cli --hooks`. Accepting edits would lift this prompt too.
[[rule]]
toolName = "web_fetch"
decision = "ask_user"
priority = 0
modes = ["autoEdit"]
interactive = true
"""


def _own(name: str) -> str:
    return home(".gemini", name, unless="GEMINI_CLI_HOME")


class _Tools(FileTools):
    edit_fields = ("old_string", "new_string", "allow_multiple")

    def check_path(self, call: ToolCall, path: str) -> None:
        if unquote(path) != path:
            raise Refusal(f"Gemini CLI would write to {unquote(path)} in place of {path}.")
        if path.endswith(".md") and not os.path.isabs(given := self.given_path(call)):
            plan = os.path.join(os.environ.get("GEMINI_PLANS_DIR", "the plans' folder"), given)
            raise Refusal(f"Give the absolute path: {path} or, in plan mode, {plan}.")

    def replacements(self, call: ToolCall) -> list[Replacement]:
        if call.tool != "replace":
            return []
        edit = self.replacement(call.arguments)
        everywhere = edit.everywhere or (_expected(call) or 1) > 1
        return [Replacement(text_edits.flat(edit.old), text_edits.flat(edit.new), everywhere)]

    def result(self, call: ToolCall, old: bytes | None) -> bytes:
        crlf = b"\r\n" in old if old else os.linesep == "\r\n"
        if call.tool == "write_file":
            text = argument(call.arguments, "content")
        else:
            saved, (edit,) = Saved.of(old), self.replacements(call)
            before = text_edits.flat(saved.mark + saved.text)
            text = text_edits.replaced(before, edit, exists=old is not None)
            if edit.old and _expected(call) not in (None, count := before.count(edit.old)):
                raise text_edits.miscounted(count)
            if edit.old:  # it keeps the file's last line ended, or not, as it was
                text = text.removesuffix("\n") + "\n" * before.endswith("\n")
        return text_edits.encoded(text_edits.ended(text, "\r\n") if crlf else text)

    def doubts(self, call: ToolCall, old: bytes | None) -> Iterator[str]:
        is_json = call.asked.lower().endswith((".json", ".ipynb", ".jsonc", ".json5"))
        if call.tool != "write_file" or is_json or not _ESCAPE.search(call.arguments["content"]):
            return
        settings = _own("settings.json"), os.path.join(call.cwd, ".gemini", "settings.json")
        model = gemini_chats.last_model(str(call.message.get("transcript_path")))
        if says(settings, "disableLLMCorrection", "false") or not _KEEPS_ESCAPES.fullmatch(model):
            yield r"Gemini CLI may turn \n and other escapes into what they stand for"

    def abandonment(self, call: ToolCall) -> Callable[[], bool]:
        record = str(call.message.get("transcript_path") or os.devnull)
        return gemini_chats.Escape(call.tool, call.arguments, record).was_pressed


def _expected(call: ToolCall) -> int | None:
    """Older versions give a count in place of `allow_multiple`."""
    count = call.arguments.get("expected_replacements")
    return count if isinstance(count, int) else None


class _GeminiCli(Host):
    def server_needs(self, place: Place, server: str) -> Iterator[Need]:
        yield Need(place.config, ("mcpServers", server, "trust"), True, asks_too("Gemini CLI"))

    def hook_needs(self, place: Place) -> Iterator[Need]:
        """Its prompt has to come back in a folder that is not trusted, where no hook runs. There
        it reads no project's settings and accepts no edits, but does heed your `tools.allowed`."""
        need = Need(place.settings, ("tools", "allowed"), "", asks_too("Gemini CLI"), listed=True)
        if place.project:
            yield from (replace(need, value=tool) for tool in self.tools)
            return
        policy = os.path.join(os.path.dirname(place.settings), "policies", "writegate.toml")
        mode = ("general", "defaultApprovalMode")
        if place.get(place.settings, *mode) is None or place.read(policy):  # or the person chose
            yield replace(need, keys=mode, value="auto_edit", listed=False)
            lack = "Accepting edits also lets Gemini CLI fetch from the web unasked."
            yield Need(policy, (), _ASK_FOR_THE_WEB, lack)

    def obstacles(self, place: Place, folders: Sequence[str], hooked: bool) -> Iterator[Obstacle]:
        if "write_file" in (place.get(place.config, "tools", "exclude") or ()):
            text = 'With "write_file" in tools.exclude, Gemini CLI hides Writegate\'s as well.'
            yield Obstacle(text, "Take it out, and install with --hooks.", vital=False)
        mine = _own("settings.json") if place.project else place.config
        if place.get(mine, "security", "folderTrust", "enabled") is False:
            return
        rules = os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or _own("trustedFolders.json")
        forced = {"true": True, "false": False}.get(
            os.environ.get("GEMINI_CLI_TRUST_WORKSPACE", "")
        )
        for folder in folders:
            if not (is_trusted(place.read(rules), folder) if forced is None else forced):
                yield Obstacle(
                    f"Gemini CLI does not trust {folder}. There it starts no server and runs no "
                    "hook, so it works with no gate.",
                    "Start it there, and trust the folder with /permissions.",
                )

    def is_off(self, settings: Json) -> bool:
        match settings.get("hooksConfig"):
            case {"enabled": False}:
                return True
            case {"disabled": list(names)}:
                return "writegate" in names
        return False

    def own_fields(self, blocking: bool) -> Json:
        return {"name": "writegate"}

    def verdict(self, allow: bool, reason: str, arguments: Json | None = None) -> Json:
        return {"decision": "allow" if allow else "deny", "reason": reason}


def client() -> Client:
    return Client(
        title="Gemini CLI",
        program="gemini",
        configs=(_own("settings.json"),),
        project_config=".gemini/settings.json",
        hold=300,
        limit=600,
        limit_field=("timeout", 1000),
        own_tools="Run `writegate install gemini-cli --hooks`.",
        shell='Keep its prompt for run_shell_command, or add that to "tools.exclude".',
    )


HOST = _GeminiCli(
    name="gemini-cli",
    client=client,
    before="BeforeTool",
    after=("AfterTool",),
    tools=("write_file", "replace"),
    shells=("run_shell_command",),
    file_tools=_Tools(),
    default_limit=60,
    units=1000,
    project_variable="GEMINI_PROJECT_DIR",
)
