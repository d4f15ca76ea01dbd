"""What `install` sets in a client beside the server and the hooks, and `install` with no client."""

import json
import sys

import pytest

from proxy.agents.registry import AGENTS, clients
from tests.console.setup.test_install import load, saved
from tests.support.world import WRITEGATE, snapshot

MINE = {
    ".claude/settings.json": '{\n  "permissions": {"allow": ["Bash(ls)"]}\n}\n',
    ".codex/config.toml": '# mine\nmodel = "m"\n',
    ".codex/hooks.json": '{"hooks": {"PreToolUse": [{"hooks": [{"command": "mine"}]}]}}\n',
    ".copilot/mcp-config.json": '{"mcpServers": {"git": {"command": "git-mcp"}}}\n',
    ".gemini/settings.json": '{\n  // mine\n  "general": {"vimMode": true}\n}\n',
    ".config/opencode/opencode.jsonc": '{\n  // mine\n  "model": "m",\n}\n',
    ".qwen/settings.json": '{"general": {"vimMode": true}}\n',
    ".claude.json": '{"numStartups": 3}\n',
}


def files(world):
    found = snapshot(world.outside).items()
    return {name: data for name, (_, data) in found if data and not name.endswith(".bak")}


@pytest.fixture
def bare(world):
    """No client of this machine's is on its PATH."""
    world.env["PATH"] = str(world.base / "bin")
    return world


@pytest.mark.parametrize("name", AGENTS)
def test_uninstall_leaves_each_file_as_it_was(world, name):
    for path, text in MINE.items():
        saved(world, path, text)
    before = files(world)
    world.cli("install", name, world.root, "--hooks", "--yes")
    assert files(world) != before
    assert "Nothing was changed" in world.cli("install", name, world.root, "--hooks").stdout
    world.cli("uninstall", name, "--yes")
    assert files(world) == before


@pytest.mark.parametrize("name", ["gemini-cli", "opencode"])
def test_uninstall_takes_back_what_went_with_hooks_that_were_removed_by_hand(world, name):
    world.cli("install", name, "--hooks", "--yes")
    path = next(world.outside.rglob("*.json"))
    path.write_text(json.dumps(load(path) | {"hooks": {}}))
    world.cli("uninstall", name, "--yes")
    left = files(world)
    assert not any(b"auto_edit" in data or b"Written by" in data for data in left.values()), left


def test_opencode_has_its_command_as_one_list(world):
    world.cli("install", "opencode", world.root, "--yes")
    entry = load(world.outside / ".config/opencode/opencode.json")["mcp"]["writegate"]
    assert entry["command"][:3] == [WRITEGATE[0], "serve", str(world.root)]
    assert entry["environment"] == {"WRITEGATE_HOME": str(world.state)}


def test_a_wrapped_server_keeps_the_clients_prompt(world):
    settings = world.outside / ".claude/settings.json"
    world.cli("install", "claude-code", world.root, "--yes")
    assert load(settings) == {"permissions": {"allow": ["mcp__writegate"]}}
    world.cli("install", "claude-code", world.root, "--yes", "--", "any-server")
    assert load(settings) == {}


def test_a_prompt_that_the_person_asked_for_stays(world):
    chosen = {"general": {"defaultApprovalMode": "plan"}}
    servers = {"mcpServers": {"writegate": {"trust": False}}}
    path = saved(world, ".gemini/settings.json", json.dumps(chosen | servers))
    world.cli("install", "gemini-cli", world.root, "--hooks", "--yes")
    assert load(path)["general"] == chosen["general"]
    assert load(path)["mcpServers"]["writegate"]["trust"] is False


def test_with_no_client_each_that_is_here_is_offered(bare):
    saved(bare, ".cursor/mcp.json", "{}")
    saved(bare, "../bin/qwen", "").chmod(0o755)
    said = bare.cli("install", input="y\ny\nn\n", cwd=bare.root).stdout
    assert "Found Qwen Code, Cursor." in said
    assert f"Set up Qwen Code for {bare.root}, with hooks?" in said
    settings = load(bare.outside / ".qwen/settings.json")
    assert str(bare.root) in settings["mcpServers"]["writegate"]["args"] and settings["hooks"]
    assert load(bare.outside / ".cursor/mcp.json") == {}


def test_one_broken_config_does_not_keep_the_others_from_being_set_up(bare):
    saved(bare, ".codex/config.toml", "[")
    config = saved(bare, ".cursor/mcp.json", "{}")
    assert "config.toml" in bare.cli("install", bare.root, "--yes", status=1).stderr
    assert str(bare.root) in load(config)["mcpServers"]["writegate"]["args"]


def test_with_no_client_here_it_says_so(bare):
    assert "No client was found" in bare.cli("install", status=1).stderr
    assert "Invalid value" in bare.cli("install", "cursr", status=2).stderr


@pytest.mark.parametrize(("platform", "folder"), [("linux", "xdg"), ("darwin", ".config")])
def test_zed_follows_xdg_config_home_only_on_linux(world, monkeypatch, platform, folder):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(world.outside / "xdg"))
    monkeypatch.setattr(sys, "platform", platform)
    assert clients()["zed"].config() == str(world.outside / folder / "zed/settings.json")
