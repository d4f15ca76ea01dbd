"""Checkpoints share `keep_days` and `keep_size` with undo."""

import hashlib
import os
import shutil

from proxy.change.checkpoints import CheckpointReason
from proxy.checkpoints import capture
from proxy.store.prune.priority import DAY
from tests.faults.scenarios import command
from tests.proxy.store.test_pruning import delete, let_pass, saved, sql


def grow_old(world, days):
    let_pass(world, days)
    for table in ("checkpoints", "baselines"):
        older = "json_set(record, '$.created', json_extract(record, '$.created') - ?)"
        sql(world, f"UPDATE {table} SET record = {older}", days * DAY)


def checkpoint(world, **files):
    world.write({name: letter * 1000 for name, letter in files.items()})
    return command("checkpoint", str(world.root)).stdout.strip()


def test_content_is_stored_once_and_stays_while_any_checkpoint_needs_it(world):
    old = checkpoint(world, same="s", twin="s", edited="a")
    grow_old(world, 20)
    recent = checkpoint(world, edited="b")
    assert saved(world) == "abs"
    grow_old(world, 11)
    assert "Dropped 1 old checkpoint" in world.cli("prune").stderr
    assert saved(world) == "bs"
    assert "There is no checkpoint" in world.cli("diff", old, status=1).stderr
    for name in os.listdir(world.root):
        (world.root / name).unlink()
    world.cli("restore", recent, "--yes")
    assert world.read("twin") + world.read("edited") == b"s" * 1000 + b"b" * 1000


def test_ignored_paths_and_gits_history_stay_as_long_as_their_checkpoint(world):
    world.write({".gitignore": "notes", "notes/n": "n" * 1000, ".git/refs/heads/main": "g" * 1000})
    number = checkpoint(world)
    grow_old(world, 20)
    world.cli("prune")
    for name in ("notes", ".git"):
        shutil.rmtree(world.root / name)
    blobs = set(os.listdir(world.state / "blobs"))
    digests = {hashlib.sha256(letter * 1000).hexdigest() for letter in (b"n", b"g")}
    assert digests <= blobs and "notes/n" in world.cli("diff", number).stdout
    grow_old(world, 11)
    world.cli("prune")
    assert not os.listdir(world.state / "blobs")


def test_over_the_size_an_automatic_checkpoint_goes_before_an_older_undo_of_its_size(world):
    number = delete(world, "a")
    grow_old(world, 2)
    world.write({"kept": "c" * 1000})
    capture.take(world.gate, str(world.root), CheckpointReason.WATCH)
    grow_old(world, 2)
    world.configure("keep_size = 1500")
    command("prune")
    assert saved(world) == "a"
    # The task's own checkpoint holds only what the undo needs, and so takes no room.
    assert [each["occasion"] for each in world.json("checkpoints")] == ["task"]
    world.cli("undo", number)
    checkpoint(world)  # what the last scan knew to be saved no longer is
    assert saved(world) == "ac"


def take(world, root, content, occasion=CheckpointReason.WATCH):
    root.mkdir(exist_ok=True)
    (root / "file").write_text(content)
    capture.take(world.gate, str(root), occasion)
    grow_old(world, 1.1)


def test_a_checkpoint_that_the_person_asked_for_goes_last(world):
    take(world, world.root, "a" * 1000, CheckpointReason.ASKED)
    take(world, world.root, "b" * 600)
    delete(world, "c", "c" * 700)
    grow_old(world, 2)
    world.configure("keep_size = 1500")
    command("prune")
    assert saved(world) == "a"
    assert [each["occasion"] for each in world.json("checkpoints")] == ["asked"]


def test_checkpoints_that_the_person_asked_for_leave_room_for_small_things(world):
    delete(world, "a", "a" * 23)
    for letter in "bcd":
        take(world, world.base / "other", letter * 1000, CheckpointReason.ASKED)
    world.configure("keep_size = 3000")
    command("prune")
    assert saved(world) == "acd"


def test_a_large_checkpoint_goes_before_older_small_ones(world):
    for content in ("a" * 1000, "b" * 1000, "c" * 2500):
        take(world, world.root, content)
    world.configure("keep_size = 3000")
    command("prune")
    assert (saved(world), len(world.json("checkpoints"))) == ("ab", 2)


def test_one_project_does_not_push_out_another(world):
    take(world, world.base / "quiet", "a" * 1000)
    for letter in "bcdefgh":
        take(world, world.base / "busy", letter * 500)
    world.configure("keep_size = 3000")
    command("prune")
    assert saved(world) == "aefgh"


def test_nothing_goes_from_under_a_task_with_changes_pending(world):
    world.write({"a": "a" * 1000})
    world.serve("--stage").call("write_file", path="new", content="n")
    (world.root / "a").unlink()
    grow_old(world, 100)
    world.configure("keep_size = 0")
    command("prune")
    assert "-aaa" in world.cli("diff", "--task", 1).stdout
    command("reject", "--all")
    grow_old(world, 100)
    command("prune")
    assert (saved(world), world.json("checkpoints")) == ("", [])
