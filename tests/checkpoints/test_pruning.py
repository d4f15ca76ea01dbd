"""Checkpoints share `keep_days` and `keep_size` with undo, and give way to it."""

import os

from proxy.store.pruning import DAY
from tests.faults.scenarios import command
from tests.store.test_pruning import delete, let_pass, saved, sql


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


def test_over_the_size_a_checkpoint_goes_before_what_an_older_undo_needs(world):
    number = delete(world, "a")
    grow_old(world, 2)
    checkpoint(world, kept="c")
    grow_old(world, 2)
    world.configure("keep_size = 1500")
    command("prune")
    assert (saved(world), world.json("checkpoints")) == ("a", [])
    world.cli("undo", number)
    checkpoint(world)  # what the last scan knew to be saved no longer is
    assert saved(world) == "ac"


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
