"""Where each known agent keeps its login and its history. Nothing else that it writes under the
home folder is kept: settings, hooks, plugins and instructions all act on later sessions."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from proxy.util.paths import home


@dataclass(frozen=True)
class AgentFolder:
    """A folder, and the files in it that outlast a run. A `*` stays within one name.

    `logins` are JSON files that hold nothing else, and `encrypted` ones are not JSON. `keys` are
    the dotted keys of a JSON file that also holds settings. Of `history`, a `.jsonl` file only ever
    gains lines. A `shared` folder is not the agent's own: it is the home folder itself."""

    path: str
    logins: tuple[str, ...] = ()
    encrypted: tuple[str, ...] = ()
    keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    history: tuple[str, ...] = ()
    databases: tuple[str, ...] = ()
    shared: bool = False

    def leads_to_history(self, folder: str) -> bool:
        names = folder.split("/")
        patterns = (pattern.split("/")[:-1] for pattern in self.history)
        return any(len(way) >= len(names) and all(map(fnmatchcase, names, way)) for way in patterns)


def agent_folders() -> list[AgentFolder]:
    folders = [*_claude_code(), _codex(), _gemini_cli(), *_opencode(), *_copilot(), _qwen_code()]
    return [replace(folder, path=os.path.realpath(folder.path)) for folder in folders]


def _named(variable: str, default: str) -> str:
    return os.environ.get(variable) or home(default)


def _claude_code() -> list[AgentFolder]:
    account = ("oauthAccount", "primaryApiKey", "customApiKeyResponses", "userID")
    welcome = ("hasCompletedOnboarding", "lastOnboardingVersion")
    return [
        AgentFolder(
            _named("CLAUDE_CONFIG_DIR", ".claude"),
            logins=(".credentials.json",),
            history=("history.jsonl", "projects/*/*.jsonl", "projects/*/*/subagents/*.jsonl"),
        ),
        AgentFolder(
            home(unless="CLAUDE_CONFIG_DIR"), keys={".claude.json": account + welcome}, shared=True
        ),
        AgentFolder(os.path.join(_named("XDG_CACHE_HOME", ".cache"), "claude-cli-nodejs")),
    ]


def _codex() -> AgentFolder:
    return AgentFolder(
        _named("CODEX_HOME", ".codex"),
        logins=("auth.json", ".credentials.json"),
        history=("history.jsonl", "session_index.jsonl", "sessions/*/*/*/*.jsonl"),
    )


def _gemini_cli() -> AgentFolder:
    return AgentFolder(
        home(".gemini", unless="GEMINI_CLI_HOME"),
        logins=("oauth_creds.json", "google_accounts.json", "mcp-oauth-tokens.json"),
        encrypted=("gemini-credentials.json",),
        keys={"settings.json": ("security.auth.selectedType",)},
        history=(
            *("projects.json", "tmp/*/.project_root", "tmp/*/logs.json"),
            *("tmp/*/chats/*.json", "tmp/*/chats/*.jsonl", "tmp/*/checkpoint-*.json"),
        ),
    )


def _opencode() -> list[AgentFolder]:
    def folder(variable: str, default: str) -> str:
        return os.path.join(_named(variable, default), "opencode")

    return [
        AgentFolder(
            folder("XDG_DATA_HOME", ".local/share"),
            logins=("auth.json", "mcp-auth.json"),
            databases=("opencode.db",),
        ),
        AgentFolder(folder("XDG_STATE_HOME", ".local/state"), history=("prompt-history.jsonl",)),
        AgentFolder(folder("XDG_CONFIG_HOME", ".config")),
        AgentFolder(folder("XDG_CACHE_HOME", ".cache")),
    ]


def _copilot() -> list[AgentFolder]:
    return [
        AgentFolder(
            _named("COPILOT_HOME", ".copilot"),
            keys={"config.json": ("copilotTokens", "loggedInUsers", "lastLoggedInUser")},
            history=(
                "command-history-state.json",
                *("session-state/*/events.jsonl", "session-state/*/workspace.yaml"),
            ),
        ),
        AgentFolder(os.path.join(_named("XDG_CACHE_HOME", ".cache"), "copilot")),
    ]


def _qwen_code() -> AgentFolder:
    return AgentFolder(
        _named("QWEN_HOME", ".qwen"),
        logins=("oauth_creds.json", "mcp-oauth-tokens.json"),
        encrypted=("mcp-oauth-tokens-v2.json",),
        keys={"settings.json": ("security.auth.selectedType",)},
        history=("projects/*/chats/*.jsonl", "tmp/*/logs.json"),
    )
