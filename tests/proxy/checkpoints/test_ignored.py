"""Ignored paths are saved unless they are generated, and a restore only adds them unless named."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from proxy.change.intents import Append
from proxy.change.nodes import File
from proxy.change.tasks import Task
from proxy.change.trees import entry_at
from proxy.checkpoints import capture, outside_changes
from proxy.disk.scan import extras, project_tree
from proxy.history import undo_applied
from proxy.history.restore import Restoration
from proxy.store import blob_batch
from proxy.store.errors import StoreError
from proxy.util.units import MB
from tests.faults.scenarios import propose
from tests.support.project import Project
from tests.support.world import Symlink, snapshot

LARGE = b"x" * (project_tree.LARGEST_IGNORED + 1)
PROJECT = {
    ".gitignore": "notes/\ndata/\n*.bin\n*.db*\nnode_modules/\n",
    "src/a.py": "a\n",
    "src/big.bin": LARGE,
    "notes/plan.md": "plan\n",
    "notes/old/diary.md": "diary\n",
    "notes/link": Symlink("plan.md"),
    "notes/empty": None,
}


@pytest.fixture
def take(world):
    """Takes a checkpoint in this process, and returns why each path is not saved in its extras."""

    def taken():
        saved = capture.take(world.gate, root := str(world.root))
        top = world.gate.checkpoints.archive(root).extras(saved)
        return lambda path: (entry := entry_at(top, path)) and (entry.skip_reason or "saved")

    return taken


def restore(world, number=1, *paths):
    restoration = Restoration.of_checkpoint(world.gate, number, paths)
    if (shown := restoration.preview()).plan.steps:
        restoration.restore("test", shown)
    return restoration.comparisons[0].left


def test_they_come_back_after_the_root_is_deleted_and_the_rest_is_named(world, save):
    world.write(PROJECT)
    saved = snapshot(world.root)
    world.write({"node_modules/left-pad/index.js": "1", "notes/__pycache__/a.pyc": "2"})
    number = save()
    shutil.rmtree(world.root)
    said = world.cli("restore", number, "--yes").stderr
    assert snapshot(world.root) == saved
    assert "Gone, and was not saved (generated): node_modules, notes/__pycache__\n" in said
    world.cli("undo", 1)
    assert not world.root.exists()


def test_only_what_is_missing_comes_back_until_a_path_is_named(world, sh, save):
    world.write(PROJECT)
    saved, number = snapshot(world.root), save()
    sh("rm -r notes/old; echo mine >> notes/plan.md; echo new > notes/new.md; echo 1 > src/big.bin")
    sh("mkdir data; echo d > data/d")
    assert "-diary" in (patch := world.cli("diff", number).stdout) and "mine" not in patch
    said = world.cli("restore", number, ".", "src", "--yes", cwd=world.root).stderr
    assert "left unless you name them: notes/new.md, notes/plan.md, src/big.bin\n" in said
    kept = sh("cat notes/old/diary.md notes/plan.md notes/new.md src/big.bin data/d")
    assert kept == "diary\nplan\nmine\nnew\n1\nd\n"
    before = snapshot(world.root)
    world.cli("restore", number, "notes/plan.md", "--yes")
    assert sh("cat notes/plan.md notes/new.md") == "plan\nnew\n"
    world.cli("restore", number, "notes", "src/big.bin", "--yes")
    assert {p: e for p, e in snapshot(world.root).items() if not p.startswith("data")} == saved
    world.cli("undo", 2, 3)
    assert snapshot(world.root) == before
    assert "neither on disk nor saved" in world.cli("diff", number, "notes/typo", status=1).stderr


@pytest.mark.parametrize(
    "script",
    [
        "rm -r notes; echo mine > notes",
        "mkdir ../outside/mine; rm -r notes; ln -s ../outside/mine notes",
        "mkdir ../outside/mine; rm -r notes/old; ln -s ../../outside/mine notes/old",
        "rm notes/plan.md; mkdir notes/plan.md; echo mine > notes/plan.md/x",
        "rm src/big.bin; mkdir src/big.bin; echo mine > src/big.bin/x",
        "rm notes/plan.md; chmod 555 notes",
    ],
)
def test_nothing_that_took_its_place_is_touched(world, sh, take, script):
    world.write(PROJECT)
    take()
    sh(script)
    before = snapshot(world.root), snapshot(world.outside)
    left = restore(world)
    assert (snapshot(world.root), snapshot(world.outside)) == before
    assert left.ignored or left.blocked


def test_naming_a_folder_spares_what_was_never_saved_in_it(world, sh, take, git):
    world.write(PROJECT)
    take()
    sh("cd notes; mkdir -p new/node_modules; echo 1 > new/node_modules/x; mkfifo pipe")
    sh("cd notes; git init -q clone; git init -q --bare bare; echo n > new/n")
    before = snapshot(world.root)
    restore(world, 1, "notes")
    assert before.keys() - snapshot(world.root).keys() == {"notes/new/n"}


@pytest.mark.parametrize(
    ("files", "path", "expected"),
    [
        ({".gitignore": "out/", "out/x": ""}, "out/x", "saved"),
        ({".gitignore": "dist/", "dist/x": ""}, "dist/x", "generated"),
        ({".gitignore": "dist/*\n!.keep", "dist/.keep": "", "dist/d/x": ""}, "dist/d", "generated"),
        ({".gitignore": "env/", "env/pyvenv.cfg": ""}, "env", "generated"),
        ({".gitignore": "o/", "o/c/CACHEDIR.TAG": ""}, "o/c", "generated"),
        ({"e/.gitignore": "*", "e/pyvenv.cfg": "", "e/lib/x": ""}, "e/lib", "generated"),
        ({".gitignore": "notes/", "build/a.c": "", "build/notes/x": ""}, "build/notes/x", "saved"),
        ({".gitignore": "dist/", "dist/.git/HEAD": "", "dist/x": ""}, "dist/x", "saved"),
        ({".gitignore": "v/", "v/r/.git/HEAD": "", "v/r/build/x": ""}, "v/r/build/x", "saved"),
        (
            {".gitignore": "v/", "v/.git/HEAD": "", "v/.gitignore": "build", "v/build/x": ""},
            "v/build",
            "generated",
        ),
    ],
)
def test_what_counts_as_generated(world, take, files, path, expected):
    world.write(files)
    assert take()(path) == expected


def test_past_the_budget_the_small_are_saved_and_the_rest_is_named(world, sh, take, monkeypatch):
    monkeypatch.setattr(extras, "MOST_PATHS", 40)
    world.configure('keep_size = "16MB"')  # an eighth of it is the budget
    world.write(PROJECT | {f"data/many/{n}": "" for n in range(41)})
    world.write({"data/a.bin": LARGE * 2, "data/readme": "r"})
    why = take()
    assert {why(path) for path in ("data/many", "data/a.bin")} == {"over-budget"}
    assert {why(path) for path in ("data/readme", "notes/old/diary.md", "src/big.bin")} == {"saved"}
    assert world.json("checkpoints")[0]["not_covered"] == 2
    sh("rm -r data")
    assert "(past the budget): data/a.bin, data/many\n" in world.cli("restore", 1, "--yes").stderr
    assert os.listdir(world.root / "data") == ["readme"]


def test_a_disk_without_room_for_them_still_gets_its_checkpoint(world, take, monkeypatch):
    def reserve(self, size):
        if size > MB:
            raise StoreError("full")
        os.makedirs(self._folder, exist_ok=True)

    monkeypatch.setattr(blob_batch.BlobBatch, "_reserve", reserve)
    world.write(PROJECT)
    why = take()
    assert (why("src/big.bin"), why("notes/plan.md")) == ("no-room", "saved")


def test_what_a_rule_denies_is_not_saved(world, take):
    world.configure('[[rule]]\naction = "deny"\npaths = ["notes/old/**"]\n')
    world.write(PROJECT)
    assert take()("notes/old/diary.md") == "hidden"
    assert all(b"diary" not in blob.read_bytes() for blob in (world.state / "blobs").iterdir())


def test_an_open_database_comes_back_whole_and_its_old_log_never_alone(world, sh, take):
    world.write(PROJECT)
    script = "PRAGMA journal_mode = WAL; CREATE TABLE t (v); INSERT INTO t VALUES (zeroblob(2e6));"
    with closing(sqlite3.connect(world.root / "app.db", isolation_level=None)) as db:
        db.executescript(script + "PRAGMA wal_checkpoint; INSERT INTO t VALUES (1);")
        world.cli("checkpoint", world.root)
        db.execute("INSERT INTO t VALUES (2)")

    def rows():
        with closing(sqlite3.connect(world.root / "app.db")) as db:
            assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            return db.execute("SELECT count(*) FROM t").fetchone()[0]

    restore(world)
    assert not (world.root / "app.db-wal").exists() and rows() == 3
    restore(world, 1, "app.db")
    assert rows() == 2
    sh("rm app.db")
    restore(world)
    assert rows() == 2


def test_after_a_sandboxed_run_what_the_person_deleted_stays_deleted(world, sh, bubblewrap):
    world.write({".gitignore": "notes/\n", "notes/n": "n\n", "a": "a\n"})
    sh("git init -q; git commit -q --allow-empty -m start; git branch old")
    Project(world).run("echo new > new")
    world.cli("approve", "--all")
    sh("rm -r notes; git branch -qD old")
    world.cli("restore", "--task", 1, "--yes")
    assert sh("ls; git branch --list old") == "a\n"


@pytest.fixture
def command(world, sh):
    """Runs a script as a hooked agent's shell command, and returns its outside entries."""
    root = str(world.root)
    task = world.gate.tasks.add(Task(agent="a", roots=(root,), started=0)).id

    def run(script):
        since = outside_changes.before_command(world.gate, root, task)
        sh(script)
        return outside_changes.after_command(world.gate, root, since, script, task, "a")

    return run


