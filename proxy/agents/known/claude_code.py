"""Support Claude Code: its config, hooks and logins, and what its file tools will write."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from proxy import system
from proxy.agents.client_config import (
    ClientSpec,
    InstallLocation,
    Json,
    RequiredSetting,
    double_prompt_warning,
)
from proxy.agents.headless import CONVERSATION, HeadlessMode, read_message_stream
from proxy.agents.home_files import AgentFolder, cache_folder
from proxy.agents.network import AgentNetwork, PersonalSettings, named_in, values_at
from proxy.agents.spec import AgentSpec
from proxy.agents.tools import notebooks, text_edits
from proxy.agents.tools.text_edits import SavedText, argument
from proxy.agents.tools.tool_call import FileTools, ToolCall
from proxy.util.errors import Refusal
from proxy.util.paths import home

if TYPE_CHECKING:
    from proxy.change.text.replacement import Replacement

_UTF16 = "utf-16le"


def _home(usual: str) -> str:
    """Return the folder for Claude Code's files, which is `usual` unless the person chose one."""
    return os.environ.get("CLAUDE_CONFIG_DIR") or usual


class _Tools(FileTools):
    def given_path(self, call: ToolCall) -> str:
        is_notebook = call.tool == "NotebookEdit"
        return argument(call.arguments, "notebook_path" if is_notebook else "file_path")

    def check_path(self, call: ToolCall, path: str) -> None:
        if os.path.islink(path):
            target = os.path.realpath(path)
            raise Refusal(f"Claude Code writes to no link. {path} leads to {target}: name that.")

    def replacements(self, call: ToolCall) -> "list[Replacement]":
        if call.tool != "MultiEdit":
            return [self.replacement(call.arguments)] if call.tool == "Edit" else []
        if not isinstance(edits := call.arguments.get("edits"), list):
            raise Refusal("The call has no list of edits.")
        return [*map(self.replacement, edits)]

    def result(self, call: ToolCall, old: bytes | None) -> bytes:
        if call.tool == "Write":
            return SavedText.by_mark(old, _UTF16).encode_like(argument(call.arguments, "content"))
        saved = SavedText.of(old, _UTF16)
        text = text_edits.with_lf(saved.text)
        if call.tool == "NotebookEdit":
            text = _edited_notebook(text, call.arguments)
        for edit in self.replacements(call):
            if text_edits.deletes_up_to_line_break(text, edit):
                raise Refusal(
                    f"Deleting old_string may also join two lines. {text_edits.QUOTE_MORE}"
                )
            exists = bool(text.strip()) if not edit.old else old is not None or bool(text)
            text = text_edits.apply_replacement(text, edit, exists=exists)
        return saved.encode_like(_with_endings_of(saved.text, text))

    def made_predictable(self, call: ToolCall, old: bytes | None) -> ToolCall:
        """Rewrite an edit that deletes the end of a line, so that the line break is kept.

        Some versions delete the line break too, unless both sides of the edit include it.
        """
        if call.tool != "Edit":
            return call
        text, edit = (
            text_edits.with_lf(SavedText.of(old, _UTF16).text),
            self.replacement(call.arguments),
        )
        if not text_edits.deletes_up_to_line_break(text, edit) or text.count(
            edit.old
        ) != text.count(f"{edit.old}\n"):
            return call
        with_line_break = {"old_string": f"{edit.old}\n", "new_string": "\n"}
        return call._replace(arguments=call.arguments | with_line_break)

    def uncertainties(self, call: ToolCall, old: bytes | None) -> Iterator[str]:
        if call.tool == "NotebookEdit":
            notebook = notebooks.Notebook(SavedText.of(old, _UTF16).text, call.arguments)
            if notebook.mode == "insert" and notebook.has_ids:
                yield "Claude Code gives the new cell a random id"


def _edited_notebook(text: str, arguments: Json) -> str:
    """Return the edited notebook, without the random id that Claude Code gives a new cell."""
    notebook = notebooks.Notebook(text, arguments)
    notebook.edit(
        lambda: {"cell_type": notebook.kind, "source": notebook.source, "metadata": {}},
        lambda cell: cell | {"source": notebook.source},
    )
    final_newline = "\n" if text.endswith("\n") else ""
    return notebook.text(" ") + final_newline


def _with_endings_of(old: str, new: str) -> str:
    """Return `new` with the line endings of `old`.

    Unchanged lines keep their endings, and new lines get the ending of the lines that they replace.
    """
    if not text_edits.is_mixed(old):
        return text_edits.with_line_ending(new, "\r\n") if "\r\n" in old else new
    from proxy.change.text.diff import Diff  # This is slow to import, and is seldom needed.

    raw = Diff(old.encode(), b"").old
    diff, parts, done = Diff(text_edits.with_lf(old).encode(), text_edits.encoded(new)), [], 0
    for block in diff.blocks:
        removed = raw.cut(block.old).decode()
        ending = text_edits.majority_line_ending(removed if "\n" in removed else old)
        parts.append(raw.cut(range(done, block.old.start)).decode())
        parts.append(text_edits.with_line_ending(diff.new.cut(block.new).decode(), ending))
        done = block.old.stop
    return "".join(parts) + raw.cut(range(done, raw.length)).decode()


