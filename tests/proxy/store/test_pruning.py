"""Saved content is bounded by age and size, but never at the cost of what is new or waits."""

import os
import sqlite3
import time
from contextlib import closing

import pytest

from proxy.change.intents import Append, Delete, Edit, Move
from proxy.change.nodes import File
from proxy.change.text.replacement import Replacement
from proxy.gate import decisions
from proxy.store.prune.priority import DAY
from tests.faults.scenarios import command, propose, write
from tests.support.wire import until


def sql(world, statement, *values):
    with closing(sqlite3.connect(world.state / "queue.db", isolation_level=None)) as connection:
        return connection.execute(statement, values).fetchall()


def let_pass(world, days):
    """Make all that is stored so much older."""
    sql(world, "UPDATE changes SET time = time - ?", days * DAY)
    for path in (*(world.state / "blobs").iterdir(), *world.state.glob("pruned"), *shelved(world)):
        os.utime(path, (time.time(), path.stat().st_mtime - days * DAY))


def shelved(world):
    return list(world.state.glob("shelf/blobs/*"))


def delete(world, name, content=None, approve=True):
    world.write({name: content or name * 1000})
    (number,) = propose(world, [Delete(name)])
    if approve:
        assert command("approve", str(number)).exit_code == 0
    return str(number)


def saved(world):
    """The first letter of each saved file."""
    return "".join(sorted(path.read_text()[0] for path in (world.state / "blobs").iterdir()))


def test_content_goes_after_thirty_days_and_the_history_stays(world):
    old = delete(world, "a")
    let_pass(world, 2)
    recent = delete(world, "b")
    let_pass(world, 29)
    assert world.cli("prune").stdout == "Removed 1 saved file (1000 B). 1000 B is kept.\n"
    assert "has been pruned" in world.cli("undo", old, status=1).stderr
    assert [entry["state"] for entry in world.json("log")] == ["applied", "applied"]
    world.cli("undo", recent)
    assert world.read("b") == b"b" * 1000


@pytest.mark.parametrize(("size", "kept"), [(3000, "abc"), (2999, "bc"), (1000, "c"), (999, "")])
def test_over_the_size_the_oldest_goes_first(world, size, kept):
    for name in "abc":
        delete(world, name)
        let_pass(world, 2)
    world.configure(f"keep_size = {size}")
    command("prune")
    assert saved(world) == kept


def test_over_the_size_the_large_goes_before_the_small(world):
    small = delete(world, "a", "a" * 23)
    for name in "bc":
        let_pass(world, 2)
        delete(world, name, name * 1050)
    let_pass(world, 2)
    world.configure("keep_size = 2000")
    command("prune")
    assert saved(world) == "ac"
    world.cli("undo", small)


def test_one_item_that_would_fill_the_room_does_not_push_out_older_ones(world):
    for name, size in (("a", 600), ("b", 700), ("c", 1900)):
        delete(world, name, name * size)
        let_pass(world, 2)
    world.configure("keep_size = 2000")
    command("prune")
    assert saved(world) == "ab"


def test_a_large_item_of_today_does_not_push_out_older_ones(world):
    delete(world, "a")
    let_pass(world, 2)
    delete(world, "b", "b" * 5000)
    world.configure("keep_size = 2000")
    command("prune")
    assert saved(world) == "ab"


def test_rejected_work_is_kept_before_a_larger_undo_and_before_what_was_withdrawn(world):
    command("reject", delete(world, "a", "a" * 600, approve=False))
    delete(world, "b")
    decisions.withdraw(world.gate, int(delete(world, "c", "c" * 500, approve=False)), "Cancelled.")
    let_pass(world, 2)
    world.configure("keep_size = 1050")
    command("prune")
    assert saved(world) == "a"


def test_nothing_goes_within_a_day_of_its_decision(world):
    number = delete(world, "a", approve=False)
    let_pass(world, 100)
    command("approve", number)
    world.configure("keep_size = 1000\nkeep_days = 0")
    delete(world, "b")
    let_pass(world, 0.99)
    command("prune")
    assert saved(world) == "ab"
    let_pass(world, 0.02)
    command("prune")
    assert saved(world) == ""


