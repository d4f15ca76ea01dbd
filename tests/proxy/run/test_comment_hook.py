"""An agent under `run` gets our hook with no `install`, and is resumed in its own conversation."""

import json
import os
import tomllib

import pytest

from proxy.agents.commands import launcher_of
from proxy.agents.registry import AGENTS
from proxy.frontend import reviews
from proxy.run import comment_hook
from proxy.sandbox.home.finder import PlaceFinder
from proxy.sandbox.home.view import HomeView
from tests.support.background import ended
from tests.support.running_command import Running
from tests.support.wire import until
from tests.support.world import snapshot, write_tree

OWN_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "true"}]}
SETTINGS = {"model": "mine", "hooks": {"PostToolUse": [OWN_HOOK]}}
ID = "0a0a0a0a-1111-2222-3333-444444444444"
# It saves a conversation as Claude Code does, and runs the script in the project's `act`.
FAKE_CLAUDE = f"""#!/bin/sh
mkdir -p ~/.claude/projects/p; echo "$*" >> ~/.claude/projects/p/{ID}.jsonl
echo "$*" >> arguments
case $1 in
-p) cat > prompt; echo '{{"type": "system", "subtype": "init", "session_id": "{ID}"}}' ;;
*) . ./act ;;
esac
"""


def files_for(world, monkeypatch, name, contents=None):
    monkeypatch.setenv("HOME", home := str(world.outside))
    view = HomeView(PlaceFinder(home, {}), [], contents=contents or {})
    found = comment_hook.files_for(AGENTS[name], view)
    return {os.path.relpath(path, home): data.decode() for path, data in found.items()}


def test_the_hook_joins_the_settings_that_the_command_would_see(world, monkeypatch):
    write_tree(world.outside, {".claude/settings.json": '{"token": "made-up"}'})
    shown = {str(world.outside / ".claude/settings.json"): json.dumps(SETTINGS).encode()}
    merged = json.loads(
        files_for(world, monkeypatch, "claude-code", shown)[".claude/settings.json"]
    )
    own, ours = merged["hooks"]["PostToolUse"]
    assert (merged["model"], own) == ("mine", OWN_HOOK) and "hook claude-code" in str(ours)
    assert "token" not in merged and not merged["hooks"]["PreToolUse"]


@pytest.mark.parametrize("text", ["{", "[]", '{"hooks": 1}', '{"disableAllHooks": true}'])
def test_settings_that_take_no_hook_are_left_alone(world, monkeypatch, text):
    write_tree(world.outside, {".claude/settings.json": text})
    assert files_for(world, monkeypatch, "claude-code") == {}


def test_codex_trusts_only_the_added_hook(world, monkeypatch):
    own = {".codex/hooks.json": json.dumps(SETTINGS), ".codex/config.toml": 'model = "mine"\n'}
    write_tree(world.outside, own)
    config = tomllib.loads(files_for(world, monkeypatch, "codex")[".codex/config.toml"])
    (trusted,) = config["hooks"]["state"]
    assert config["model"] == "mine" and trusted.endswith("hooks.json:post_tool_use:1:0")


@pytest.mark.parametrize(
    ("command", "launcher"),
    [
        ("/opt/claude --model x", "/opt/claude"),
        ("env A=1 claude hello", "env A=1 claude"),
        ("npx -y @anthropic-ai/claude-code@2 -c", "npx -y @anthropic-ai/claude-code@2"),
        ("npx -p @anthropic-ai/claude-code claude -c", "npx -p @anthropic-ai/claude-code claude"),
        ("bash wrapper.sh", "claude"),
    ],
)
def test_an_agent_is_reopened_as_it_was_started(command, launcher):
    assert " ".join(launcher_of(command.split(), AGENTS["claude-code"])) == launcher


def test_a_run_whose_agent_skips_the_hook_is_resumed_at_its_end(world, bubblewrap):
    write_tree(world.outside, {".claude/settings.json": json.dumps(SETTINGS)})
    write_tree(world.base, {"bin/claude": FAKE_CLAUDE})
    (claude := world.base / "bin/claude").chmod(0o755)
    wait = "cp ~/.claude/settings.json seen; until [ -e go ]; do sleep 0.05; done"
    world.write({"act": wait})
    before = snapshot(world.outside / ".claude")["settings.json"]
    run = Running(world, "run", "--root", world.root, "--", claude, "--model", "x")
    until(world.queue)
    said = world.cli("request-changes", "--task", 1, "--reason", "Say more.").stdout
    assert "1 comment waits for the end of the run" in said
    world.write({"go": ""})
    assert "Resumed task 1 with 1 comment" in run.finish()
    assert ended(world, 1).status == "ready" and world.json("comments")[0]["sent"]

    world.cli("run", "--resume", 1, "--open-network")
    assert "--open-network" in reviews.expected_delivery(world.gate, 1).cause
    world.cli("approve", "--task", 1)
    _, headless, reopened = world.read("arguments").decode().splitlines()
    assert headless.endswith(reopened) and reopened == f"--resume {ID}"
    assert b"Say more." in world.read("prompt") and b"hook claude-code" in world.read("seen")
    assert snapshot(world.outside / ".claude")["settings.json"] == before
