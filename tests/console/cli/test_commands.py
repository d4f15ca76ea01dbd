import shutil
import subprocess
from datetime import datetime

import pytest

from console.cli import COMMANDS
from proxy import __version__
from tests.support.world import Symlink, edit, numbered, snapshot

TREE = {
    "a.txt": numbered(30),
    "crlf é.txt": "a\r\nb\r\nc",
    "wide.txt": "one\r\ntwo\r\n".encode("utf-16"),
    "latin.txt": b"caf\xe9\nx\n",
    "logo": bytes(range(256)),
    "dir/b.txt": "b\n",
    "dir/link": Symlink("b.txt"),
    "dir/empty.txt": "",
}


def test_show_prints_a_patch_that_git_applies_to_the_same_result(world, agent, git):
    world.write(TREE)
    copy = shutil.copytree(world.root, world.base / "copy", symlinks=True)
    for tool, arguments in (
        ("edit_file", {"path": "a.txt", "edits": edit("line 30\n", "no newline")}),
        ("edit_file", {"path": "crlf é.txt", "edits": edit("b", "x\ny")}),
        ("edit_file", {"path": "wide.txt", "edits": edit("two", "2")}),
        ("edit_file", {"path": "latin.txt", "edits": edit("x", "y")}),
        ("write_file", {"path": 'new/odd\t"name\n', "content": "nul\0\n"}),
        ("write_file", {"path": "blank", "content": ""}),
        ("copy_path", {"from": "logo", "to": "a.txt", "overwrite": True}),
        ("copy_path", {"from": "dir", "to": "copy"}),
        ("move_file", {"source": "copy", "destination": "new/place"}),
        ("delete_path", {"path": "dir", "recursive": True}),
        ("delete_path", {"path": "logo"}),
    ):
        number, _ = world.held(agent, tool, **arguments)
        patch = world.cli("show", number, text=False).stdout
        subprocess.run([git, "apply"], input=patch, cwd=copy, check=True)
        world.approve(number)
        assert snapshot(copy) == snapshot(world.root), arguments
        assert world.cli("show", number, text=False).stdout == patch


def test_pending_says_which_changes_cannot_be_applied_now(world, agent):
    world.write({"a": "old\n"})
    world.held(agent, "edit_file", path="a", edits=edit("old", "new"))
    world.held(agent, "write_file", path="b", content="b")
    world.write({"a": "other\n"})
    stuck, fine = world.json("pending")
    assert "Could not find the old text" in stuck["problem"] and fine["problem"] is None
    lines = world.cli("pending").stdout.splitlines()
    assert ["cannot be applied now" in line for line in lines] == [True, False]


def test_a_set_prints_written_text_as_text(world):
    agent = world.serve("--stage")
    for name in "ab":
        assert agent.call("write_file", path=name, content="nul\0\n").ok
    assert world.cli("export").stdout.count("\n+nul\0\n") == 2


def test_pending_and_log_print_the_documented_json(world, agent):
    world.write(TREE)
    world.held(agent, "edit_file", path="a.txt", edits=edit("line 2\n", "x\ny\n"))
    world.held(agent, "move_file", source="logo", destination="icon")
    first, second = world.json("pending")
    assert first.items() >= {
        ("id", 1),
        ("state", "pending"),
        ("kind", "edit"),
        ("agent", "tester"),
        ("tool", "edit_file"),
        ("added", 2),
        ("removed", 1),
        ("stale", False),
        ("revision", 1),
        ("reason", None),
    }
    assert datetime.fromisoformat(first["created"]).tzinfo
    assert second["paths"] == [f"{world.root}/logo", f"{world.root}/icon"]
    world.cli("reject", 1, "--reason", "not now")
    rejected = world.json("log")[1]
    assert (rejected["state"], rejected["reason"]) == ("rejected", "not now")
    assert "(command line)" in rejected["decided_by"]
    assert rejected["decided"] >= rejected["created"]
    assert "-line 2\n+x\n+y\n" in rejected["diff"]


