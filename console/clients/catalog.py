"""What differs between clients. docs/clients.md says how each fact is known."""

import glob
import math
import os
import sys
from dataclasses import dataclass, field
from typing import Any

from proxy import system
from proxy.paths import home

HOLD_MARGIN = 15  # seconds between the end of a hold and the client's own limit


@dataclass(frozen=True, kw_only=True)
class Client:
    title: str
    configs: tuple[str, ...]  # where versions of it keep the user's servers; the last is usual
    project_config: str = ""
    table: str = "mcpServers"
    has_projects: bool = False  # whether the user's config has such a table for each project too
    plain_json: bool = False  # whether comments and the like keep it from reading its config
    fields: dict[str, Any] = field(default_factory=dict)  # what else its entries need
    hold: float = 45
    limit: float | None = 60  # how long it waits for a tool call
    limit_field: tuple[str, int] | None = None  # what raises that, and its units in a second
    longest: float = math.inf  # how far it can be raised
    own_tools: str = ""  # how to turn off the tools with which it writes by itself
    shell: str = ""  # and the one with which it runs commands
    restart: str = "Restart it"

    def config(self, project: bool = False) -> str:
        """The first whose folder exists, else the usual one."""
        if project:
            return os.path.abspath(self.project_config)
        in_use = (path for path in self.configs if os.path.isdir(os.path.dirname(path)))
        return os.path.abspath(next(in_use, self.configs[-1]))


def _dot_config(*names: str) -> str:
    variable, default = (
        ("APPDATA", "AppData/Roaming") if system.WINDOWS else ("XDG_CONFIG_HOME", ".config")
    )
    return os.path.join(os.environ.get(variable) or home(default), *names)


def _app_data(*names: str) -> str:
    mac = sys.platform == "darwin"
    return home("Library", "Application Support", *names) if mac else _dot_config(*names)


def clients() -> dict[str, Client]:
    # From the Microsoft Store, Claude Desktop gets an AppData of its own.
    packaged = home("AppData", "Local", "Packages")
    desktop_folders = [
        *glob.glob(os.path.join(glob.escape(packaged), "Claude_*/LocalCache/Roaming/Claude")),
        _app_data("Claude"),
    ]
    return {
        "claude-desktop": Client(
            title="Claude Desktop",
            configs=tuple(os.path.join(f, "claude_desktop_config.json") for f in desktop_folders),
            plain_json=True,
            restart="Quit it and open it again",
        ),
        "claude-code": Client(
            title="Claude Code",
            configs=(home(".claude.json", unless="CLAUDE_CONFIG_DIR"),),
            project_config=".mcp.json",
            has_projects=True,
            fields={"type": "stdio"},
            limit=1800,  # in a terminal; inside the desktop app it has been 60
            limit_field=("timeout", 1000),
            own_tools="Run `writegate install claude-code --hooks`.",
            shell='Keep its prompt for Bash, or add "Bash" to permissions.deny in its settings.',
            restart="Start a new session",
        ),
        "cursor": Client(
            title="Cursor",
            configs=(home(".cursor", "mcp.json"),),
            project_config=".cursor/mcp.json",
            own_tools='For its CLI, add "Write(**)" to permissions.deny in '
            "~/.cursor/cli-config.json. In the editor, tell the agent to use Writegate's tools.",
            shell="Have it ask before it runs a command.",
        ),
        "vscode": Client(
            title="VS Code",
            configs=(_app_data("Code", "User", "mcp.json"),),
            project_config=".vscode/mcp.json",
            table="servers",
            fields={"type": "stdio"},
            hold=300,
            limit=None,
            own_tools="In the chat view, open Configure Tools and untick the edit tools.",
            shell="Untick the terminal tools in Configure Tools, or keep their prompt.",
            restart="Start writegate from its `MCP: List Servers`",
        ),
        "windsurf": Client(
            title="Windsurf",
            configs=(
                _dot_config("devin", "mcp_config.json"),  # since it became Devin Desktop
                home(".codeium", "windsurf", "mcp_config.json"),
            ),
            project_config=".devin/mcp_config.json",
            own_tools="Tell its agent, in a rule, to change files only with Writegate's tools.",
            shell="Have it ask before it runs a command.",
        ),
        "lm-studio": Client(
            title="LM Studio",
            configs=(home(".cache", "lm-studio", "mcp.json"), home(".lmstudio", "mcp.json")),
            restart="Switch on mcp/writegate in a chat",
        ),
        "gemini-cli": Client(
            title="Gemini CLI",
            configs=(home(".gemini", "settings.json", unless="GEMINI_CLI_HOME"),),
            project_config=".gemini/settings.json",
            hold=300,
            limit=600,
            limit_field=("timeout", 1000),
            own_tools="Run `writegate install gemini-cli --hooks`.",
            shell='Keep its prompt for run_shell_command, or add that to "tools.exclude".',
        ),
        "codex": Client(
            title="Codex",
            configs=(os.path.join(os.environ.get("CODEX_HOME") or home(".codex"), "config.toml"),),
            project_config=".codex/config.toml",
            table="mcp_servers",
            fields={"startup_timeout_sec": 30},
            limit_field=("tool_timeout_sec", 1),
            own_tools='Set sandbox_mode = "read-only" at the top of its config.toml.',
        ),
        "zed": Client(
            title="Zed",
            configs=(_dot_config("Zed" if system.WINDOWS else "zed", "settings.json"),),
            project_config=".zed/settings.json",
            table="context_servers",
            limit_field=("timeout", 1),
            longest=600,
            own_tools="Run `agent: manage profiles`, and switch off the tools that change files.",
            shell="Switch off its terminal tool in the same profile, or keep its prompt.",
        ),
    }
