"""Support GitHub Copilot CLI: its config, hooks and logins, and what its file tools will write."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from proxy.agents.client_config import (
    ClientSpec,
    InstallLocation,
    Json,
    RequiredSetting,
    SetupProblem,
    double_prompt_warning,
)
from proxy.agents.headless import CONVERSATION, AgentEvent, HeadlessMode, text_at, tool_call
from proxy.agents.home_files import AgentFolder, cache_folder, chosen_folder
from proxy.agents.network import AgentNetwork, PersonalSettings, named_in, values_at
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
    first_place,
    new_lines,
    old_lines,
)
from proxy.agents.tools.text_edits import SavedText, argument
from proxy.agents.tools.tool_call import FileTools, ToolCall
from proxy.change.text.encoding import split_lines
from proxy.change.text.replacement import Replacement
from proxy.util.errors import Refusal
from proxy.util.paths import within

_EDITOR = "str_replace_editor"  # This one tool replaces `view`, `create` and `edit`.
_LOOSE_PUNCTUATION = str.maketrans(
    PLAIN_PUNCTUATION | {"\u2212": "-", "\u2026": "...", text_edits.BOM: ""}
)


def _home() -> str:
    return chosen_folder("COPILOT_HOME", ".copilot")


def _home_file(name: str) -> str:
    return os.path.join(_home(), name)


class _Parser(PatchParser):
    """Parses a patch as Copilot CLI does, going by trials with generated patches."""

    def split(self, text: str) -> list[str]:
        if re.search("\r(?!\n)", text):
            raise Refusal("Copilot CLI would take the patch's lone CR for a line's end.")
        return super().split(text)

    def anchor(self, line: str) -> str:
        """Return the anchor with its trailing white space, which Copilot CLI keeps."""
        super().anchor(line)
        return line[3:]

    def add_line(self, section: ParsedFile, sign: str, text: str) -> None:
        """Add a line to the hunk, but skip blank lines before a file's first hunk."""
        if section.hunks or (sign + text).strip(self.white_space):
            super().add_line(section, sign, text)


class _Style(PatchStyle):
    """Places hunks as Copilot CLI does.

    Copilot CLI takes the first lines that match loosely, and indents the hunk to suit them.
    Writegate does not imitate the indenting: it refuses a hunk unless those first lines also match
    exactly.
    """

    parser = _Parser()
    sees_mark, reuses_anchor, adds_over_files = True, True, False

    def find(self, lines: list[str], wanted: list[str], start: int) -> int | None:
        """Find an anchor, which may lack its indentation. Refuse if a later line matches better."""
        place = first_place(lines, wanted, start, _loose_form)
        if place is not None and place != super().find(lines, wanted, start):
            raise Refusal(
                f"Copilot CLI may take line {place + 1} for {wanted[0][:200]!r}. Give `@@` a line "
                "that is unlike the others."
            )
        return place

    def find_hunk(self, lines: list[str], wanted: list[str], start: int) -> int | None:
        place = first_place(lines, wanted, start, _loose_form)
        if place is None:
            return None
        first, *others = lines[place : place + len(wanted)]
        if [first.removeprefix(text_edits.BOM), *others] != wanted:
            raise Refusal(
                f"Copilot CLI would put a hunk at line {place + 1}, where the file's spacing or "
                "punctuation differs. Quote the file exactly, with more lines of context."
            )
        return place

    def forms(self, hunk: ParsedHunk) -> Iterator[Changes]:
        yield hunk.lines

    def splices(self, lines: list[str], start: int, changes: Changes) -> Iterator[Splice]:
        """Yield the whole hunk as one splice, with the context lines as the file has them."""
        if lines[start].startswith(text_edits.BOM) and not _starts_with_text_in_context(changes):
            raise Refusal("Copilot CLI would lose the byte order mark. Use Writegate's edit_file.")
        before, after = old_lines(changes), new_lines(changes)
        if not _loose_form(before[0]) and len(after) < len(before):
            raise Refusal(
                "Copilot CLI can garble a hunk that starts with a blank line and removes lines. "
                "Start the hunk one line earlier."
            )
        file_lines, new = iter(lines[start:]), []
        for sign, text in changes:
            line = text if sign == "+" else next(file_lines)
            if sign != "-":
                new.append(line)
        yield Splice(start, len(before), new)

    def insertion_place(self, lines: list[str], hunk: ParsedHunk, cursor: int) -> int:
        return cursor if hunk.anchor else len(lines)

    def ending(self, text: str) -> str:
        return _line_ending(text)

    def created(self, lines: Sequence[str]) -> str:
        return "" if [*lines] == [""] else super().created(lines)

    def finished(self, old: str, new: str) -> str:
        new = text_edits.with_lf(new)
        if f"\n{new}".endswith("\n\n") or not old.endswith("\n"):
            new = new.removesuffix("\n")
        return text_edits.with_line_ending(new, self.ending(old))


