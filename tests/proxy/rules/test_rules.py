import json

import pytest

from proxy.gate import access
from tests.support.world import Symlink, edit


def rule(action, *paths, kinds=None):
    text = f'[[rule]]\naction = "{action}"\npaths = {json.dumps(paths)}\n'
    return text + (f"kinds = {json.dumps(kinds)}\n" if kinds else "")


@pytest.fixture
def agent(world):
    world.write({"docs/a.md": "a\n", "src/a.py": "a\n", "keys/key": "hunter2\n"})
    return world.serve("--hold", "0")


def outcome(agent, tool, **arguments):
    reply = agent.call(tool, **arguments)
    return "allow" if not reply.failed else "ask" if "Not written yet" in reply.text else "deny"


def writing(agent, path):
    return outcome(agent, "append_text_file", path=path, content=f"{path}\n")


def test_rules_take_effect_without_a_restart_or_a_console(world, agent):
    assert writing(agent, "docs/one.md") == "ask"
    world.configure(rule("allow", "docs/**", kinds=["write"]))
    assert writing(agent, "docs/deep/.two.md") == "allow"
    assert world.read("docs/deep/.two.md") == b"docs/deep/.two.md\n"
    assert world.json("log")[0]["decided_by"] == "rule 1"
    assert outcome(agent, "delete_path", path="docs/a.md") == "ask"
    assert writing(agent, "src/docs/a.md") == writing(agent, "docs-old/a.md") == "ask"
    world.configure("")
    assert writing(agent, "docs/three.md") == "ask"


def test_deny_beats_ask_and_ask_beats_allow(world, agent):
    world.configure(rule("allow", "**") + rule("ask", "src") + rule("deny", "**/*.lock"))
    assert [writing(agent, p) for p in ("a", "src/b", "src/c.lock")] == ["allow", "ask", "deny"]


def test_a_rule_matches_a_name_in_either_unicode_form(world, agent):
    world.configure(rule("deny", "cafe\u0301/**", "thé/**"))
    assert writing(agent, "café/a") == writing(agent, "the\u0301/a") == "deny"


def test_a_denied_change_is_logged_and_names_its_rule(world, agent):
    number, _ = world.held(agent, "delete_path", path="src/a.py")
    world.configure(rule("deny", f"{world.root}/src/**", kinds=["delete"]))
    assert "Rule 1 denies" in agent.call("delete_path", path="src", recursive=True).refusal
    assert "Rule 1 denies" in world.cli("approve", number, status=1).stderr
    assert {(e["state"], e["decided_by"]) for e in world.json("log")} == {("rejected", "rule 1")}


def test_an_allow_must_cover_every_path_but_implied_parents(world, agent):
    world.configure(rule("allow", "docs/**/*.md", "tmp/**"))
    world.write({"docs/link.md": Symlink("../src/a.py"), "docs/mixed/b.txt": ""})
    assert writing(agent, "docs/new/folder/b.md") == "allow"
    assert writing(agent, "docs/link.md") == writing(agent, "docs/../src/b.md") == "ask"
    assert outcome(agent, "move_file", source="src/a.py", destination="tmp/a.py") == "ask"
    assert outcome(agent, "move_file", source="docs/a.md", destination="src/a.md") == "ask"
    assert outcome(agent, "delete_path", path="docs/mixed", recursive=True) == "ask"
    assert outcome(agent, "move_file", source="docs/a.md", destination="tmp/a.md") == "allow"


def test_a_denied_write_is_not_done_by_a_move_or_inside_a_folder(world, agent):
    world.configure(rule("deny", "**/*.py", kinds=["write", "delete"]))
    assert outcome(agent, "move_file", source="docs/a.md", destination="b.py") == "deny"
    assert outcome(agent, "copy_path", **{"from": "src", "to": "lib"}) == "deny"
    assert outcome(agent, "delete_path", path="src", recursive=True) == "deny"


