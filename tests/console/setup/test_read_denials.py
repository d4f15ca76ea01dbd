"""`install` carries over what the client's own settings deny reading."""

import json

from console.setup.read_denials import read_denials
from tests.support.world import write_tree


def denying(*rules):
    return json.dumps({"permissions": {"deny": rules}})


def test_the_installed_server_denies_what_claude_code_denies(world):
    root = world.root / "shop [1]"
    write_tree(world.outside, {".claude/settings.json": denying("Read(*.sql)", "Read", "Read(**)")})
    project = denying("Read(./notes/**)", "Read(/plan)", f"Read(/{world.root}/*/far)", "Edit(open)")
    denied = "db/dump.sql", "notes/a", "plan", "far"
    write_tree(root, dict.fromkeys([*denied, "open", "db/plan"], "x"))
    write_tree(root, {".claude/settings.local.json": project})
    assert "denies reading 4 paths" in world.cli("install", "claude-code", root, "--yes").stderr
    entry = json.loads((world.outside / ".claude.json").read_text())["mcpServers"]["writegate"]
    agent = world.serve(*entry["args"][entry["args"].index("serve") + 1 :], roots=[])
    for path in denied:
        assert "--deny-read denies" in agent.call("read_text_file", path=path).refusal, path
    assert [agent.call("read_text_file", path=path).ok for path in ("open", "db/plan")] == [
        "x",
        "x",
    ]
    assert "Nothing was changed" in world.cli("install", "claude-code", root, "--yes").stdout


def test_each_clients_way_to_deny_is_understood(world, monkeypatch):
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    codex = """default_permissions = "mine"
        permissions.mine = { extends = "base", filesystem = { "~/notes" = "deny" } }
        permissions.unused.filesystem = { "~/other" = "deny" }
        [permissions.base]
        extends = "mine"
        [permissions.base.filesystem]
        ":workspace_roots" = { "." = "write", "**/*.sql" = "none" }"""
    opencode = {"permission": {"read": {"*": "allow", "*.sql": "deny", "/etc/x": "deny"}}}
    write_tree(world.outside, {"codex.toml": codex, "opencode.json": json.dumps(opencode)})
    write_tree(world.outside, {"zed.json": '{"private_files": ["**/*.sql"]} // mine'})
    world.write({".geminiignore": "# no\n/top\ndumps/\n!dumps/a\n\n"})
    world.write({".aiignore": "\ufeffnotes\r\n", ".qwen/settings.json": denying("Read(./a/**)")})
    write_tree(
        world.outside, {"xdg/cursor/cli-config.json": denying("Read(**/*.sql)", "Shell(rm)")}
    )
    monkeypatch.setenv("XDG_CONFIG_HOME", str(world.outside / "xdg"))
    root = world.root.as_posix()
    for name, config, globs in [
        ("codex", "codex.toml", ["~/notes", "**/*.sql"]),
        ("opencode", "opencode.json", ["**/*.sql", "/etc/x"]),
        ("zed", "zed.json", ["**/*.sql"]),
        ("cursor", "none.json", ["**/*.sql"]),
        ("qwen-code", "none.json", [f"{root}/a/**", f"{root}/**/notes"]),
        ("gemini-cli", "none.json", [f"{root}/top", f"{root}/**/dumps"]),
    ]:
        assert read_denials(name, str(world.outside / config), [str(world.root)]) == globs
