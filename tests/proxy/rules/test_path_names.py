"""A `deny` or an `ask` holds under every name of a file, and however its glob was typed."""

import os
import subprocess

import pytest

from proxy.change.records import Agent
from proxy.util.errors import Refusal
from tests.proxy.rules.test_rules import outcome, rule, writing
from tests.support.servers import Toy
from tests.support.world import Symlink, edit

LINKED = {
    "vault/dev": "hunter2\n",
    "vault/open": "open\n",
    ".env": Symlink("vault/dev"),
    "alias": Symlink(".env"),
    "door": Symlink("vault"),
}


def is_denied(world, path):
    scope = world.gate.scope_of(Agent(name="tester", roots=(str(world.root),)))
    try:
        scope.resolve_readable(path)
    except Refusal as refusal:
        assert "denies read" in str(refusal)
        return True
    return False


@pytest.mark.parametrize("flags", [[], ["--stage"]])
def test_a_denied_link_is_unreadable_by_every_route(world, flags):
    world.write(LINKED)
    world.configure(rule("deny", "**/.env", "door/dev", kinds=["read"]))
    agent = world.serve(*flags)
    for path in (".env", "alias", "door/dev", "vault/../.env", "door/../door/./dev"):
        for tool, arguments in (
            ("read_text_file", {"path": path}),
            ("read_media_file", {"path": path}),
            ("get_file_info", {"path": path}),
            ("search_text", {"path": path, "pattern": "hunter"}),
            ("edit_file", {"path": path, "edits": edit("hunter", "x"), "dryRun": True}),
            ("write_file", {"path": path, "content": "hunter2\n"}),
            ("copy_path", {"from": path, "to": "copy"}),
            ("copy_path", {"from": "vault/open", "to": path, "overwrite": True}),
        ):
            assert "denies read" in agent.call(tool, **arguments).refusal
        assert "hunter2" not in agent.call("read_multiple_files", paths=[path]).text
        for method, params in (
            ("resources/read", {"uri": f"file://{path}"}),
            ("prompts/get", {"name": "summarize_file", "arguments": {"path": path}}),
        ):
            assert "denies read" in agent.request(method, params).reply().refusal
    assert "denies read" in agent.call("copy_path", **{"from": "door", "to": "copy"}).refusal
    assert "denies read" in agent.call("move_file", source="door/dev", destination="x").refusal
    assert agent.call("read_text_file", path="door/open").ok == "open\n"


def test_a_folder_that_is_listed_through_a_link_hides_what_is_denied_by_that_name(world):
    world.write(LINKED)
    world.configure(rule("deny", "door/dev"))
    agent, atlas = world.serve(), world.serve("--dialect", "atlas")
    reference = {"type": "ref/prompt", "name": "summarize_file"}
    completing = {"ref": reference, "argument": {"name": "path", "value": "door/"}}
    for listed in (
        agent.call("list_directory", path="door").ok,
        agent.call("list_directory_with_sizes", path="door").ok,
        agent.call("directory_tree", path="door").ok,
        agent.call("search_files", path="door", pattern="*").ok,
        agent.call("search_text", path="door", pattern="n").ok,
        atlas.call("list_directory", path="door").ok,
        str(agent.request("files/list", {"arguments": {"path": "door"}}).reply().result),
        str(agent.request("completion/complete", completing).reply().result),
    ):
        names = listed.replace(str(world.root), "")
        assert "open" in names
        assert "dev" not in names


def test_a_link_that_is_asked_about_is_asked_about_once(world):
    world.write(LINKED)
    world.configure(rule("ask", ".env", kinds=["read"]))
    agent = world.serve()
    assert world.approved(agent, "read_text_file", path=".env").ok == "hunter2\n"
    assert agent.call("read_text_file", path="alias").ok == "hunter2\n"
    assert [entry["kind"] for entry in world.json("log")] == ["read"]


def test_nobody_is_asked_about_what_another_of_its_names_denies(world):
    world.write(LINKED)
    world.configure(rule("ask", "vault", kinds=["read"]) + rule("deny", ".env"))
    assert "denies read" in world.serve("--hold", "0").call("read_text_file", path=".env").refusal


@pytest.mark.parametrize("action", ["deny", "ask"])
def test_a_change_by_a_links_name_meets_its_rule_but_gets_no_allow_from_it(world, action):
    world.write(LINKED)
    kinds = ["write", "delete"]
    world.configure(rule("allow", "**") + rule(action, ".env", "door/dev", kinds=kinds))
    agent = world.serve("--hold", "0")
    assert {writing(agent, path) for path in (".env", "alias", "door/dev")} == {action}
    assert outcome(agent, "delete_path", path="door/dev") == action
    assert outcome(agent, "delete_path", path="alias") == writing(agent, "door/open") == "allow"
    world.configure(rule("allow", "door/**"))
    assert writing(agent, "door/new") == "ask"


def test_an_absolute_rule_follows_a_link_that_is_made_later(world):
    (world.base / "shortcut").symlink_to(world.root)
    world.write(LINKED)
    world.configure(rule("deny", f"{world.base}/shortcut/.env"))
    assert is_denied(world, ".env")
    (world.root / ".env").unlink()
    world.write({".env": Symlink("vault/open")})
    assert is_denied(world, ".env")