def test_nothing_goes_from_under_a_pending_change(world):
    world.write({"a": "old\n"})
    propose(world, [write("a", "new\n"), Append("b", File.of(b"more\n"))])
    propose(world, [write("c", "staged\n"), Edit("c", (Replacement("staged", "x"),))], stage=True)
    world.configure("keep_size = 10\nkeep_days = 0")
    let_pass(world, 400)
    assert "Removed 0 saved files" in command("prune").stdout
    world.cli("approve", "--all")
    assert [world.read(name) for name in "abc"] == [b"new\n", b"more\n", b"x\n"]


def test_content_that_a_newer_change_shares_stays(world):
    delete(world, "a", "shared")
    let_pass(world, 20)
    number = delete(world, "b", "shared")
    let_pass(world, 20)
    command("prune")
    world.cli("undo", number)
    assert world.read("b") == b"shared"


def test_content_that_is_being_proposed_right_now_stays(world):
    delete(world, "a")
    let_pass(world, 40)
    world.gate.blobs.save([File.of(b"a" * 1000), File.of(b"z")])
    command("prune")
    assert saved(world) == "az"


def test_the_text_of_an_old_edit_leaves_the_queue_too(world):
    world.write({"a": "one"})
    propose(world, [Edit("a", (Replacement("one", "a secret"),))])
    command("approve", "1")
    holding = "SELECT id FROM changes WHERE detail LIKE '%a secret%'"
    command("prune")
    assert sql(world, holding) == [(1,)]
    let_pass(world, 31)
    command("prune")
    assert sql(world, holding) == sql(world, "SELECT * FROM rewrites") == []
    assert world.json("log")[0]["added"] == 1


def test_a_prune_does_not_make_a_waiting_edit_stale(world):
    world.write({"a": "one\ntwo\n"})
    propose(world, [Edit("a", (Replacement(word, word.upper()),)) for word in ("one", "two")])
    command("approve", "1")
    command("prune")
    world.cli("approve", 2)
    assert world.read("a") == b"ONE\nTWO\n"


def test_what_is_not_saved_content_is_left_alone(world):
    delete(world, "a")
    (world.state / "blobs" / "notes").write_text("not ours")
    let_pass(world, 40)
    command("prune")
    assert saved(world) == "n"


def test_nothing_goes_while_the_config_is_broken(world):
    delete(world, "a")
    let_pass(world, 40)
    world.configure("keep_days = 365\nkeep_sise = 1")
    assert "Nothing is pruned" in world.cli("prune", status=1).stderr
    assert saved(world) == "a"


def test_a_proxy_prunes_by_itself_once_a_day(world):
    delete(world, "a")
    world.serve()
    until((world.state / "pruned").exists)
    let_pass(world, 40)
    world.serve()
    until(lambda: world.gate.blobs.is_empty())


@pytest.mark.parametrize("rejected", [False, True], ids=["pending", "rejected"])
def test_what_was_never_written_does_not_crowd_out_an_undo(world, rejected):
    delete(world, "a")
    let_pass(world, 2)
    number = delete(world, "b", approve=False)
    if rejected:
        command("reject", number)
    let_pass(world, 2)
    world.configure("keep_size = 1500")
    command("prune")
    assert saved(world) == ("a" if rejected else "ab")


def test_a_large_plan_stays_out_of_the_queue_and_goes_with_the_content(world):
    world.write({f"{top}/{number}": "x" for top in "de" for number in range(600)})
    propose(world, [Delete("d", recursive=True), Move("e", "new/e")])
    command("approve", "--all")
    assert sql(world, "SELECT max(length(detail)) < 1000 FROM changes") == [(1,)]
    let_pass(world, 2)
    command("prune")
    assert command("show", "1").stdout.count("deleted file") == 600
    let_pass(world, 30)
    command("prune")
    assert not shelved(world)
    assert "has been pruned" in command("undo", "1").stderr
    assert [entry["diff"] for entry in world.json("log")] == [None, None]
    world.cli("undo", 2)
    assert len(os.listdir(world.root / "e")) == 600 and os.listdir(world.root) == ["e"]


def test_what_was_decided_today_counts_towards_the_size(world):
    for name, size in (("a", 23), ("b", 1200)):
        delete(world, name, name * size)
    let_pass(world, 2)
    delete(world, "c", "c" * 1100)
    world.configure("keep_size = 2000")
    command("prune")
    assert saved(world) == "ac"
