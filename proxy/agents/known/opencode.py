"""Support OpenCode: its config and logins, its file tools, and a plugin that runs our hooks.

OpenCode has plugins but no hooks, so our plugin runs the hooks listed in a file beside it.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

from proxy.agents.client_config import ClientSpec, InstallLocation, Json, RequiredSetting
from proxy.agents.headless import CONVERSATION, AgentEvent, HeadlessMode, text_at, tool_call
from proxy.agents.home_files import AgentFolder, cache_folder, chosen_folder
from proxy.agents.network import AgentNetwork, PersonalSettings, named_in, parse_json, values_at
from proxy.agents.spec import AgentSpec
from proxy.agents.tools import text_edits
from proxy.agents.tools.patch_parser import (
    WHITE_SPACE,
    Changes,
    ParsedFile,
    ParsedHunk,
    PatchParser,
)
from proxy.agents.tools.patch_style import (
    PLAIN_PUNCTUATION,
    PatchStyle,
    Splice,
    new_lines,
    old_lines,
)
from proxy.agents.tools.text_edits import SavedText, argument
from proxy.agents.tools.tool_call import FileTools, ToolCall
from proxy.change.text.replacement import Replacement
from proxy.util.errors import Refusal

PLUGIN = """\
// Written by `writegate install opencode --hooks`. It runs the hooks in writegate.json.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";

const isWindows = process.platform === "win32";
const shell = isWindows ? ["powershell", "-NoProfile", "-Command"] : ["sh", "-c"];

const run = (handler, message, signal) =>
  new Promise((resolve, reject) => {
    const options = { signal, timeout: handler.timeout * 1000, stdio: ["pipe", "pipe", "ignore"] };
    const hook = spawn(shell[0], [...shell.slice(1), handler.command], options);
    const output = [];
    hook.stdout.on("data", (chunk) => output.push(chunk));
    hook.stdin.on("error", () => {}).end(JSON.stringify(message));
    hook.on("error", reject).on("close", (status) => {
      if (status === 0) resolve(Buffer.concat(output).toString());
      else reject(new Error("Nothing was done. Writegate's hook failed: run `writegate doctor`."));
    });
  });