def test_the_log_is_filtered_by_path_agent_and_state(world, agent):
    world.approved(agent, "write_file", path="src/a.py", content="a")
    world.approved(world.serve(name="Zed"), "write_file", path="src/b.md", content="b")
    world.cli("reject", world.held(agent, "write_file", path="c.py", content="c")[0])

    def ids(*flags):
        return [entry["id"] for entry in world.json("log", *flags)]

    assert ids() == [3, 2, 1]
    assert ids("--path", world.root / "src") == ids("--path", "src") == [2, 1]
    assert ids("--path", "*.py") == [3, 1]
    assert ids("--agent", "zed") == [2]
    assert ids("--state", "applied", "--agent", "tester") == [1]
    assert ids("-n", 1) == [3]
    assert "+c" in world.cli("log", "--state", "rejected", "--diff").stdout


def test_approve_says_what_it_did_with_hunks_and_revisions(world, agent):
    world.write(TREE)
    world.held(agent, "write_file", path="a.txt", content=numbered(30, l1="x", l30="y"))
    assert "has no revision 7" in world.cli("approve", 1, "--revision", 7, status=1).stderr
    assert world.cli("approve", 1, "--hunks", 2).stdout == "Applied 1 hunk of #1 write a.txt\n"


def test_show_names_what_a_staged_change_builds_on(world):
    agent = world.serve("--stage")
    for content in "ab":
        agent.call("write_file", path="a", content=content)
    assert "builds on change 1" in world.cli("show", 2).stderr


def test_a_proposed_move_is_listed_with_both_ends_and_misses_no_agent(world):
    world.write({"s.py": "s\n"})
    patch = "diff --git a/s.py b/t.py\nsimilarity index 100%\nrename from s.py\nrename to t.py\n"
    world.cli("propose", "-", "--root", world.root, input=patch)
    for command in ("pending", "log"):
        listed = world.cli(command).stdout
        assert "/{s.py → t.py}" in listed and "agent gone" not in listed
    assert [(e["renamed"], e["agent_gone"]) for e in world.json("pending")] == [(True, True)]


def test_an_approved_set_is_named_as_one(world):
    agent = world.serve("--stage")
    for name, content in ("a1", "a2", "b3"):
        agent.call("write_file", path=name, content=content)
    said = world.cli("approve", "--all").stdout
    assert said == "Applied #4, a set of 3 changes: a and 1 more\n"


def test_one_refusal_sets_the_status_and_stops_no_other(world, agent):
    for name in "ab":
        world.held(agent, "create_directory", path=name)
    world.cli("reject", 1)
    refused = world.cli("approve", 1, 99, "#2", status=1)
    assert "already rejected" in refused.stderr
    assert "no change 99" in refused.stderr
    assert list(snapshot(world.root)) == ["b"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("approve", 2, "--all"),
        ("approve 1 --all", 2, "--all"),
        ("approve 1 2 --hunks 1", 2, "exactly one"),
        ("show x", 2, "not a change's number"),
        (f"show {10**25}", 1, "no change"),
        ("undo 7", 1, "no change 7"),
        ("aprove --all", 2, "nor a directory.\nDid you mean `writegate approve`?"),
        ("watch nowhere", 1, "does not exist"),
        ("", 1, "needs a terminal"),
    ],
)
def test_a_mistake_gets_its_cause_and_status(world, arguments, status, message):
    assert message in world.cli(*arguments.split(), status=status).stderr


def test_the_help_cuts_no_summary_short(world):
    listed = world.cli("--help").stdout.partition("Everyday:\n")[2].splitlines()
    summaries = [line for line in listed[:-1] if line.startswith("  ")]
    assert [line.split()[0] for line in summaries[:3]] == ["start", "run", "console"]
    assert len(summaries) == len(COMMANDS)
    assert [line for line in summaries if line.endswith("...")] == []


def test_an_empty_queue_is_no_error(world):
    assert world.json("pending") == world.json("log") == world.json("roots") == []
    assert world.cli("approve", "--all").stdout == "Nothing is waiting.\n"
    assert world.cli("--version").stdout == f"writegate {__version__}\n"


def test_roots_follow_agents_as_they_come_and_go(world):
    reader = world.serve("--read-only", name="zed")
    world.serve(roots=[world.outside], name="cursor")
    lines = [f"{world.root}  zed  read-only", f"{world.outside}  cursor  read-write"]
    assert world.cli("roots").stdout.splitlines() == lines
    reader.process.kill()
    reader.close()
    assert world.cli("roots").stdout.splitlines() == lines[1:]