def _starts_with_text_in_context(changes: Changes) -> bool:
    sign, text = changes[0]
    return sign == " " and bool(_loose_form(text))


def _line_ending(text: str) -> str:
    """Return the line ending that Copilot CLI infers from a file's first five lines."""
    return text_edits.majority_line_ending("".join(split_lines(text)[:5]))


def _loose_form(line: str) -> str:
    return line.translate(_LOOSE_PUNCTUATION).strip(WHITE_SPACE)


class _Tools(FileTools):
    path_field, content_field, edit_fields = "path", "file_text", ("old_str", "new_str", "")
    patch_field, patch_style = "input", _Style()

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
        saved, edit = SavedText.of(old), self.replacement(call.arguments)
        ending = _line_ending(saved.text)
        edit = Replacement(
            text_edits.with_line_ending(edit.old, ending),
            text_edits.with_line_ending(edit.new, ending),
        )
        starts_line = f"\n{edit.old}" in f"\n{saved.text}"
        text = text_edits.apply_replacement(saved.text, edit, exists=old is not None)
        for after in ("\r\n", "\n"):
            if starts_line and text_edits.deletes_up_to_line_break(saved.text, edit, after):
                text = saved.text.replace(edit.old + after, "")
        return saved.encode_like(text)


def _action(call: ToolCall) -> object:
    return call.arguments.get("command") if call.tool == _EDITOR else call.tool


class _CopilotCli(AgentSpec):
    def holds(self, call: ToolCall) -> bool:
        return super().holds(call) and _action(call) != "view"

    def runs_in_background(self, call: ToolCall) -> bool:
        return bool(call.arguments.get("detach")) or call.arguments.get("mode") == "async"

    def hooks_file(self, config: str, project: bool) -> str:
        return os.path.join(os.path.dirname(config), "hooks", "writegate.json")

    def server_needs(self, place: InstallLocation, server: str) -> Iterator[RequiredSetting]:
        """Yield a hook that allows calls to our server.

        A hook is needed because Copilot CLI remembers a permission only for one folder.
        """
        handler = {"type": "command", "command": f"echo '{json.dumps(self.allow_reply())}'"}
        group = {"matcher": f"^{server}/.*$", "hooks": [handler]}
        keys = ("hooks", self.permission_event)
        yield RequiredSetting(
            place.settings, keys, group, double_prompt_warning("Copilot CLI"), listed=True
        )

    def obstacles(
        self, place: InstallLocation, folders: Sequence[str], hooked: bool
    ) -> Iterator[SetupProblem]:
        files = _home_file("settings.json"), _home_file("config.json")
        if hooked and any(self.hooks_are_off(place.read(path)) for path in files):
            yield SetupProblem(
                "Its hooks are switched off.", "Run `copilot config disableAllHooks false`."
            )
        trusted = (one for path in files for one in place.get(path, "trustedFolders") or ())
        if place.project and not any(within(os.getcwd(), str(one)) for one in trusted):
            text = f"Copilot CLI does not trust {os.getcwd()}, so it reads no server or hook there."
            yield SetupProblem(text, "Start it there, and trust the folder for good.")

    def matched_tools(self, event: str) -> tuple[str, ...]:
        if event == self.permission_event:
            return ("edit",)  # At this event, "edit" stands for any write.
        return super().matched_tools(event)

    def normalize_message(self, message: Json) -> Json:
        """Convert a message to Claude Code's form.

        Copilot CLI does not name the event. It sends a patch as text, and older versions send all
        arguments as text.
        """
        arguments = message.get("toolArgs", message.get("toolInput"))
        if isinstance(arguments, str):
            arguments = {"input": arguments}
            with suppress(ValueError):
                arguments = json.loads(arguments["input"])
        # A message about Copilot CLI's own permission prompt has this form.
        elif isinstance(arguments, dict) and "file_path" in arguments:
            arguments = {"path": arguments["file_path"]}
        succeeded, failed = self.after_events
        event = self.before_event
        if "toolResult" in message:
            event = succeeded
        elif "error" in message:
            event = failed
        return {
            "hook_event_name": message.get("hookName") or event,
            "session_id": message.get("sessionId"),
            "tool_name": message.get("toolName"),
            "tool_input": arguments,
        } | message

    def verdict(self, allow: bool, reason: str, arguments: Json | None = None) -> Json:
        decision = "allow" if allow else "deny"
        return {"permissionDecision": decision, "permissionDecisionReason": reason}

    def allow_reply(self) -> Json:
        return {"behavior": "allow"}

    def message_reply(self, event: str, text: str) -> Json:
        return {"additionalContext": text}


