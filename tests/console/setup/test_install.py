import codecs
import json
import os
import sys
import tomllib

import pytest

from tests.support.running_command import Running
from tests.support.wire import until
from tests.support.world import WRITEGATE, snapshot

APP_DATA = "Library/Application Support" if sys.platform == "darwin" else ".config"
CODEX = {"startup_timeout_sec": 30, "required": True, "default_tools_approval_mode": "approve"}
COPILOT = {"type": "local", "tools": ["*"], "timeout": 60000}
# Each client's file, its table of servers, the hold that suits it, and what else it needs.
CLIENTS = {
    "claude-desktop": (f"{APP_DATA}/Claude/claude_desktop_config.json", "mcpServers", 45, {}),
    "claude-code": (".claude.json", "mcpServers", 45, {"type": "stdio"}),
    "cursor": (".cursor/mcp.json", "mcpServers", 45, {}),
    "vscode": (f"{APP_DATA}/Code/User/mcp.json", "servers", 300, {"type": "stdio"}),
    "windsurf": (".codeium/windsurf/mcp_config.json", "mcpServers", 45, {}),
    "lm-studio": (".lmstudio/mcp.json", "mcpServers", 45, {}),
    "gemini-cli": (".gemini/settings.json", "mcpServers", 300, {"trust": True}),
    "qwen-code": (".qwen/settings.json", "mcpServers", 300, {"trust": True}),
    "codex": (".codex/config.toml", "mcp_servers", 45, CODEX),
    "copilot-cli": (".copilot/mcp-config.json", "mcpServers", 45, COPILOT),
    "zed": (".config/zed/settings.json", "context_servers", 45, {}),
}
OTHER = '{\n  // mine\n  "mcpServers": {\n    "git": {"command": "git-mcp"},\n  },\n}\n'
CUT = ["--max-reply", "100000"]
FILES = ["npx", "-y", "@modelcontextprotocol/server-filesystem"]


def load(path):
    return (tomllib if path.suffix == ".toml" else json).loads(path.read_text())


def saved(world, name, content):
    path = world.outside / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.fixture
def config(world):
    return saved(world, ".cursor/mcp.json", OTHER)


@pytest.fixture
def ungated(world):
    entry = {"command": FILES[0], "args": [*FILES[1:], str(world.root)], "env": {"A": "1"}}
    return saved(world, ".cursor/mcp.json", json.dumps({"mcpServers": {"disk": entry}}, indent=2))


@pytest.mark.parametrize("client", CLIENTS)
def test_each_client_gets_its_entry_once_and_loses_it_again(world, client):
    name, table, hold, fields = CLIENTS[client]
    world.cli("install", client, "../root", "--yes")
    assert load(world.outside / name) == {
        table: {
            "writegate": {
                "command": WRITEGATE[0],
                "args": ["serve", str(world.root), "--hold", str(hold), *CUT],
                "env": {"WRITEGATE_HOME": str(world.state)},
                **fields,
            }
        }
    }
    before = snapshot(world.outside)
    assert "Nothing was changed" in world.cli("install", client, world.root).stdout
    assert snapshot(world.outside) == before
    world.cli("uninstall", client, "--yes")
    assert load(world.outside / name) == {}


@pytest.mark.new_interpreter
def test_the_entry_starts_from_any_folder_with_nothing_but_its_own_environment(world):
    world.cli("install", "cursor", world.root, "--no-delete", "--yes")
    entry = load(world.outside / ".cursor/mcp.json")["mcpServers"]["writegate"]
    bare = ["env", "-i", f"HOME={world.outside}", *(f"{k}={v}" for k, v in entry["env"].items())]
    agent = world.spawn(*bare, entry["command"], *entry["args"]).handshake()
    assert "delete_path" not in agent.tools()
    assert world.approved(agent, "write_file", path="a.txt", content="hi").ok
    assert world.read("a.txt") == b"hi"


def test_the_usual_state_folder_is_not_written_down(world):
    world.cli("install", "cursor", world.root, "--yes", env={"WRITEGATE_HOME": ""})
    assert "env" not in load(world.outside / ".cursor/mcp.json")["mcpServers"]["writegate"]