def test_a_wrapped_server_gets_nothing_by_a_denied_name(world):
    world.write(LINKED)
    world.configure(rule("deny", ".env", "door/dev") + rule("deny", "door/open", kinds=["write"]))
    toy = Toy(world)
    agent = world.serve(*toy.command)
    agent.tools()
    for path in (".env", str(world.root / "alias"), "door/dev"):
        assert "rule 1 denies" in agent.call("read_file", path=path).refusal
        assert "rule 1 denies" in agent.call("write_file", path=path, content="").refusal
    assert "Rule 2 denies" in agent.call("write_file", path="door/open", content="").refusal
    agent.request("files/list", {"arguments": {"path": "door"}})
    assert [entry.kind for entry in world.waiting()] == ["call"]
    assert toy.got() == toy.got("files/list") == []


def test_a_wrapped_write_is_not_sent_once_its_link_leads_elsewhere(world):
    world.write(LINKED)
    toy = Toy(world)
    number, sent = world.held(world.serve(*toy.command), "write_file", path=".env", content="x")
    (world.root / ".env").unlink()
    world.write({".env": Symlink("vault/open")})
    assert "is stale" in world.cli("approve", number, status=1).stderr
    world.approve(number)
    assert "leads elsewhere" in sent.reply().refusal
    assert toy.got() == []


@pytest.mark.parametrize(
    ("glob", "path"),
    [
        ("/.env", ".env"),
        ("/keys/", "keys/id"),
        ("/*.pem", "a.pem"),
        (".env ", ".env"),
        (".env ", ".env "),
        (" \t.env\n", ".env"),
        (" ~/root/.env", ".env"),
        ("keys\\id", "keys/id"),
        ("keys\\*", "keys/id"),
        ("\\keys\\", "keys/id"),
        (".\\keys\\id", "keys/id"),
        ("**\\*.pem", "a/b/c.pem"),
        ("keys\notes", "keys/notes"),
        ("keys/./id", "keys/id"),
        ("keys//id", "keys/id"),
        ("././keys/.", "keys/id"),
        ("./", "keys/id"),
        ("app/[id]/**", "app/[id]/page.tsx"),
        ("app/\\[id\\]", "app/[id]/page.tsx"),
    ],
)
def test_a_deny_does_what_its_writer_meant(world, monkeypatch, glob, path):
    monkeypatch.setenv("HOME", str(world.base))
    world.configure(rule("deny", glob))
    assert is_denied(world, path)
    assert is_denied(world, "other/.env") == (glob == "./")


def test_an_escaped_star_is_no_slash(world):
    world.configure(rule("deny", "\\*", "a/\\*"))
    assert [is_denied(world, path) for path in ("*", "a/*", "b", "a/b")] == [1, 1, 0, 0]


@pytest.mark.parametrize("glob", ["/docs/**", "docs/** ", "docs\\a.md", "docs/./a.md"])
def test_the_same_slip_in_an_allow_allows_nothing_and_is_named(world, glob):
    world.configure(rule("allow", "src/**") + rule("allow", glob))
    agent = world.serve("--hold", "0")
    assert (writing(agent, "src/a.py"), writing(agent, "docs/a.md")) == ("allow", "ask")
    assert f"{glob!r} may match nothing" in (warning := world.cli("pending").stderr)
    assert "line 6" in warning


def git(folder, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    command = ["git", "-C", folder, *identity, *arguments]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    subprocess.run(command, check=True, capture_output=True, env=env)


def add_worktree(checkout, name):
    git(checkout, "init")
    git(checkout, "commit", "--allow-empty", "-m", "Start")
    git(checkout, "worktree", "add", name)


def test_a_relative_rule_covers_the_same_file_in_a_worktree(world):
    allow = rule("allow", "**") + "marked = true\n"
    world.configure(allow + rule("deny", ".env") + rule("ask", "src"))
    agent, tree = world.serve("--hold", "0"), ".claude/worktrees/x"
    assert "No such file" in agent.call("read_text_file", path=f"{tree}/.env").refusal
    add_worktree(world.root, tree)
    world.write({f"{tree}/.env": "hunter2", "module/.git": "gitdir: ../.git/modules/module\n"})
    assert "rule 2 denies" in agent.call("read_text_file", path=f"{tree}/.env").refusal
    assert ".env" not in agent.call("directory_tree", path=".claude").ok
    assert writing(agent, f"{tree}/src/a.py") == "ask"
    assert writing(agent, f"{tree}/lib/.env") == writing(agent, "module/.env") == "allow"
    assert outcome(agent, "delete_path", path=f"{tree}/.git") == "ask"
    world.configure(rule("allow", "docs/**"))
    assert writing(agent, f"{tree}/docs/a.md") == "ask"


def test_also_where_the_root_is_above_or_below_the_top_of_the_repository(world):
    world.write({"shop": None})
    add_worktree(world.root / "shop", ".trees/x")
    add_worktree(world.root / "shop", "../beside")
    add_worktree(world.base, "root/y")
    world.configure(rule("deny", "shop/.env", "key"))
    assert is_denied(world, "shop/.trees/x/.env")
    assert is_denied(world, "y/root/key")
    assert is_denied(world, "beside/key")
    assert not is_denied(world, "beside/.env")


@pytest.mark.parametrize("action", ["deny", "ask"])
def test_a_rule_on_deletes_is_not_passed_by_moving_out_first(world, action):
    world.write({"data/db/a": "", "data/db/b": "", "other": ""})
    world.configure(rule("allow", "**") + rule(action, "data/db/*", kinds=["delete"]))
    agent = world.serve("--hold", "0")
    assert outcome(agent, "move_file", source="data/db/a", destination="a") == action
    assert outcome(agent, "move_file", source="data", destination="old") == action
    assert outcome(agent, "move_file", source="data/db/b", destination="data/db/c") == "allow"
    assert outcome(agent, "move_file", source="other", destination="data/db/d") == "allow"
