"""Support Gemini CLI: its config, hooks and logins, and what its file tools will write."""

import glob
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, BinaryIO
from urllib.parse import unquote

from proxy.agents.client_config import (
    ClientSpec,
    InstallLocation,
    Json,
    RequiredSetting,
    SetupProblem,
    double_prompt_warning,
    is_trusted,
    list_at,
    settings_mention,
)
from proxy.agents.headless import CONVERSATION, AgentEvent, HeadlessMode, text_at, tool_call
from proxy.agents.home_files import AgentFolder
from proxy.agents.network import AgentNetwork, PersonalSettings, named_in
from proxy.agents.spec import AgentSpec
from proxy.agents.tools import text_edits
from proxy.agents.tools.text_edits import SavedText, argument
from proxy.agents.tools.tool_call import FileTools, ToolCall
from proxy.change.text.replacement import Replacement
from proxy.util.errors import Refusal
from proxy.util.paths import home

_CHAT_TAIL = 4 << 20  # Only this many bytes are read from the end of a chat record.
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


def _home_path(*names: str) -> str:
    return home(".gemini", *names, override_variable="GEMINI_CLI_HOME")


class _EscapeWatcher:
    """Looks in Gemini CLI's chat records for the person's Esc on one tool call.

    Gemini CLI tells neither a server nor a hook of an Esc, and only stops listening. The records
    are not a public interface, so what is found in them may only make Writegate more careful.
    """

    def __init__(self, tool: str, arguments: dict[str, Any], record: str = "") -> None:
        """Watch the chat record at `record`, or the records of all chats if none is given."""
        chats_root = glob.escape(_home_path("tmp"))
        self._pattern = glob.escape(record) or os.path.join(chats_root, "*", "chats", "*.jsonl")
        self._tool, self._arguments = tool, arguments
        self._offsets = self._sizes()
        # Each new line about a turn repeats its earlier calls.
        self._earlier: dict[str, set[str]] = {}

    def was_pressed(self) -> bool:
        for path, size in self._sizes().items():
            if size > (start := self._offsets.get(path, 0)):
                if path not in self._earlier:
                    self._earlier[path] = self._cancelled_ids(
                        _read_range(path, max(start - _CHAT_TAIL, 0), start)
                    )
                lines = _read_range(path, start, size)
                self._offsets[path] = start + lines.rfind(b"\n") + 1
                if self._cancelled_ids(lines) - self._earlier[path]:
                    return True
        return False

    def _cancelled_ids(self, lines: bytes) -> set[str]:
        """Return the ids of the cancelled calls in these lines that match the watched call."""
        found = set()
        for line in (line for line in lines.split(b"\n") if b'"cancelled"' in line):
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                for call in json.loads(line)["toolCalls"]:
                    is_ours = call["name"].endswith(self._tool) and call["args"] == self._arguments
                    if is_ours and call["status"] == "cancelled":
                        found.add(call["id"])
        return found

    def _sizes(self) -> dict[str, int]:
        sizes = {}
        for path in glob.glob(self._pattern):
            with suppress(OSError):
                sizes[path] = os.path.getsize(path)
        return sizes


def _last_model(record: str) -> str:
    """Return the model that a chat record names last, or an empty string."""
    with suppress(OSError):
        size = os.path.getsize(record)
        models = re.findall(
            rb'[,{]"model":"([^"]*)"', _read_range(record, max(size - _CHAT_TAIL, 0), size)
        )
        return models[-1].decode(errors="replace") if models else ""
    return ""