def _client() -> ClientSpec:
    return ClientSpec(
        title="Copilot CLI",
        program="copilot",
        configs=(_home_file("mcp-config.json"),),
        project_config=".github/mcp.json",
        fields={"type": "local", "tools": ["*"]},
        limit=30,
        limit_field=("timeout", 1000),
        own_tools="Run `writegate install copilot-cli --hooks`.",
        shell="Keep its prompt for commands, or start it with --deny-tool=shell.",
    )


def _folders() -> list[AgentFolder]:
    own = AgentFolder(
        _home(),
        logins=("mcp-oauth-config/*.json",),
        keys={"config.json": ("copilotTokens", "loggedInUsers", "lastLoggedInUser")},
        history=(
            "command-history-state.json",
            *("session-state/*/events.jsonl", "session-state/*/workspace.yaml"),
            *("session-state/*/checkpoints/*", "session-state/*/plan.md"),
            "session-state/*/rewind-file-snapshots/*.json",
            "session-state/*/rewind-file-snapshots/backups/*",
        ),
        databases=("session-store.db",),
        conversations="session-state/*/events.jsonl",
        routine=("pkg",),
        copies=(".copilot*",),
    )
    return [own, cache_folder("copilot")]


def _base_urls(settings: PersonalSettings) -> list[object]:
    return named_in([settings.variables], "COPILOT_PROVIDER_BASE_URL")


# Its login uses api.github.com, which is asked about, because its token can also write there.
_NETWORK = AgentNetwork(
    hosts=("*.githubcopilot.com",),
    base_urls=_base_urls,
    telemetry=(
        *(
            f"telemetry.{plan}.githubcopilot.com"
            for plan in ("individual", "business", "enterprise")
        ),
        "copilot-telemetry.githubusercontent.com",
    ),
    variables={"COPILOT_AUTO_UPDATE": "false"},
)


def _read_event(event: Json) -> Iterator[AgentEvent]:
    data = event.get("data")
    match event.get("type"):
        case "user.message":  # Only the last event repeats the id that the command line gave.
            yield AgentEvent("conversation", "")
        case "assistant.message":
            yield AgentEvent("words", text_at(data, "content"))
        case "tool.execution_start":
            yield tool_call(text_at(data, "toolName"), next(values_at(data, "arguments"), None))
        case "tool.execution_complete":
            error = text_at(data, "error", "message")
            yield AgentEvent("result", error or text_at(data, "result", "content"))
        case "session.error":
            yield AgentEvent("failure", text_at(data, "message"))


_UNATTENDED = ("--yolo", "--no-ask-user", "--output-format=json")
_HEADLESS = HeadlessMode(
    start=("copilot", *_UNATTENDED, f"--session-id={CONVERSATION}"),
    resume=("copilot", *_UNATTENDED, f"--resume={CONVERSATION}"),
    reopen=("copilot", f"--resume={CONVERSATION}"),
    read=_read_event,
)


AGENT = _CopilotCli(
    name="copilot-cli",
    package="@github/copilot",
    mcp_client_name="copilot-cli",
    own_variables=("COPILOT_*", "GH_TOKEN", "GITHUB_TOKEN"),
    client=_client,
    folders=_folders,
    network=_NETWORK,
    headless=_HEADLESS,
    before_event="preToolUse",
    after_events=("postToolUse", "postToolUseFailure"),
    permission_event="permissionRequest",
    write_tools=("create", "edit", "apply_patch", _EDITOR, "str_replace"),
    shell_tools=("bash", "powershell", "local_shell"),
    file_tools=_Tools(),
    default_timeout=30,
    timeout_units=1,
    project_variable="COPILOT_PROJECT_DIR",
)