export const Writegate = async ({ directory }) => {
  const calls = new Map();
  let formats = false;

  const ask = async (event, call, more) => {
    const { hooks } = JSON.parse(readFileSync(new URL("writegate.json", import.meta.url), "utf8"));
    const group = hooks[event].find((group) => new RegExp(group.matcher).test(call.tool_name));
    if (!group) return {};
    const { stop, ...fields } = call;
    const message = { hook_event_name: event, cwd: directory, formats, ...fields, ...more };
    const signal = event === "PreToolUse" ? stop.signal : undefined;
    return JSON.parse(await run(group.hooks[0], message, signal)).hookSpecificOutput ?? {};
  };

  const report = async (key, more) => {
    const call = calls.get(key);
    calls.delete(key);
    call?.stop.abort();
    return call ? ask("PostToolUse", call, more).catch(() => ({})) : {};
  };

  return {
    config: async (config) => {
      formats = Boolean(config.formatter);
    },
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const ids = { session_id: sessionID, tool_use_id: callID };
      const call = { ...ids, tool_name: tool, tool_input: args, stop: new AbortController() };
      calls.set(sessionID + callID, call);
      const answer = await ask("PreToolUse", call);
      if (answer.permissionDecision === "deny") {
        calls.delete(sessionID + callID);
        throw new Error(answer.permissionDecisionReason);
      }
    },
    "tool.execute.after": async ({ sessionID, callID }, result) => {
      const { additionalContext } = await report(sessionID + callID);
      if (additionalContext) result.output += `\\n\\n${additionalContext}`;
    },
    // A call that fails or is stopped gets no `after`.
    event: async ({ event }) => {
      const part = event.properties?.part;
      if (part?.state?.status === "error")
        await report(part.sessionID + part.callID, { error: String(part.state.error) });
    },
  };
};
"""


def _own_folder(variable: str, default: str) -> str:
    return os.path.join(chosen_folder(variable, default), "opencode")


def _data_folder() -> str:
    return _own_folder("XDG_DATA_HOME", ".local/share")


def _config_folder() -> str:
    return _own_folder("XDG_CONFIG_HOME", ".config")


class _Parser(PatchParser):
    """Parses a patch as OpenCode does, but refuses any non-blank line that OpenCode would skip."""

    white_space = WHITE_SPACE.replace("\x85", text_edits.BOM)  # JavaScript trims these.
    needs_first_anchor, reads_past_end_of_file = True, False
    allows_empty_hunks = allows_bare_move = True

    def split(self, text: str) -> list[str]:
        return text.split("\n")

    def anchor(self, line: str) -> str:
        return line[2:].strip(self.white_space)

    def read_blank_line(self, section: ParsedFile) -> None:
        pass


class _Style(PatchStyle):
    parser, punctuation = _Parser(), PLAIN_PUNCTUATION | {"\u2026": "..."}
    seeks_end = False

    def without_ending(self, line: str) -> str:
        return line.removesuffix("\n")

    def insertion_place(self, lines: list[str], hunk: ParsedHunk, cursor: int) -> int:
        return len(lines) - 1 if lines[-1:] == [""] else len(lines)

    def find_hunk(self, lines: list[str], wanted: list[str], start: int) -> int | None:
        return self.find(lines, wanted, start) if wanted else None

    def splices(self, lines: list[str], start: int, changes: Changes) -> Iterator[Splice]:
        """Yield one splice for the whole hunk, with the context lines as the patch has them."""
        yield Splice(start, len(old_lines(changes)), new_lines(changes))

    def finished(self, old: str, new: str) -> str:
        """Drop an empty last line, as OpenCode does."""
        return new[:-1] if f"\n{new}".endswith("\n\n") else new

    def created(self, lines: Sequence[str]) -> str:
        return self.finished("", super().created(lines))


class _Tools(FileTools):
    path_field, edit_fields = "filePath", ("oldString", "newString", "replaceAll")
    patch_field, patch_style = "patchText", _Style()

    def result(self, call: ToolCall, old: bytes | None) -> bytes:
        if call.tool == "write":
            return SavedText.by_mark(old).encode_like(argument(call.arguments, "content"))
        saved, edit = SavedText.of(old), self.replacement(call.arguments)
        if edit.everywhere and re.search(r"\$[$&`']", edit.new):
            raise Refusal("With replaceAll, OpenCode takes $ for a pattern. Replace one at a time.")
        if old is not None:
            ending = text_edits.any_crlf(saved.text)
            sides = (
                text_edits.with_line_ending(edit.old, ending),
                text_edits.with_line_ending(edit.new, ending),
            )
            edit = Replacement(*sides, edit.everywhere)
        return saved.encode_like(
            text_edits.apply_replacement(saved.text, edit, exists=old is not None)
        )

    def uncertainties(self, call: ToolCall, old: bytes | None) -> Iterator[str]:
        if call.message.get("formats"):
            yield "OpenCode runs its formatter on the file afterwards"


class _OpenCode(AgentSpec):
    def saved_conversation(self, path: str, read: Callable[[str], BinaryIO], since: float) -> str:
        from proxy.store.opencode_sessions import latest_session  # A hook has no use for this.

        return latest_session(re.sub(r"-(wal|shm)$", "", path), read, since)

    def hooks_file(self, config: str, project: bool) -> str:
        folder = os.path.dirname(config)
        if project:
            folder = os.path.join(folder, ".opencode")
        return os.path.join(folder, "plugins", "writegate.json")

    def hook_needs(self, place: InstallLocation) -> Iterator[RequiredSetting]:
        lack = "The plugin that runs the hooks is missing, or is not this Writegate's."
        plugin_file = place.settings.removesuffix(".json") + ".js"
        yield RequiredSetting(plugin_file, (), PLUGIN, lack, vital=True)


def _client() -> ClientSpec:
    folder = _config_folder()
    commented = os.path.join(folder, "opencode.jsonc")
    return ClientSpec(
        title="OpenCode",
        program="opencode",
        configs=(commented if os.path.exists(commented) else commented.removesuffix("c"),),
        project_config="opencode.jsonc" if os.path.exists("opencode.jsonc") else "opencode.json",
        table="mcp",
        fields={"type": "local", "command": []},
        limit_field=("timeout", 1000),
        own_tools="Run `writegate install opencode --hooks`.",
        shell='Set "permission": {"bash": "ask"} in its config.',
    )


def _folders() -> list[AgentFolder]:
    data = AgentFolder(
        _data_folder(),
        logins=("auth.json", "mcp-auth.json"),
        providers="auth.json",
        history=("tool-output/*",),
        databases=("opencode.db",),
        # OpenCode loads settings from an account's server, and runs a project's commands.
        database_settings=("permission", "account.url", "account_state", "project.commands"),
        copies=(".local/share/opencode",),
    )
    state = AgentFolder(
        _own_folder("XDG_STATE_HOME", ".local/state"), history=("prompt-history.jsonl",)
    )
    return [
        data,
        state,
        AgentFolder(_config_folder(), routine=("node_modules",)),
        cache_folder("opencode"),
    ]


# For each provider that OpenCode knows by name: the variables with its key, and its hosts.
_PROVIDERS = {
    "anthropic": ("ANTHROPIC_API_KEY", "api.anthropic.com"),
    "openai": ("OPENAI_API_KEY", "api.openai.com", "chatgpt.com", "auth.openai.com"),
    "google": (
        "GOOGLE_GENERATIVE_AI_API_KEY GOOGLE_API_KEY GEMINI_API_KEY",
        "generativelanguage.googleapis.com",
    ),
    "github-copilot": ("", "api.githubcopilot.com"),
    "openrouter": ("OPENROUTER_API_KEY", "openrouter.ai"),
    "deepseek": ("DEEPSEEK_API_KEY", "api.deepseek.com"),
    "groq": ("GROQ_API_KEY", "api.groq.com"),
    "mistral": ("MISTRAL_API_KEY", "api.mistral.ai"),
    "xai": ("XAI_API_KEY", "api.x.ai"),
}


def _base_urls(settings: PersonalSettings) -> Iterator[object]:
    """Yield the URLs in its configs, and those of the providers that the person has set up."""
    variables = settings.variables
    names = ("config.json", "opencode.json", "opencode.jsonc")
    files = [os.path.join(_config_folder(), name) for name in names]
    configs = [
        *map(settings.json, [*files, variables.get("OPENCODE_CONFIG", "")]),
        parse_json(variables.get("OPENCODE_CONFIG_CONTENT", "")),
    ]
    for url in values_at(configs, "*", "provider", "*", "options", "baseURL"):
        yield re.sub(r"\{env:(\w+)\}", lambda found: variables.get(found[1], ""), str(url))
    yield from named_in([variables], "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL")
    login_file = os.path.join(_data_folder(), "auth.json")
    logins, configured = [settings.json(login_file)], [*values_at(configs, "*", "provider")]
    for name, (keys, *hosts) in _PROVIDERS.items():
        chosen = configured if settings.was_added(login_file, name) else configured + logins
        if any(map(variables.get, keys.split())) or list(values_at(chosen, "*", name)):
            yield from (f"https://{host}" for host in hosts)


def _no_plugin_kit_download() -> dict[str, bytes]:
    """Keep OpenCode from installing its library for plugins into its config folder at the start.

    npm reads this file only for that folder, so the project's own installs are as before.
    """
    folder = os.path.realpath(_config_folder())
    if any(os.path.lexists(os.path.join(folder, name)) for name in ("node_modules", ".npmrc")):
        return {}
    return {os.path.join(folder, ".npmrc"): b"offline=true\n"}


_NETWORK = AgentNetwork(
    hosts=("opencode.ai", "*.opencode.ai"),
    base_urls=_base_urls,
    variables={"OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_DISABLE_MODELS_FETCH": "1"},
    files=_no_plugin_kit_download,
)


def _read_event(event: Json) -> Iterator[AgentEvent]:
    part = event.get("part")
    yield AgentEvent("conversation", text_at(event, "sessionID"))
    match event.get("type"):
        case "text":
            yield AgentEvent("words", text_at(part, "text"))
        case "tool_use":
            yield tool_call(text_at(part, "tool"), next(values_at(part, "state", "input"), None))
            error = text_at(part, "state", "error")
            yield AgentEvent("result", error or text_at(part, "state", "output"))
        case "error":
            message = text_at(event, "error", "data", "message")
            yield AgentEvent("failure", message or text_at(event, "error", "name"))


_UNATTENDED = ("run", "--auto", "--format=json")
_HEADLESS = HeadlessMode(
    start=("opencode", *_UNATTENDED),
    resume=("opencode", *_UNATTENDED, "--session", CONVERSATION),
    reopen=("opencode", "--session", CONVERSATION),
    read=_read_event,
    saved_in="opencode.db*",
)


AGENT = _OpenCode(
    name="opencode",
    package="opencode-ai",
    mcp_client_name="opencode",
    own_variables=(
        "OPENCODE_*",
        *(key for keys, *_ in _PROVIDERS.values() for key in keys.split()),
    ),
    key_setting=r'"apiKey"\s*:\s*"\{env:(\w+)\}"',
    client=_client,
    folders=_folders,
    network=_NETWORK,
    headless=_HEADLESS,
    before_event="PreToolUse",
    after_events=("PostToolUse",),
    write_tools=("write", "edit", "apply_patch"),
    shell_tools=("bash",),
    file_tools=_Tools(),
    default_timeout=600,
    timeout_units=1,
)