def test_a_command_that_deletes_them_can_be_undone(world, sh, command):
    world.write(PROJECT)
    assert command("echo more >> notes/plan.md") == []
    sh("echo mine > notes/later.md")
    before = snapshot(world.root)
    (entry,) = command("rm -r notes/later.md notes/old src")
    undo_applied.undo(world.gate, [entry.id], "test")
    assert snapshot(world.root) == before
    assert command("true") == []


def test_a_deletion_through_the_gate_is_no_outside_change_and_stays(world, agent, command):
    world.write(PROJECT)
    (entry,) = command("rm -r notes/old")
    assert world.approved(agent, "delete_path", path="notes/plan.md").ok
    assert outside_changes.record_burst(world.gate, str(world.root)) == []
    restoration = Restoration.of_task(world.gate, entry.task)
    restoration.restore("test", restoration.preview())
    assert sorted(os.listdir(world.root / "notes")) == ["empty", "link", "old"]


def test_a_growing_log_is_not_saved_again_before_each_command(world, sh, command):
    world.write(PROJECT)
    for _ in range(3):
        command("echo more >> src/big.bin")
    assert sum(blob.stat().st_size > MB for blob in (world.state / "blobs").iterdir()) == 1
    (entry,) = command("rm -r src")
    assert "cannot bring back what was not saved: src/big.bin" in entry.reason
    latest = world.gate.checkpoints.latest(str(world.root)).id
    assert "an earlier checkpoint" in world.cli("restore", latest, "--yes").stderr
    restore(world, 1)
    assert world.read("src/big.bin") == LARGE


def test_a_large_file_is_saved_again_once_it_is_quiet(world, sh, command):
    world.write(PROJECT)
    command("echo more >> src/big.bin")
    sh("touch -t 202001010000 src/big.bin")
    (entry,) = command("rm src/big.bin")
    undo_applied.undo(world.gate, [entry.id], "test")
    assert world.read("src/big.bin") == LARGE + b"more\n"


@pytest.mark.parametrize(
    ("before", "after", "is_gated"),
    [
        ("true", "true", True),
        ("true", "echo mine >> notes/plan.md", False),
        ("true", "rm notes/plan.md", False),
        ("echo mine >> notes/plan.md", "true", False),
    ],
)
def test_the_persons_change_to_one_is_not_put_down_to_the_gate(world, sh, before, after, is_gated):
    world.write(PROJECT)
    number = capture.take(world.gate, str(world.root)).id
    sh(before)
    world.approve(*propose(world, [Append("notes/plan.md", File.of(b"theirs\n"))]))
    sh(after)
    (origin,) = Restoration.of_checkpoint(world.gate, number, [f"{world.root}/notes"]).origins
    assert (origin.changes, origin.gated) == ((1,), is_gated)
