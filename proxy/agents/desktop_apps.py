"""List the desktop apps and editors that use Writegate as an MCP server only, with no hooks."""

import glob
import os
import sys

from proxy import system
from proxy.agents.client_config import ClientSpec
from proxy.util.paths import home


def _dot_config(*names: str) -> str:
    variable, default = (
        ("APPDATA", "AppData/Roaming") if system.WINDOWS else ("XDG_CONFIG_HOME", ".config")
    )
    return os.path.join(os.environ.get(variable) or home(default), *names)


def _app_data(*names: str) -> str:
    mac = sys.platform == "darwin"
    return home("Library", "Application Support", *names) if mac else _dot_config(*names)


def desktop_apps() -> dict[str, ClientSpec]:
    # From the Microsoft Store, Claude Desktop gets an AppData of its own.
    packaged = home("AppData", "Local", "Packages")
    desktop_folders = [
        *glob.glob(os.path.join(glob.escape(packaged), "Claude_*/LocalCache/Roaming/Claude")),
        _app_data("Claude"),
    ]
    # On macOS, Zed uses ~/.config, whatever XDG_CONFIG_HOME says.
    zed = home(".config", "zed") if sys.platform == "darwin" else _dot_config("zed")
    return {
        "claude-desktop": ClientSpec(
            title="Claude Desktop",
            configs=tuple(os.path.join(f, "claude_desktop_config.json") for f in desktop_folders),
            plain_json=True,
            restart="Quit it and open it again",
        ),
        "cursor": ClientSpec(
            title="Cursor",
            program="cursor",
            configs=(home(".cursor", "mcp.json"),),
            project_config=".cursor/mcp.json",
            own_tools='For its CLI, add "Write(**)" to permissions.deny in '
            "~/.cursor/cli-config.json. In the editor, tell the agent to use Writegate's tools.",
            shell="Have it ask before it runs a command.",
        ),
        "vscode": ClientSpec(
            title="VS Code",
            program="code",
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
        "windsurf": ClientSpec(
            title="Windsurf",
            program="windsurf",
            configs=(
                # Windsurf uses this file since it became Devin Desktop.
                _dot_config("devin", "mcp_config.json"),
                home(".codeium", "windsurf", "mcp_config.json"),
            ),
            project_config=".devin/mcp_config.json",
            own_tools="Tell its agent, in a rule, to change files only with Writegate's tools.",
            shell="Have it ask before it runs a command.",
        ),
        "lm-studio": ClientSpec(
            title="LM Studio",
            program="lms",
            configs=(home(".cache", "lm-studio", "mcp.json"), home(".lmstudio", "mcp.json")),
            restart="Switch on mcp/writegate in a chat",
        ),
        "zed": ClientSpec(
            title="Zed",
            program="zed",
            configs=(os.path.join(_dot_config("Zed") if system.WINDOWS else zed, "settings.json"),),
            project_config=".zed/settings.json",
            table="context_servers",
            limit_field=("timeout", 1),
            longest=600,
            own_tools="Run `agent: manage profiles`, and switch off the tools that change files.",
            shell="Switch off its terminal tool in the same profile, or keep its prompt.",
        ),
    }