def test_a_denied_read_is_unreadable_by_every_route(world, agent):
    world.configure(rule("deny", "keys/key", kinds=["read"]))
    world.write({"link": Symlink("keys/key"), "door": Symlink("keys")})
    for path in ("keys/key", "link", "door/key"):
        for tool, arguments in (
            ("read_text_file", {"path": path}),
            ("read_media_file", {"path": path}),
            ("edit_file", {"path": path, "edits": edit("hunter", "x"), "dryRun": True}),
            ("edit_file", {"path": path, "edits": edit("no match", "x")}),
            ("write_file", {"path": path, "content": "hunter2\n"}),
            ("copy_path", {"from": path, "to": "copy"}),
        ):
            assert "denies read" in agent.call(tool, **arguments).refusal
        assert "hunter2" not in agent.call("read_multiple_files", paths=[path]).text
    for path in ("keys", "keys/key"):
        assert "denies read" in agent.call("move_file", source=path, destination="x").refusal
        assert "denies read" in agent.call("copy_path", **{"from": path, "to": "x"}).refusal
    for path in (".", "keys", "door", "link"):
        assert "hunter2" not in agent.call("search_text", path=path, pattern="hunter").text


def test_a_read_can_be_asked_about(world):
    world.write({"key": "hunter2"})
    world.configure(rule("ask", "key", kinds=["read"]))
    agent = world.serve()
    assert "hunter2" not in agent.call("search_text", path=".", pattern="hunter").text
    number, sent = world.held(agent, "read_text_file", path="key")
    world.cli("reject", number)
    assert "hunter2" not in sent.reply().refusal
    assert world.approved(agent, "read_text_file", path="key").ok == "hunter2"


def test_a_broken_config_allows_nothing_keeps_denying_and_names_its_line(world, agent):
    good = rule("allow", "**") + rule("deny", "keys")
    world.configure(good)
    assert writing(agent, "a") == "allow"
    world.configure(good + "[[rule]]\naction = allow\n")
    assert writing(agent, "b") == "ask"
    assert agent.call("read_text_file", path="keys/key").refusal
    assert "line 8" in world.cli("pending").stderr
    assert "line 8" in world.serve().call("read_text_file", path="keys/key").refusal


def test_a_config_inside_a_root_is_not_obeyed(world, agent):
    world.write({name: rule("allow", "**") for name in ("config.toml", ".writegate/config.toml")})
    assert writing(agent, "a") == "ask"
    (world.state / "config.toml").symlink_to(world.root / "config.toml")
    assert writing(agent, "b") == "ask"
    assert "Access denied" in agent.call("write_file", path="config.toml", content="").refusal


def test_a_grant_covers_one_agents_unmarked_writes_under_one_folder(world, agent):
    (connected,) = world.gate.agents.connected()
    access.grant(world.gate, connected.id, str(world.root / "docs"))
    assert "granted" in world.cli("roots").stdout
    assert writing(agent, "docs/new/b.md") == "allow"
    assert world.json("log")[0]["decided_by"] == "grant"
    assert writing(agent, "src/b.py") == writing(agent, "docs/.env") == "ask"
    assert outcome(agent, "write_file", path="docs/c.md", content="a\u202eb") == "ask"
    assert outcome(agent, "delete_path", path="docs/a.md") == "ask"
    assert writing(world.serve("--hold", "0"), "docs/d.md") == "ask"
    access.revoke_grant(world.gate, connected.id, str(world.root / "docs"))
    assert writing(agent, "docs/e.md") == "ask"


def test_an_empty_folder_in_a_copy_is_not_taken_for_an_implied_parent(world, agent):
    world.write({"template/b.md": "", "template/build": None})
    world.configure(rule("allow", "docs/*.md"))
    assert outcome(agent, "copy_path", **{"from": "template", "to": "docs"}) == "ask"


def test_a_grant_does_not_cover_a_marked_file_under_another_name(world, agent):
    world.write({".env": "KEY=1", ".git/hooks": Symlink("../docs")})
    world.configure(rule("allow", ".env", kinds=["read"]))
    access.grant(world.gate, 1, str(world.root / "docs"))
    assert writing(agent, ".git/hooks/pre-commit") == "ask"
    assert outcome(agent, "copy_path", **{"from": ".env", "to": "docs/env.txt"}) == "ask"


def test_a_name_with_brackets_can_be_denied(world, agent):
    world.configure(rule("deny", "app/[[]id]"))
    assert writing(agent, "app/[id]/page.tsx") == "deny"