class _ClaudeCode(AgentSpec):
    def hooks_file(self, config: str, project: bool) -> str:
        if project:  # The command has this machine's paths, so it stays out of the shared file.
            return os.path.abspath(os.path.join(".claude", "settings.local.json"))
        return os.path.join(_home(home(".claude")), "settings.json")

    def server_needs(self, place: InstallLocation, server: str) -> Iterator[RequiredSetting]:
        keys, rule = ("permissions", "allow"), f"mcp__{server}"
        yield RequiredSetting(
            place.settings, keys, rule, double_prompt_warning("Claude Code"), listed=True
        )

    def handler_fields(self, blocking: bool) -> Json:
        shell = {"shell": "powershell"} if system.WINDOWS else {}
        waiting = {
            "statusMessage": "Writegate: if this waits, review it in another terminal",
            "onFailure": "block",  # Claude Code obeys this from version 2.1.295.
        }
        return shell | (waiting if blocking else {})


def _client() -> ClientSpec:
    return ClientSpec(
        title="Claude Code",
        program="claude",
        configs=(os.path.join(_home(home()), ".claude.json"),),
        project_config=".mcp.json",
        has_projects=True,
        fields={"type": "stdio"},
        limit=1800,  # This holds in a terminal. In the desktop app, the limit has been 60.
        limit_field=("timeout", 1000),
        own_tools="Run `writegate install claude-code --hooks`.",
        shell='Keep its prompt for Bash, or add "Bash" to permissions.deny in its settings.',
        restart="Start a new session",
    )


def _folders() -> list[AgentFolder]:
    account = ("oauthAccount", "primaryApiKey", "customApiKeyResponses", "userID")
    welcome = ("hasCompletedOnboarding", "lastOnboardingVersion")
    return [
        AgentFolder(
            _home(home(".claude")),
            logins=(".credentials.json",),
            history=(
                *("history.jsonl", "projects/*/*.jsonl", "projects/*/*/subagents/*.json*"),
                *("projects/*/*/tool-results/*", "file-history/*/*", "paste-cache/*"),
                *("todos/*.json", "tasks/*/*.json"),
            ),
            conversations="projects/*/*.jsonl",
            routine=("plugins", "cache"),
            copies=(".claude*",),
        ),
        AgentFolder(_home(home()), keys={".claude.json": account + welcome}, shared=True),
        cache_folder("claude-cli-nodejs"),
    ]


def _base_urls(settings: PersonalSettings) -> list[object]:
    own = settings.json(os.path.join(_home(home(".claude")), "settings.json"))
    clouds = (f"ANTHROPIC_{cloud}_BASE_URL" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY"))
    return named_in([settings.variables, *values_at(own, "env")], "ANTHROPIC_BASE_URL", *clouds)


_NETWORK = AgentNetwork(
    hosts=("api.anthropic.com", "platform.claude.com", "claude.ai", "claude.com"),
    base_urls=_base_urls,
    telemetry=(
        "http-intake.logs.us5.datadoghq.com",
        "browser-intake-us5-datadoghq.com",
        "statsig.anthropic.com",
    ),
    variables={"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
)


_UNATTENDED = ("-p", "--dangerously-skip-permissions", "--output-format=stream-json", "--verbose")
_HEADLESS = HeadlessMode(
    start=("claude", *_UNATTENDED, "--session-id", CONVERSATION),
    resume=("claude", *_UNATTENDED, "--resume", CONVERSATION),
    reopen=("claude", "--resume", CONVERSATION),
    read=read_message_stream,
    variables={"IS_SANDBOX": "1"},  # Outside a sandbox, root may not skip the permissions.
)


AGENT = _ClaudeCode(
    name="claude-code",
    package="@anthropic-ai/claude-code",
    mcp_client_name="claude-code",
    own_variables=("ANTHROPIC_*", "CLAUDE_*"),
    client=_client,
    folders=_folders,
    network=_NETWORK,
    headless=_HEADLESS,
    before_event="PreToolUse",
    after_events=("PostToolUse", "PostToolUseFailure"),
    batch_event="PostToolBatch",
    write_tools=("Write", "Edit", "MultiEdit", "NotebookEdit"),
    shell_tools=("Bash", "PowerShell"),
    monitor_tools=("Monitor",),
    other_writers=("EnterWorktree", "ExitWorktree", "CronCreate", "CronDelete"),
    file_tools=_Tools(),
    default_timeout=600,
    timeout_units=1,
    project_variable="CLAUDE_PROJECT_DIR",
)
