"""Support Codex: its config, hooks and logins, and what its `apply_patch` tool will write."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

from proxy.agents.client_config import (
    ClientSpec,
    InstallLocation,
    Json,
    RequiredSetting,
    SetupProblem,
    double_prompt_warning,
)
from proxy.agents.headless import CONVERSATION, AgentEvent, HeadlessMode, text_at, tool_call
from proxy.agents.home_files import AgentFolder, chosen_folder
from proxy.agents.network import AgentNetwork, PersonalSettings, named_in, values_at
from proxy.agents.spec import AgentSpec, InstalledHook
from proxy.agents.tools.patch_parser import PatchParser
from proxy.agents.tools.patch_style import PLAIN_PUNCTUATION, PatchStyle
from proxy.agents.tools.tool_call import FileTools, ToolCall
from proxy.util.errors import Refusal
from proxy.util.paths import ancestors


def _home() -> str:
    return chosen_folder("CODEX_HOME", ".codex")


def _own_config() -> str:
    return os.path.join(_home(), "config.toml")


def _user_config(place: InstallLocation) -> str:
    """Return the user's own config, which is the only file from which Codex reads trust."""
    return _own_config() if place.project else place.config


class _Parser(PatchParser):
    allows_early_end_of_file = True

    def split(self, text: str) -> list[str]:
        """Codex splits a patch into lines twice, and each time drops a CR from a line's end."""
        return re.split("\r{0,2}\n", text)

    def without_preamble(self, lines: list[str]) -> list[str]:
        if lines and re.match(r"\*\*\* Environment ID: *\S", lines[0]):
            return lines[1:]
        return lines


class _Style(PatchStyle):
    parser, sees_mark = _Parser(), True
    punctuation = PLAIN_PUNCTUATION | {
        "\u2212": "-",
        **dict.fromkeys("\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a", " "),
        **dict.fromkeys("\u202f\u205f\u3000", " "),
    }

    def ending(self, text: str) -> str:
        if re.search("\r(?!\n)", text):
            raise Refusal("Codex would take its lone CR for a line's end. Use Writegate's tools.")
        first = re.search("\r\n|\n", text)
        return first[0] if first else "\n"