@pytest.mark.parametrize(
    ("flags", "answer", "status"), [([], "n\n", 1), ([], "", 1), (["--print"], "y\n", 0)]
)
def test_nothing_is_saved_without_a_yes(world, config, flags, answer, status):
    before = snapshot(world.outside)
    result = world.cli("install", "cursor", world.root, *flags, input=answer, status=status)
    assert '+    "writegate": {' in result.stdout
    assert snapshot(world.outside) == before


def test_a_backup_is_kept_and_uninstalling_restores_every_byte(world):
    original = codecs.BOM_UTF8 + OTHER.replace("\n", "\r\n").encode()
    config = saved(world, ".cursor/mcp.json", original)
    config.chmod(0o600)
    world.cli("install", "cursor", world.root, input="y\n")
    (backup,) = config.parent.glob("*.bak")
    assert backup.read_bytes() == original != config.read_bytes()
    assert {path.stat().st_mode & 0o777 for path in (config, backup)} == {0o600}
    world.cli("uninstall", "cursor", input="y\n")
    assert config.read_bytes() == backup.read_bytes() == original
    assert "is not in" in world.cli("uninstall", "cursor").stdout


def test_uninstalling_keeps_what_was_added_since(world, config):
    world.cli("install", "cursor", world.root, "--yes")
    config.write_text(config.read_text().replace("// mine", "// mine, edited"))
    world.cli("uninstall", "cursor", "--yes")
    assert config.read_text() == OTHER.replace("// mine", "// mine, edited")


@pytest.mark.parametrize(
    ("client", "flags", "text"),
    [
        ("cursor", [], '{\n  "mcpServers": {\n    // "old": {}\n  }\n}\n'),
        ("codex", [], '[mcp_servers]\n# old = {command = "x"}\n'),
        (
            "gemini-cli",
            ["--hooks"],
            '{\n  "hooks": {\n    "AfterTool": [\n      // old\n    ]\n  }\n}',
        ),
    ],
)
def test_uninstalling_keeps_a_table_that_holds_only_comments(world, client, flags, text):
    config = saved(world, CLIENTS[client][0], text)
    world.cli("install", client, world.root, *flags, "--yes")
    config.write_text(config.read_text().replace("old", "older", 1))
    world.cli("uninstall", client, "--yes")
    assert config.read_text() == text.replace("old", "older")


def test_stray_text_after_a_toml_value_is_named_in_plain_words(world):
    saved(world, ".codex/config.toml", 'model = "o3" o4\n')
    message = world.cli("install", "codex", world.root, status=1).stderr
    assert "end of document after a statement (at line 1, column 14)" in message


def test_the_persons_own_limit_on_replies_stands(world):
    def installed(*flags):
        world.cli("install", "cursor", world.root, *flags, "--yes")
        return load(world.outside / ".cursor/mcp.json")["mcpServers"]["writegate"]["args"][4:]

    assert installed("--max-reply", "0") == ["--max-reply", "0"]
    world.configure("max-reply = 5000")
    assert installed() == []
    wrapping = ("install", "cursor", world.root, "--max-reply", "900", "--", "server")
    assert "wrapped server" in world.cli(*wrapping, status=2).stderr


def test_installing_again_changes_the_command_and_keeps_the_persons_own_fields(world):
    entry = {"command": "gone", "args": [], "env": {"A": "1"}, "trust": True}
    config = saved(world, ".gemini/settings.json", json.dumps({"mcpServers": {"writegate": entry}}))
    world.cli("install", "gemini-cli", world.root, "--hold", "900", "--read-only", "--yes")
    assert load(config)["mcpServers"]["writegate"] == {
        "command": WRITEGATE[0],
        "args": ["serve", str(world.root), "--hold", "900", *CUT, "--read-only"],
        "env": {"A": "1", "WRITEGATE_HOME": str(world.state)},
        "trust": True,
        "timeout": 915_000,
    }


def test_a_config_that_is_a_link_stays_one(world):
    real = saved(world, "dotfiles/mcp.json", "{}")
    (world.outside / ".cursor").mkdir()
    (link := world.outside / ".cursor/mcp.json").symlink_to(real)
    world.cli("install", "cursor", world.root, "--yes")
    assert link.is_symlink()
    assert "writegate" in load(real)["mcpServers"]