def _read_range(path: str, start: int, end: int) -> bytes:
    with suppress(OSError), open(path, "rb") as file:
        file.seek(start)
        return file.read(end - start)
    return b""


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
        everywhere = edit.everywhere or (_expected_replacements(call) or 1) > 1
        return [Replacement(text_edits.with_lf(edit.old), text_edits.with_lf(edit.new), everywhere)]

    def result(self, call: ToolCall, old: bytes | None) -> bytes:
        crlf = b"\r\n" in old if old else os.linesep == "\r\n"
        if call.tool == "write_file":
            text = argument(call.arguments, "content")
        else:
            saved, (edit,) = SavedText.of(old), self.replacements(call)
            before = text_edits.with_lf(saved.mark + saved.text)
            text = text_edits.apply_replacement(before, edit, exists=old is not None)
            if edit.old and _expected_replacements(call) not in (
                None,
                count := before.count(edit.old),
            ):
                raise text_edits.miscounted(count)
            if edit.old:  # Gemini CLI keeps a final newline only if the file had one.
                text = text.removesuffix("\n")
                if before.endswith("\n"):
                    text += "\n"
        return text_edits.encoded(text_edits.with_line_ending(text, "\r\n") if crlf else text)

    def uncertainties(self, call: ToolCall, old: bytes | None) -> Iterator[str]:
        is_json = call.asked.lower().endswith((".json", ".ipynb", ".jsonc", ".json5"))
        if call.tool != "write_file" or is_json or not _ESCAPE.search(call.arguments["content"]):
            return
        settings = _home_path("settings.json"), os.path.join(call.cwd, ".gemini", "settings.json")
        model = _last_model(str(call.message.get("transcript_path")))
        if settings_mention(
            settings, "disableLLMCorrection", "false"
        ) or not _KEEPS_ESCAPES.fullmatch(model):
            yield r"Gemini CLI may turn \n and other escapes into what they stand for"

    def cancellation_check(self, call: ToolCall) -> Callable[[], bool]:
        record = str(call.message.get("transcript_path") or os.devnull)
        return _EscapeWatcher(call.tool, call.arguments, record).was_pressed


def _expected_replacements(call: ToolCall) -> int | None:
    """Return the number of replacements, which older versions give instead of `allow_multiple`."""
    count = call.arguments.get("expected_replacements")
    return count if isinstance(count, int) else None


class _GeminiCli(AgentSpec):
    def saved_conversation(self, path: str, read: Callable[[str], BinaryIO], since: float) -> str:
        """The file's name has only the start of the id."""
        with read(path) as file:
            found = re.search(rb'"sessionId":\s*"([\w-]+)"', file.read(4096))
        return found[1].decode() if found else ""

    def server_needs(self, place: InstallLocation, server: str) -> Iterator[RequiredSetting]:
        yield RequiredSetting(
            place.config, ("mcpServers", server, "trust"), True, double_prompt_warning("Gemini CLI")
        )

    def hook_needs(self, place: InstallLocation) -> Iterator[RequiredSetting]:
        """Yield the settings that turn off Gemini CLI's own prompt where the hooks run.

        The prompt must come back in an untrusted folder, where no hook runs. There, Gemini CLI
        ignores project settings and does not accept edits automatically, but it does obey the
        user's `tools.allowed`.
        """
        need = RequiredSetting(
            place.settings,
            ("tools", "allowed"),
            "",
            double_prompt_warning("Gemini CLI"),
            listed=True,
        )
        if place.project:
            yield from (need._replace(value=tool) for tool in self.write_tools)
            return
        policy = os.path.join(os.path.dirname(place.settings), "policies", "writegate.toml")
        mode = ("general", "defaultApprovalMode")
        # A mode that the user chose is left alone.
        if place.get(place.settings, *mode) is None or place.read(policy):
            yield need._replace(keys=mode, value="auto_edit", listed=False)
            lack = "Accepting edits also lets Gemini CLI fetch from the web unasked."
            yield RequiredSetting(policy, (), _ASK_FOR_THE_WEB, lack)

    def obstacles(
        self, place: InstallLocation, folders: Sequence[str], hooked: bool
    ) -> Iterator[SetupProblem]:
        if "write_file" in (place.get(place.config, "tools", "exclude") or ()):
            text = 'With "write_file" in tools.exclude, Gemini CLI hides Writegate\'s as well.'
            yield SetupProblem(text, "Take it out, and install with --hooks.", vital=False)
        user_config = _home_path("settings.json") if place.project else place.config
        if place.get(user_config, "security", "folderTrust", "enabled") is False:
            return
        rules = os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or _home_path(
            "trustedFolders.json"
        )
        forced = {"true": True, "false": False}.get(
            os.environ.get("GEMINI_CLI_TRUST_WORKSPACE", "")
        )
        for folder in folders:
            if not (is_trusted(place.read(rules), folder) if forced is None else forced):
                yield SetupProblem(
                    f"Gemini CLI does not trust {folder}. There it starts no server and runs no "
                    "hook, so it works with no gate.",
                    "Start it there, and trust the folder with /permissions.",
                )

    def hooks_are_off(self, settings: Json) -> bool:
        match settings.get("hooksConfig"):
            case {"enabled": False}:
                return True
            case {"disabled": list(names)}:
                return "writegate" in names
        return False

    def disabled_tools(self, settings: Json) -> list[object]:
        return list_at(settings, "tools", "exclude")

    def mcp_cancellation(self, tool: str, arguments: Json) -> Callable[[], bool]:
        return _EscapeWatcher(tool, arguments).was_pressed

    def handler_fields(self, blocking: bool) -> Json:
        return {"name": "writegate"}

    def verdict(self, allow: bool, reason: str, arguments: Json | None = None) -> Json:
        return {"decision": "allow" if allow else "deny", "reason": reason}