class _Tools(FileTools):
    patch_field, patch_style = "command", _Style()

    def check_path(self, call: ToolCall, path: str) -> None:
        if call.message.get("tool_target_is_remote"):
            raise Refusal("The patch is for another machine, whose files Writegate cannot show.")

    def sample(self, path: str, text: str) -> Json:
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        return {"command": f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"}


class _Codex(AgentSpec):
    def project(self, call: ToolCall) -> str | None:
        """Return the workspace folder, which Codex sends with a patch that follows a `cd`."""
        folder = call.message.get("workspace_cwd")
        return folder if isinstance(folder, str) else None

    def saved_conversation(self, path: str, read: Callable[[str], BinaryIO], since: float) -> str:
        with read(path) as file:
            is_subagents = re.search(rb'"source": ?\{ ?"subagent"', file.readline(1 << 20))
        return "" if is_subagents else super().saved_conversation(path, read, since)

    def hooks_file(self, config: str, project: bool) -> str:
        return os.path.join(os.path.dirname(config), "hooks.json")

    def server_needs(self, place: InstallLocation, server: str) -> Iterator[RequiredSetting]:
        entry = ("mcp_servers", server)
        lack = "Codex goes on without Writegate's tools if the server is slow to start."
        yield RequiredSetting(place.config, (*entry, "required"), True, lack, vital=True)
        keys = (*entry, "default_tools_approval_mode")
        yield RequiredSetting(place.config, keys, "approve", double_prompt_warning("Codex"))

    def hook_needs(self, place: InstallLocation) -> Iterator[RequiredSetting]:
        for hook in self.installed_hooks(place.get(place.settings, "hooks") or {}):
            lack = f"Codex skips the {hook.event} hook, which it does not trust."
            keys = (*_state_keys(place, hook), "trusted_hash")
            yield RequiredSetting(_user_config(place), keys, _digest(hook), lack, vital=True)

    def obstacles(
        self, place: InstallLocation, folders: Sequence[str], hooked: bool
    ) -> Iterator[SetupProblem]:
        user_config, top = _user_config(place), os.getcwd()
        levels = (
            place.get(user_config, "projects", one, "trust_level") for one in (top, *ancestors(top))
        )
        if place.project and next(filter(None, levels), None) != "trusted":
            text = f"Codex does not trust {top}, so it reads neither its config nor its hooks."
            yield SetupProblem(text, "Start it there, and trust the folder.")
        switches: list[tuple[str, ...]] = [("features", "hooks"), ("features", "codex_hooks")]
        for hook in self.installed_hooks(place.get(place.settings, "hooks") or {}):
            switches.append((*_state_keys(place, hook), "enabled"))
        if hooked and any(place.get(user_config, *keys) is False for keys in switches):
            yield SetupProblem("Its hooks are switched off.", f"Switch them on in {user_config}.")

    def is_read_only(self, config: Json) -> bool:
        return config.get("sandbox_mode") == "read-only"

    def verdict(self, allow: bool, reason: str, arguments: Json | None = None) -> Json:
        # Codex treats an explicit "allow" as a failure of the hook.
        return {} if allow else super().verdict(allow, reason)


def _snake_case(event: str) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", event).lower()


def _state_keys(place: InstallLocation, hook: InstalledHook) -> tuple[str, ...]:
    """Return the config keys of a hook's state.

    Codex identifies a hook by its file and its position in that file.
    """
    group = place.get(place.settings, "hooks", hook.event).index(hook.group)
    where = os.path.realpath(os.path.dirname(place.settings))
    name = f"{_snake_case(hook.event)}:{group}:{hook.group['hooks'].index(hook.handler)}"
    return "hooks", "state", f"{os.path.join(where, 'hooks.json')}:{name}"


def _digest(hook: InstalledHook) -> str:
    """Return the hash that Codex stores when the user trusts a hook in `/hooks`."""
    handler = {"async": False, "timeout": 600} | hook.handler
    identity = hook.group | {"event_name": _snake_case(hook.event), "hooks": [handler]}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def _client() -> ClientSpec:
    return ClientSpec(
        title="Codex",
        program="codex",
        configs=(_own_config(),),
        project_config=".codex/config.toml",
        table="mcp_servers",
        fields={"startup_timeout_sec": 30},
        limit_field=("tool_timeout_sec", 1),
        own_tools="Run `writegate install codex --hooks`.",
        shell='Set sandbox_mode = "read-only" at the top of its config.toml.',
    )


def _folders() -> list[AgentFolder]:
    own = AgentFolder(
        _home(),
        logins=("auth.json", ".credentials.json"),
        history=("history.jsonl", "session_index.jsonl", "sessions/*/*/*/*.jsonl"),
        # `resume --last` looks only in this index, which Codex does not rebuild from the sessions.
        databases=("state_*.sqlite", "thread_history_*.sqlite", "turn_metadata_*.sqlite"),
        database_settings=("remote_control_enrollments",),
        routine=("skills/.system", ".tmp", "plugins"),
        copies=(".codex*",),
    )
    return [own]


def _base_urls(settings: PersonalSettings) -> Iterator[object]:
    config = settings.toml(_own_config())
    yield from named_in([settings.variables], "OPENAI_BASE_URL", "CODEX_OSS_BASE_URL")
    yield from named_in([config], "openai_base_url", "chatgpt_base_url")
    yield from values_at(config, "model_providers", "*", "base_url")


def _no_catalogue_download() -> dict[str, bytes]:
    """Put a folder in place of the lock that Codex takes to fetch its catalogue of plugins.

    It then keeps the catalogue that it has. Its only setting for this turns off every plugin.
    """
    return {os.path.join(os.path.realpath(_home()), ".tmp", "plugins.sync.lock", "off"): b""}


_NETWORK = AgentNetwork(
    hosts=("api.openai.com", "chatgpt.com", "auth.openai.com"),
    base_urls=_base_urls,
    telemetry=("ab.chatgpt.com",),
    files=_no_catalogue_download,
)


def _read_event(event: Json) -> Iterator[AgentEvent]:
    item = event.get("item")
    match event.get("type"), text_at(item, "type"):
        case "thread.started", _:
            yield AgentEvent("conversation", text_at(event, "thread_id"))
        case "item.completed", "agent_message":
            yield AgentEvent("words", text_at(item, "text"))
        case "item.started", "command_execution":
            yield tool_call("shell", item)
        case "item.completed", "command_execution":
            yield AgentEvent("result", text_at(item, "aggregated_output"))
        case "item.completed", "file_change":
            yield tool_call("apply_patch", text_at(item, "changes", "*", "path"))
        case "item.started", "mcp_tool_call":
            yield tool_call(text_at(item, "tool"), next(values_at(item, "arguments"), None))
        case "item.completed", "web_search":
            yield tool_call("web_search", item)
        case ("item.completed", "error") | ("error", _):
            yield AgentEvent("warning", text_at(item or event, "message"))
        case "turn.failed", _:
            yield AgentEvent("failure", text_at(event, "error", "message"))


_UNATTENDED = ("--json", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox")
_HEADLESS = HeadlessMode(
    start=("codex", "exec", *_UNATTENDED, "-"),
    resume=("codex", "exec", "resume", *_UNATTENDED, CONVERSATION, "-"),
    reopen=("codex", "resume", CONVERSATION),
    read=_read_event,
    saved_in="sessions/*/*/*/*.jsonl",
)


AGENT = _Codex(
    name="codex",
    package="@openai/codex",
    mcp_client_name="codex-mcp-client",
    own_variables=("CODEX_*", "OPENAI_*"),
    key_setting=r"""^[^#\n]*\benv_key *= *["'](\w+)""",
    client=_client,
    folders=_folders,
    network=_NETWORK,
    headless=_HEADLESS,
    before_event="PreToolUse",
    after_events=("PostToolUse",),
    permission_event="PermissionRequest",
    write_tools=("apply_patch",),
    shell_tools=("Bash",),
    file_tools=_Tools(),
    default_timeout=600,
    timeout_units=1,
)