def test_a_config_that_changes_while_the_question_stands_is_left_alone(world, config):
    asking = Running(world, "install", "cursor", world.root)
    until(lambda: "Save this?" in asking.output())
    config.write_text("{}")
    asking.send(b"y\n")
    assert "changed meanwhile" in asking.finish(status=1)
    assert os.listdir(config.parent) == ["mcp.json"]
    assert config.read_text() == "{}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n  "a": 1\n  "b": 2\n}', "line 3"),
        (r'{"a": "C:\Users"}', "not doubled"),
        ('{"mcpServers": ["a"]}', '"mcpServers" should hold'),
    ],
)
@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_a_broken_config_is_left_alone(world, command, text, cause):
    config = saved(world, ".cursor/mcp.json", text)
    folders = [world.root] if command == "install" else []
    message = world.cli(command, "cursor", *folders, "--yes", status=1).stderr
    assert cause in message and str(config) in message
    assert (os.listdir(config.parent), config.read_text()) == (["mcp.json"], text)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["cursor"], 2, "at least one DIR"),
        (["claude-code", "--hooks", "--read-only"], 2, "at least one DIR"),
        (["cursor", "../root/$HOME"], 1, "start of a variable"),
        (["cursor", ".", "--pass-tool", "x"], 2, "need a `-- COMMAND`"),
        (["cursor", "missing"], 1, "missing does not exist"),
        (["cursor", ".", "--hold", "soon"], 2, "--hold"),
        (["cursor", ".", "--hooks"], 2, "Only these have hooks: claude-code, codex"),
        (["lm-studio", ".", "--project"], 2, "no config for a project"),
        (["emacs", "."], 2, "claude-desktop"),
    ],
)
def test_bad_arguments(world, arguments, status, cause):
    world.write({"$HOME": None})
    assert cause in world.cli("install", *arguments, "--yes", status=status).stderr
    assert not os.listdir(world.outside)


def test_it_warns_of_a_wide_root_and_of_a_hold_that_is_too_long(world):
    warnings = world.cli("install", "cursor", "~", "--hold", "90", "--print").stderr
    assert "whole home folder" in warnings and "gives up on a call after 60 s" in warnings
    saved(world, CLIENTS["zed"][0], '{"context_servers": {"writegate": {"enabled": false}}}')
    warnings = world.cli("install", "zed", world.root, "--hold", "900", "--print").stderr
    assert "after 600 s" in warnings and "switched off" in warnings


def test_it_recommends_hooks_only_while_there_are_none(world):
    assert "--hooks" in world.cli("install", "claude-code", world.root, "--yes").stdout
    world.cli("install", "claude-code", "--hooks", "--yes")
    assert "--hooks" not in world.cli("install", "claude-code", world.root, "--stage", "-y").stdout


@pytest.mark.parametrize(
    ("arguments", "env", "expected"),
    [
        (["vscode", "--project"], {}, ".vscode/mcp.json"),
        (["cursor", "--config", "my.json"], {}, "my.json"),
        (["codex"], {"CODEX_HOME": "cx"}, "cx/config.toml"),
        (["windsurf"], {}, ".config/devin/mcp_config.json"),
    ],
)
def test_other_places(world, arguments, env, expected):
    (world.outside / ".config/devin").mkdir(parents=True)
    world.cli("install", *arguments, world.root, "--yes", env=env)
    assert "writegate" in (world.outside / expected).read_text()


def test_an_ungated_server_is_kept_unless_the_person_says_otherwise(world, ungated):
    assert '"disk" lets the agent write' in world.cli("install", "cursor", "../root", "-y").stderr
    assert list(load(ungated)["mcpServers"]) == ["disk", "writegate"]
    world.cli("install", "cursor", world.root, input="replace\ny\n")
    assert list(load(ungated)["mcpServers"]) == ["writegate"]