def _client() -> ClientSpec:
    return ClientSpec(
        title="Gemini CLI",
        program="gemini",
        configs=(_home_path("settings.json"),),
        project_config=".gemini/settings.json",
        hold=300,
        limit=600,
        limit_field=("timeout", 1000),
        own_tools="Run `writegate install gemini-cli --hooks`.",
        shell='Keep its prompt for run_shell_command, or add that to "tools.exclude".',
    )


def _folders() -> list[AgentFolder]:
    own = AgentFolder(
        _home_path(),
        logins=("oauth_creds.json", "google_accounts.json", "mcp-oauth-tokens.json"),
        encrypted=("gemini-credentials.json",),
        keys={"settings.json": ("security.auth.selectedType",)},
        history=(
            *("projects.json", "tmp/*/.project_root", "tmp/*/logs.json"),
            *("tmp/*/chats/*.json", "tmp/*/chats/*.jsonl", "tmp/*/checkpoint-*.json"),
            *("tmp/*/chats/*/*.json*", "tmp/*/tool-outputs/*/*"),
        ),
        conversations="tmp/*/chats/*.json*",
        copies=(".gemini*",),
    )
    return [own]


def _base_urls(settings: PersonalSettings) -> Iterator[object]:
    tables = [settings.variables, settings.dotenv(_home_path(".env"))]
    yield from named_in(tables, "GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL")
    for region in named_in(tables, "GOOGLE_CLOUD_LOCATION"):
        yield f"https://{region}-aiplatform.googleapis.com"


_NETWORK = AgentNetwork(
    hosts=(
        "generativelanguage.googleapis.com",
        "cloudcode-pa.googleapis.com",
        "aiplatform.googleapis.com",
        "oauth2.googleapis.com",
        "www.googleapis.com",
        "accounts.google.com",
    ),
    base_urls=_base_urls,
    telemetry=("play.googleapis.com",),
)


def _read_event(event: Json) -> Iterator[AgentEvent]:
    match event.get("type"):
        case "init":
            yield AgentEvent("conversation", text_at(event, "session_id"))
        case "message" if event.get("role") == "assistant":
            yield AgentEvent("fragment", text_at(event, "content"))
        case "tool_use":
            yield tool_call(text_at(event, "tool_name"), event.get("parameters"))
        case "tool_result":
            error = text_at(event, "error", "message")
            yield AgentEvent("result", error or text_at(event, "output"))
        case "error":
            yield AgentEvent("warning", text_at(event, "message"))
        case "result" if event.get("status") == "error":
            yield AgentEvent("failure", text_at(event, "error", "message"))


_UNATTENDED = ("--yolo", "--skip-trust", "--output-format=stream-json")
_HEADLESS = HeadlessMode(
    start=("gemini", *_UNATTENDED, "--session-id", CONVERSATION),
    resume=("gemini", *_UNATTENDED, "--resume", CONVERSATION),
    reopen=("gemini", "--resume", CONVERSATION),
    read=_read_event,
)


AGENT = _GeminiCli(
    name="gemini-cli",
    package="@google/gemini-cli",
    mcp_client_name="gemini-cli-mcp-client",
    own_variables=(
        "GEMINI_*",
        "GOOGLE_GEMINI_*",
        "GOOGLE_GENAI_*",
        "GOOGLE_VERTEX_*",
        "GOOGLE_API_KEY",
        "GOOGLE_APPLICATION_CREDENTIALS",
    ),
    client=_client,
    folders=_folders,
    network=_NETWORK,
    headless=_HEADLESS,
    before_event="BeforeTool",
    after_events=("AfterTool",),
    write_tools=("write_file", "replace"),
    shell_tools=("run_shell_command",),
    file_tools=_Tools(),
    default_timeout=60,
    timeout_units=1000,
    project_variable="GEMINI_PROJECT_DIR",
)
