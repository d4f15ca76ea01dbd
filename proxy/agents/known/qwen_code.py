"""Support Qwen Code: its config, hooks and logins, and what its file tools will write."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from proxy import system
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
from proxy.agents.headless import CONVERSATION, HeadlessMode, read_message_stream
from proxy.agents.home_files import AgentFolder, chosen_folder
from proxy.agents.network import AgentNetwork, PersonalSettings, named_in, values_at
from proxy.agents.spec import AgentSpec
from proxy.agents.tools import text_edits
from proxy.agents.tools.notebooks import Notebook
from proxy.agents.tools.text_edits import SavedText, argument
from proxy.agents.tools.tool_call import FileTools, ToolCall
from proxy.change.text.encoding import split_lines
from proxy.util.errors import Refusal

_UTF16 = ("utf-16le", "utf-16be")
_MILLISECONDS_FROM = 1000  # Qwen Code reads a hook timeout of this or more as milliseconds.
# Each of these saves its result in a folder that the call names.
_MEDIA_TOOLS = (
    "omni_caption_audio",
    "omni_caption_image",
    "omni_clip_audio",
    "omni_clip_image",
    "omni_clip_video",
    "omni_convert_image",
    "omni_downsample_audio",
    "omni_downsample_image",
    "omni_downscale_video",
    "omni_extract_audio",
    "omni_extract_keyframes",
    "omni_ocr_image",
    "omni_transcribe_audio",
    "omni_understand_video_segments",
)


def _home() -> str:
    return chosen_folder("QWEN_HOME", ".qwen")


def _home_file(name: str) -> str:
    return os.path.join(_home(), name)


class _Tools(FileTools):
    def given_path(self, call: ToolCall) -> str:
        is_notebook = call.tool == "notebook_edit"
        return argument(call.arguments, "notebook_path" if is_notebook else "file_path")

    def check_path(self, call: ToolCall, path: str) -> None:
        if "\\" in path and not system.WINDOWS:
            raise Refusal(f"Qwen Code may drop a backslash from {path}. Give it with no escapes.")

    def result(self, call: ToolCall, old: bytes | None) -> bytes:
        saved = SavedText.of(old, *_UTF16)
        text = text_edits.with_lf(saved.text)
        if call.tool == "write_file":
            text = argument(call.arguments, "content")
        elif call.tool == "notebook_edit":
            text = _edited_notebook(text, call.arguments)
        else:
            edit = self.replacement(call.arguments)
            edit = replace(edit, old=text_edits.with_lf(edit.old))
            if text_edits.deletes_up_to_line_break(text, edit):
                edit = replace(edit, old=edit.old + "\n")
            text = text_edits.apply_replacement(text, edit, exists=old is not None)
        is_batch_file = system.WINDOWS and call.asked.lower().endswith((".bat", ".cmd"))
        text = (
            text_edits.with_line_ending(text, "\r\n")
            if "\r\n" in saved.text or is_batch_file
            else text
        )
        if saved.encoding in _UTF16:  # In UTF-16, Qwen Code can write the byte order mark twice.
            return text_edits.encoded(saved.mark + text, saved.encoding)
        return saved.encode_like(text)

    def uncertainties(self, call: ToolCall, old: bytes | None) -> Iterator[str]:
        settings = _home_file("settings.json"), os.path.join(call.cwd, ".qwen", "settings.json")
        is_script = system.WINDOWS and call.asked.lower().endswith(".ps1")
        if old is None and (
            is_script or settings_mention(settings, "defaultFileEncoding", '"utf-8-bom"')
        ):
            yield "Qwen Code may begin the file with a byte order mark"


def _edited_notebook(text: str, arguments: Json) -> str:
    notebook = Notebook(text, arguments)

    def source_like(*cells: Json) -> str | list[str]:
        is_whole = cells and isinstance(cells[0].get("source"), str)
        return notebook.source if is_whole else split_lines(notebook.source)

    def new() -> Json:
        source = source_like(*notebook.cells[max(notebook.place, 0) :])
        cell: Json = {"cell_type": notebook.kind or "code", "metadata": {}, "source": source}
        taken = [cell.get("id") for cell in notebook.cells]
        name = next(name for n in count(1) if (name := f"qwen-cell-{n}") not in taken)
        return cell | ({"id": name} if notebook.has_ids else {})

    def changed(cell: Json) -> Json:
        return cell | {"source": source_like(cell), "metadata": cell.get("metadata") or {}}

    notebook.edit(new, changed)
    indent = re.search(r'\n([ \t]+)"', text)
    final_newline = "\n" if text.endswith("\n") else ""
    return notebook.text(indent[1][:10] if indent else "") + final_newline


class _QwenCode(AgentSpec):
    def server_needs(self, place: InstallLocation, server: str) -> Iterator[RequiredSetting]:
        yield RequiredSetting(
            place.config, ("mcpServers", server, "trust"), True, double_prompt_warning("Qwen Code")
        )

    def obstacles(
        self, place: InstallLocation, folders: Sequence[str], hooked: bool
    ) -> Iterator[SetupProblem]:
        user_config = _home_file("settings.json") if place.project else place.config
        if not place.get(user_config, "security", "folderTrust", "enabled"):
            return
        for folder in folders:
            if not is_trusted(place.read(_home_file("trustedFolders.json")), folder):
                yield SetupProblem(
                    f"Qwen Code does not trust {folder}. There it starts no server, and runs no "
                    "project's hooks.",
                    "Start it there, and trust the folder.",
                )

    def empty_settings(self) -> Json:
        return {"$version": 4}

    def disabled_tools(self, settings: Json) -> list[object]:
        return super().disabled_tools(settings) + list_at(settings, "tools", "exclude")

    def handler_fields(self, blocking: bool) -> Json:
        return {"name": "writegate"} | ({"shell": "powershell"} if system.WINDOWS else {})

    def timeout_value(self, seconds: int) -> int:
        return seconds if seconds < _MILLISECONDS_FROM else seconds * 1000

    def timeout_seconds(self, handler: Json) -> float:
        given = super().timeout_seconds(handler)
        return given if given < _MILLISECONDS_FROM else given / 1000


def _client() -> ClientSpec:
    return ClientSpec(
        title="Qwen Code",
        program="qwen",
        configs=(_home_file("settings.json"),),
        project_config=".qwen/settings.json",
        hold=300,
        limit=600,
        limit_field=("timeout", 1000),
        own_tools="Run `writegate install qwen-code --hooks`.",
        shell='Keep its prompt for commands, or add "Bash" to permissions.deny in its settings.',
    )


def _folders() -> list[AgentFolder]:
    own = AgentFolder(
        _home(),
        logins=("oauth_creds.json", "mcp-oauth-tokens.json"),
        encrypted=("mcp-oauth-tokens-v2.json",),
        keys={"settings.json": ("security.auth.selectedType",)},
        history=(
            *("projects/*/chats/*.jsonl", "projects/*/subagents/*/*.json*", "todos/*.json"),
            *("tmp/*/logs.json", "tmp/*/*.output", "tmp/*/tool-results/*", "file-history/*/*"),
        ),
        conversations="projects/*/chats/*.jsonl",
        routine=("output-language.md",),
        copies=(".qwen*",),
    )
    return [own]


def _base_urls(settings: PersonalSettings) -> Iterator[object]:
    own = settings.json(_home_file("settings.json"))
    tables = [settings.variables, settings.dotenv(_home_file(".env")), *values_at(own, "env")]
    yield from named_in(tables, "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL")
    yield from values_at(own, "security", "auth", "baseUrl")
    yield from values_at(own, "modelProviders", "*", "*", "baseUrl")


# Anyone can have a name under aliyuncs.com, so only the model service's own names are listed.
_NETWORK = AgentNetwork(
    hosts=(
        "dashscope.aliyuncs.com",
        "*.dashscope.aliyuncs.com",
        "dashscope-intl.aliyuncs.com",
        "dashscope-us.aliyuncs.com",
        "token-plan.cn-beijing.maas.aliyuncs.com",
        "token-plan.ap-southeast-1.maas.aliyuncs.com",
        "chat.qwen.ai",
    ),
    base_urls=_base_urls,
    telemetry=("*.rum.aliyuncs.com",),
    variables={"QWEN_CODE_SKIP_UPDATE_CHECK_ONCE": "true"},
)


_UNATTENDED = ("--yolo", "--output-format=stream-json")
_HEADLESS = HeadlessMode(
    start=("qwen", *_UNATTENDED, "--session-id", CONVERSATION),
    resume=("qwen", *_UNATTENDED, "--resume", CONVERSATION),
    reopen=("qwen", "--resume", CONVERSATION),
    read=read_message_stream,
    variables={"QWEN_CODE_SUPPRESS_YOLO_WARNING": "1"},  # It would say that it has no sandbox.
)


AGENT = _QwenCode(
    name="qwen-code",
    package="@qwen-code/qwen-code",
    mcp_client_name="qwen-cli-mcp-client.*",
    own_variables=("QWEN_*", "DASHSCOPE_*", "OPENAI_*"),
    key_setting=r'"envKey"\s*:\s*"(\w+)"',
    client=_client,
    folders=_folders,
    network=_NETWORK,
    headless=_HEADLESS,
    before_event="PreToolUse",
    after_events=("PostToolUse", "PostToolUseFailure"),
    permission_event="PermissionRequest",
    asks_first=True,
    write_tools=("write_file", "edit", "notebook_edit"),
    shell_tools=("run_shell_command",),
    monitor_tools=("monitor",),
    other_writers=("enter_worktree", "exit_worktree", "image_gen", *_MEDIA_TOOLS),
    file_tools=_Tools(),
    default_timeout=60,
    timeout_units=1,
    project_variable="QWEN_PROJECT_DIR",
)
