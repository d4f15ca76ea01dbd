"""`writegate propose` and the tool `apply_patch`."""

import re
import subprocess

from tests.proxy.change.patches.test_formats import CLEAN, NEW, OLD
from tests.support.world import edit, numbered, snapshot

TWO_FILES = CLEAN + "--- /dev/null\n+++ b/d/new\n@@ -0,0 +1 @@\n+new\n"


def test_a_piped_patch_is_one_change_that_is_undone_whole(world):
    world.write({"f": OLD, ".git/HEAD": "", "sub": None})
    before = snapshot(world.root)
    assert world.cli("propose", "-", input=TWO_FILES, cwd=world.root / "sub").stdout == "1\n"
    (entry,) = world.json("pending")
    assert (entry["kind"], entry["added"], entry["removed"]) == ("patch", 2, 1)
    assert snapshot(world.root) == before
    world.cli("approve", 1)
    assert (world.read("f"), world.read("d/new")) == (NEW.encode(), b"new\n")
    world.cli("undo", 1)
    assert snapshot(world.root) == before


def test_a_patch_that_powershell_saved(world):
    world.write({"f": OLD})
    (saved := world.outside / "fix.patch").write_bytes(CLEAN.replace("\n", "\r\n").encode("utf-16"))
    world.cli("propose", saved, "--root", world.root)
    world.cli("approve", 1)
    assert world.read("f") == NEW.encode()


def test_rules_and_marks_cover_each_of_its_files(world):
    world.write({"f": OLD})
    secret = TWO_FILES.replace("d/new", ".env")
    world.cli("propose", "-", input=secret, cwd=world.root)
    assert world.json("pending")[0]["warnings"] == ["touches a file that holds secrets"]
    world.configure('[[rule]]\naction = "deny"\npaths = [".env"]\nkinds = ["write"]\n')
    assert (
        "Rule 1 denies" in world.cli("propose", "-", input=secret, cwd=world.root, status=1).stderr
    )
    world.configure('[[rule]]\naction = "deny"\npaths = ["f"]\n')
    refused = world.cli(
        "propose", "-", input=CLEAN.replace("-line 5", "-x"), cwd=world.root, status=1
    )
    assert "denies read" in refused.stderr and "line 4" not in refused.stderr


def test_a_save_meanwhile_is_merged_and_needs_a_new_approval(world):
    world.write({"f": OLD})
    world.cli("propose", "-", input=TWO_FILES, cwd=world.root)
    world.write({"f": numbered(9, l9="mine")})
    assert "stale" in world.cli("approve", 1, status=1).stderr
    assert not (world.root / "d").exists()
    world.cli("approve", 1, "--revision", 2)
    assert world.read("f").decode() == numbered(9, l5="five", l9="mine")


def test_the_tool_is_held_and_a_repeat_joins_it(world):
    world.write({"f": OLD})
    agent = world.serve("--hold", "0")
    waiting = agent.call("apply_patch", patch=TWO_FILES).refusal
    assert f"still waits for review (patch {world.root / 'd' / 'new'} and 1 more)" in waiting
    world.approve(1)
    assert agent.call("apply_patch", patch=TWO_FILES).ok.startswith("Successfully patched")
    assert "fits nowhere" in agent.call("apply_patch", patch=CLEAN).refusal


def test_the_tool_builds_on_staged_work_and_obeys_the_switches(world):
    agent = world.serve("--stage", "--no-delete")
    assert agent.call("write_file", path="f", content=OLD).ok
    assert "is staged" in agent.call("apply_patch", patch=CLEAN).ok
    assert agent.call("read_text_file", path="f").ok == NEW
    deleting = "*** Begin Patch\n*** Delete File: f\n*** End Patch"
    assert "--no-delete" in agent.call("apply_patch", patch=deleting).refusal
    world.cli("approve", "--all")
    assert world.read("f") == NEW.encode()


def test_an_export_is_proposed_as_the_same_set(world):
    files = {"f": OLD, "only/x": "x\n", "gone/y": "y\n", "hollow": None, "pic": b"\0\1", "m": "m"}
    world.write(files | {"wide": "a\nb\n".encode("utf-16")})
    agent, before = world.serve("--stage"), snapshot(world.root)
    for tool, arguments in (
        ("edit_file", {"path": "f", "edits": edit("line 5", "five")}),
        ("edit_file", {"path": "wide", "edits": edit("a", "c")}),
        ("delete_path", {"path": "only/x"}),
        ("delete_path", {"path": "gone", "recursive": True}),
        ("delete_path", {"path": "hollow"}),
        ("create_directory", {"path": "new/empty"}),
        ("copy_path", {"from": "pic", "to": "sp ace"}),
        ("move_file", {"source": "m", "destination": "new/m"}),
        ("move_file", {"source": "f", "destination": "new/f g"}),
    ):
        assert agent.call(tool, **arguments).ok
    patch = world.cli("export", text=False).stdout
    assert re.findall(rb"rename from (.*)", patch) == [b"f", b"m"]
    world.cli("approve", "--all")
    after = snapshot(world.root)
    world.cli("undo", "--task", 1)
    assert snapshot(world.root) == before
    number = world.cli("propose", "-", input=patch, cwd=world.root).stdout
    assert world.cli("export", text=False).stdout == patch
    world.cli("approve", number.strip())
    assert snapshot(world.root) == after


def test_a_series_of_commits_and_a_recursive_diff(world, git):
    def shell(script):
        done = subprocess.run(
            script, shell=True, cwd=world.outside, env=world.env, capture_output=True
        )
        return done.stdout

    world.write({"f": OLD, "gone": "x\n"})
    series = shell(
        f"cp -r {world.root} old; cp -r old new; cd new; git init -q; c() {{ git add -A; "
        "git -c user.name=a -c user.email=a@example.com commit -qm 'x\n\n- a\n+ b'; }; c; "
        "sed -i s/5/five/ f; rm gone; c; mv f g; c; echo ten >> g; c; git format-patch --stdout -3"
    )
    for patch in (series, shell("rm -rf new/.git; diff -ruN old new")):
        number = world.cli("propose", "-", input=patch, cwd=world.root).stdout.strip()
        world.cli("approve", number)
        assert snapshot(world.root) == snapshot(world.outside / "new")
        world.cli("undo", number)