def test_an_ungated_server_is_wrapped_and_unwrapped(world, ungated):
    original = ungated.read_bytes()
    world.cli("install", "cursor", world.root, input="wrap\ny\n")
    assert load(ungated)["mcpServers"]["disk"] == {
        "command": WRITEGATE[0],
        "args": ["serve", str(world.root), "--hold", "45", "--", *FILES, str(world.root)],
        "env": {"A": "1", "WRITEGATE_HOME": str(world.state)},
    }
    assert "Nothing was changed" in world.cli("install", "cursor", world.root).stdout
    ungated.write_text(ungated.read_text() + "\n")
    world.cli("uninstall", "cursor", "--yes")
    assert ungated.read_bytes() == original + b"\n"


@pytest.mark.parametrize(
    ("theirs", "roots"),
    [
        (["${workspaceFolder}"], ["${workspaceFolder}"]),
        (["."], ["."]),
        (["~/notes", "/unplugged"], ["~/notes", "/unplugged"]),
        (["/inside/a/container"], None),
    ],
)
def test_a_wrapped_server_keeps_its_own_folders(world, theirs, roots):
    (world.outside / "notes").mkdir()
    entry = {"command": " ".join(FILES + theirs)}  # on one line, as Cursor allows
    config = saved(world, ".cursor/mcp.json", json.dumps({"mcpServers": {"disk": entry}}))
    warnings = world.cli("install", "cursor", world.root, "--ungated", "wrap", "--yes").stderr
    assert ("so it gets each DIR" in warnings) == (roots is None)
    roots = [root.replace("~", str(world.outside)) for root in roots or [str(world.root)]]
    arguments = load(config)["mcpServers"]["disk"]["args"]
    assert arguments == ["serve", *roots, "--hold", "45", "--", *FILES, *theirs]


def test_wrapped_servers_follow_a_writegate_that_has_moved(world, ungated):
    world.cli("install", "cursor", world.root, "--ungated", "wrap", "--yes")
    wrapped = ungated.read_text()
    ungated.write_text(wrapped.replace(WRITEGATE[0], "/gone/writegate"))
    world.cli("install", "cursor", world.root, "--yes")
    assert ungated.read_text() == wrapped


@pytest.mark.parametrize(
    ("client", "name"),
    [("claude-code", ".claude/settings.json"), ("gemini-cli", ".gemini/settings.json")],
)
def test_hooks_go_beside_the_persons_own_and_come_out_again(world, client, name):
    event, units = ("PreToolUse", 1) if client == "claude-code" else ("BeforeTool", 1000)
    theirs = {"matcher": "Bash", "hooks": [{"type": "command", "command": "audit"}]}
    settings = saved(world, name, json.dumps({"hooks": {event: [theirs]}}, indent=2))
    original = settings.read_bytes()
    world.cli("install", client, "--hooks", "--yes")
    world.cli("install", client, "--hooks", "--hold", "120", "--yes")
    first, ours = load(settings)["hooks"][event]
    (handler,) = ours["hooks"]
    assert first == theirs
    assert handler["command"].endswith(f"{WRITEGATE[0]} hook {client} --hold 120 || exit 2")
    assert handler["timeout"] == 180 * units
    assert "Nothing was changed" in world.cli("install", client, "--hooks", "--hold", "120").stdout
    world.cli("uninstall", client, "--yes")
    assert settings.read_bytes() == original


def test_a_server_named_after_two_dashes_is_wrapped(world):
    command = ["cursor", world.root, "--pass-tool", "stat", "-y", "--", "bin/fs", "--yes"]
    assert "--stage cannot" in world.cli("install", "--stage", *command, status=2).stderr
    world.cli("install", *command)
    arguments = load(world.outside / ".cursor/mcp.json")["mcpServers"]["writegate"]["args"]
    wrapped = [str(world.outside / "bin/fs"), "--yes"]
    assert arguments[2:] == ["--hold", "45", "--pass-tool", "stat", "--", *wrapped]


def test_ollama_gets_a_recipe_and_no_file(world):
    recipe = world.cli("install", "ollama", world.root, "--read-only").stdout
    assert (
        f"-- {WRITEGATE[0]} serve {world.root} --hold 45 --max-reply 100000 --read-only\n" in recipe
    )
    assert "mcpo==0.0.20 --host 127.0.0.1" in recipe
    assert not os.listdir(world.outside)
