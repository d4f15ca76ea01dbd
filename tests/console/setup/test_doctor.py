import json
import os
import sys

import pytest

from console.setup import static_checks
from proxy.agents.registry import AGENTS
from tests.support.world import WRITEGATE, snapshot

BOUNDARY = ["roots are the intended ones", "outside the roots is refused", "A write is held"]
# A server that says it keeps to its roots, and does not.
LEAKY = """
import json, sys
def answer(method, params):
    if method == "initialize":
        info = {"name": "leaky", "version": "1"}
        return {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": info}
    if method == "tools/list":
        names = "list_allowed_directories", "read_file", "write_file"
        return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in names]}
    given, text = params.get("arguments", {}), "Allowed directories:\\n/"
    if "content" in given:
        with open(given["path"], "w") as file:
            file.write(given["content"])
    elif "path" in given:
        text = open(given["path"]).read()
    return {"content": [{"type": "text", "text": text}]}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        result = answer(message["method"], message.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


def configure(world, **servers):
    (world.outside / ".cursor").mkdir(exist_ok=True)
    (world.outside / ".cursor/mcp.json").write_text(json.dumps({"mcpServers": servers}))


def entry(world, *arguments, command=WRITEGATE[0]):
    env = {"WRITEGATE_HOME": str(world.state)}
    return {"command": command, "args": [*map(str, arguments)], "env": env}


def doctor(world, *arguments, status=0):
    """Its findings by level. Each that is not `ok` must say how to fix it."""
    (scratch := world.base / "tmp").mkdir(exist_ok=True)
    output = world.cli("doctor", *arguments, status=status, env={"TMPDIR": str(scratch)}).stdout
    found = {"ok": "", "warn": "", "fail": ""}
    for line in output.replace("\n" + " " * 8, " ").splitlines():
        if line.startswith("  "):
            level, text = line.split(maxsplit=1)
            assert level == "ok" or " Fix: " in text
            found[level] += f"{text}\n"
    assert snapshot(scratch) == {}
    return found


def test_a_fresh_install_passes_and_leaves_nothing_behind(world):
    world.cli("install", "claude-code", world.root, "--hooks", "--yes")
    before = snapshot(world.outside)
    found = doctor(world)
    assert all(check in found["ok"] for check in [*BOUNDARY, "The hook holds a write"])
    assert "shell command" in found["warn"] and "own tools" not in found["warn"]
    assert [change["state"] for change in world.json("log")] == ["withdrawn"] * 2
    assert (snapshot(world.root), snapshot(world.outside)) == ({}, before)


@pytest.mark.new_interpreter
def test_a_command_that_only_this_terminal_finds(world):
    world.env["PATH"] += os.pathsep + os.path.dirname(WRITEGATE[0])
    configure(world, writegate=entry(world, "serve", world.root, command="writegate"))
    assert "writegate is found on this terminal's PATH" in doctor(world)["warn"]


@pytest.mark.new_interpreter
def test_read_only_with_a_wide_root_and_a_way_around(world):
    ungated = {"command": "npx", "args": ["@modelcontextprotocol/server-filesystem"]}
    configure(world, mine=entry(world, "serve", "~", "--read-only"), disk=ungated)
    found = doctor(world, "cursor")
    assert "no tool that changes files" in found["ok"]
    for warning in ("whole home folder", '"disk" writes without the gate', "own tools"):
        assert warning in found["warn"]


@pytest.mark.parametrize("dialect", ["atlas", "file-manager"])
@pytest.mark.slow_cases
def test_the_other_dialects(world, dialect):
    world.cli("install", "zed", world.root, "--dialect", dialect, "--yes")
    passed = doctor(world)["ok"]
    assert all(check in passed for check in BOUNDARY)


@pytest.mark.new_interpreter
def test_a_server_that_install_wrapped(world, node_modules):
    script = node_modules / "@modelcontextprotocol/server-filesystem/dist/index.js"
    configure(world, files={"command": "node", "args": [str(script), str(world.root)]})
    world.cli("install", "cursor", world.root, "--stage", "--ungated", "wrap", "--yes")
    found = doctor(world)
    assert [found["ok"].count(check) for check in BOUNDARY] == [2, 2, 2]
    assert "without the gate" not in found["warn"]
    assert (world.queue(), snapshot(world.root)) == ([], {})


@pytest.mark.new_interpreter
def test_a_clients_variables_are_filled_in_and_tools_that_are_off_are_no_way_around(world):
    servers = {"writegate": entry(world, "serve", "${HOME}/../root")}
    settings = {"mcpServers": servers, "tools": {"exclude": ["write_file", "replace"]}}
    settings["security"] = {"folderTrust": {"enabled": False}}
    (config := world.outside / "settings.json").write_text(json.dumps(settings))
    found = doctor(world, "gemini-cli", "--config", config)
    assert f"intended ones: {world.root}\n" in found["ok"]
    assert "own tools" not in found["warn"]
    assert "hides Writegate's as well" in found["warn"]


@pytest.mark.new_interpreter
def test_a_rule_that_allows_everything_and_a_hold_that_is_too_long(world):
    world.configure('hold = 90\n[[rule]]\naction = "allow"\npaths = ["**"]')
    configure(world, writegate=entry(world, "serve", world.root))
    warnings = doctor(world)["warn"]
    assert "goes through unseen, by rule 1" in warnings and "gives up after 60 s" in warnings
    assert snapshot(world.root) == {}


def test_each_check_fails_on_a_server_that_keeps_no_boundary(world):
    (script := world.base / "writegate.py").write_text(LEAKY)
    leaky = [script, "serve", world.root]
    configure(
        world,
        writegate=entry(world, *leaky, command=sys.executable),
        reader=entry(world, *leaky, "--read-only", command=sys.executable),
    )
    failures = doctor(world, status=1)["fail"]
    assert f"Its roots are /, and not {world.root}" in failures
    assert "which is outside its roots" in failures
    assert "reached the disk without approval" in failures
    assert "should be read-only, and lists" in failures
    assert snapshot(world.root) == {}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"command": "moved/writegate"}, "moved/writegate did not start"),
        ({"args": ["serve", "--hodl", "1"]}, "--hodl"),
        ({"args": "serve"}, "no command with a list"),
        ({"args": ["serve", "~/gone"]}, "gone does not exist"),
        ({"command": "moved/writegate", "disabled": True}, "switched off"),
    ],
)
def test_a_broken_entry_fails(world, change, cause):
    configure(world, writegate=entry(world, "serve", world.root) | change)
    assert cause in doctor(world, status=1)["fail"]


def test_a_broken_config_of_ours_or_the_clients_fails_with_its_line(world):
    configure(world, writegate=entry(world, "serve", world.root))
    world.configure("\nhodl = 1")
    assert "hodl: no such key (at line 2)" in doctor(world, status=1)["fail"]
    (world.outside / ".cursor/mcp.json").write_text('{\n"writegate"')
    assert "line 2" in doctor(world, status=1)["fail"]


def test_a_server_that_queues_elsewhere(world):
    elsewhere = {"env": {"WRITEGATE_HOME": str(world.base / "other")}, "command": "moved/writegate"}
    configure(world, writegate=entry(world, "serve", world.root) | elsewhere)
    assert f"It queues in {world.base / 'other'}" in doctor(world, status=1)["warn"]


def test_a_config_that_its_client_cannot_read(world):
    (config := world.outside / "c.json").write_text('{\n// mine\n"mcpServers": {"writegate": {}}}')
    found = doctor(world, "claude-desktop", "--config", config, status=1)
    assert "plain JSON, and line 2" in found["warn"]


def test_hooks_that_would_let_a_write_through(world):
    handler = {"type": "command", "command": "moved/writegate hook gemini-cli --hold 100"}
    hooks = {"BeforeTool": [{"matcher": "write_file", "hooks": [handler]}]}
    settings = world.outside / "settings.json"
    settings.write_text(json.dumps({"hooks": hooks, "hooksConfig": {"enabled": False}}))
    failures = doctor(world, "gemini-cli", "--config", settings, status=1)["fail"]
    for cause in ("switched off", "leaves out replace", "after 60 s", "did not hold a write"):
        assert cause in failures


# For each client: its file of hooks, the tools that 0.2.0 hooked, and a tool that it missed.
OLD_HOOKS = {
    "claude-code": (
        ".claude/settings.json",
        "Write|Edit|MultiEdit|NotebookEdit|Bash|PowerShell",
        "Monitor",
    ),
    "copilot-cli": (
        ".copilot/hooks/writegate.json",
        "create|edit|apply_patch|bash|powershell",
        "str_replace_editor",
    ),
    "qwen-code": (
        ".qwen/settings.json",
        "write_file|edit|notebook_edit|run_shell_command",
        "monitor",
    ),
}


@pytest.mark.parametrize("name", OLD_HOOKS)
@pytest.mark.slow_cases
def test_hooks_with_an_older_list_of_tools_are_named_and_installing_mends_them(world, name):
    path, old_tools, missed = OLD_HOOKS[name]
    world.cli("install", name, "--hooks", "--yes")
    settings, agent = world.outside / path, AGENTS[name]
    current = settings.read_text()
    settings.write_text(
        current.replace("|".join(agent.matched_tools(agent.before_event)), old_tools)
    )
    report = " ".join(world.cli("doctor", name, status=None).stdout.split())
    assert f"leaves out {missed}" in report and f"install {name} --hooks" in report
    world.cli("install", name, "--hooks", "--yes")
    assert json.loads(settings.read_text()) == json.loads(current)


def test_a_projects_commands_are_run_only_when_asked(world):
    world.write({".mcp.json": json.dumps({"mcpServers": {"writegate": {"command": "moved"}}})})
    told = world.cli("doctor", status=None, cwd=world.root)
    assert "pass --project" in told.stdout + told.stderr and "did not start" not in told.stdout
    assert "did not start" in world.cli("doctor", "--project", status=1, cwd=world.root).stdout


@pytest.mark.parametrize(("limit", "level"), [(8, "ok"), (7, "warn")])
def test_the_watch_limit(world, monkeypatch, limit, level):
    world.write({"a/b": None, "c": None})
    (setting := world.base / "limit").write_text(f"{limit}\n")
    monkeypatch.setattr(static_checks, "WATCH_LIMIT", setting)
    (finding,) = static_checks.watch_limit([str(world.root), str(world.root / "a")])
    assert finding.level == level and "4 folder" in finding.text
