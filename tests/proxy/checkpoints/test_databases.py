"""Checkpoints, restores, outside entries and their undo take a database whole or not at all."""

import hashlib
import os

import pytest

from proxy.checkpoints import outside_changes
from proxy.history.restore import Restoration
from proxy.review.file_list import steps_by_path
from proxy.review.partial_approval import Omission
from proxy.util.errors import Refusal
from tests.support.databases import Application, files_of, rows


def save(world):
    return world.cli("checkpoint", world.root).stdout.strip()


def test_an_old_wal_never_lands_beside_a_large_ignored_database(world):
    world.write({".gitignore": "app.db*\n", "a": "old\n"})
    with Application(path := world.root / "app.db") as application:
        application.add(2700, 1000).flush().add(5)
        number = save(world)
        application.add(500, 1000)
    world.write({"a": "new\n"})
    closed = files_of(path)
    world.cli("restore", number, "--yes")
    assert (world.read("a"), files_of(path), rows(path)) == (b"old\n", closed, 3205)
    world.cli("restore", number, "app.db", "--yes")
    assert rows(path) == 2705


@pytest.mark.parametrize("folder", [".", "data"])
def test_a_large_ignored_database_that_is_gone_comes_back_whole(world, folder):
    world.write({".gitignore": "app.db*\ndata\n", "data": None})
    with Application(path := world.root / folder / "app.db") as application:
        application.add(2700, 1000).flush().add(5)
        number = save(world)
    path.unlink()
    world.cli("restore", number, "--yes")
    assert rows(path) == 2705


@pytest.mark.parametrize("named", [[], ["app.db"], ["app.db-wal"]])
def test_a_database_that_was_saved_while_open_comes_back_whole(world, named):
    with Application(path := world.root / "app.db") as application:
        application.add(50).flush().add(5)
        number = save(world)
        application.add(500)
    world.cli("restore", number, *named, "--yes")
    assert rows(path) == 55
    world.cli("undo", world.json("log")[0]["id"])
    assert (list(files_of(path)), rows(path)) == (["app.db"], 555)


def test_a_transaction_that_was_under_way_is_rolled_back_after_a_restore(world):
    with Application(path := world.root / "app.db", "delete") as application:
        application.add(50).run("PRAGMA cache_size = 1").run("BEGIN").add(500)
        number = save(world)
        application.run("COMMIT")
    world.cli("restore", number, "--yes")
    assert rows(path) == 50


def test_a_restore_leaves_an_open_database_and_does_the_rest(world, database):
    world.write({"a": "old\n"})
    number = save(world)
    world.write({"a": "new\n"})
    with Application(database) as application:
        application.add(100)
        said = world.cli("restore", number, "--yes").stderr
        application.add(1)
    assert "a program has it open: app.db" in said
    assert (world.read("a"), rows(database)) == (b"old\n", 156)
    world.cli("restore", number, "--yes")
    assert rows(database) == 55


def test_a_database_that_is_opened_after_the_preview_is_not_written(world, database):
    Application(database, "delete").close()
    number = int(save(world))
    Application(database, "delete").add(1).close()
    restoration = Restoration.of_checkpoint(world.gate, number)
    shown = restoration.preview()
    with Application(database, "delete") as application:
        application.run("BEGIN IMMEDIATE")
        with pytest.raises(OSError, match=r"app\.db is open"):
            restoration.restore("test", shown)
    assert rows(database) == 56


def test_a_wal_that_appears_after_the_preview_stops_the_restore(world, database):
    Application(database).close()
    number = int(save(world))
    Application(database).add(100).close()
    restoration = Restoration.of_checkpoint(world.gate, number)
    shown = restoration.preview()
    Application(database).add(1).crash()
    with pytest.raises(Refusal, match=r"app\.db-wal has changed"):
        restoration.restore("test", shown)
    assert rows(database) == 156


def test_taking_back_one_file_of_a_database_takes_back_all(world, database):
    number = int(save(world))
    Application(database).add(100).close()
    restoration = Restoration.of_checkpoint(world.gate, number)
    only = {str(database): Omission(steps_by_path(restoration.since())[str(database)])}
    restoration.restore("test", restoration.preview(only), only)
    assert rows(database) == 55


def test_a_database_that_was_not_saved_keeps_its_side_files(world):
    world.configure('[[rule]]\naction = "deny"\npaths = ["app.db"]\n')
    Application(path := world.root / "app.db").add(50).close()
    number = save(world)
    world.configure("")
    Application(path).add(5).crash()
    said = world.cli("restore", number, "--yes").stderr
    assert "only together: app.db" in said
    assert rows(path) == 55


def test_no_file_goes_back_if_the_saved_main_file_is_gone(world, database):
    number, saved = save(world), database.read_bytes()
    Application(database).add(100).close()
    os.unlink(world.gate.blobs.path(hashlib.sha256(saved).hexdigest()))
    for named in ([], ["app.db-wal"]):
        world.cli("restore", number, *named, "--yes", status=None)
        assert (list(files_of(database)), rows(database)) == (["app.db"], 155)


def burst(world):
    return [entry.id for entry in outside_changes.record_burst(world.gate, str(world.root))]


def test_closing_an_ignored_database_is_no_outside_entry(world, database):
    world.write({".gitignore": "app.db*\n"})
    save(world)
    Application(database).add(100).close()
    assert burst(world) == []


def test_an_outside_entry_has_the_ignored_side_files_of_a_database(world, database):
    world.write({".gitignore": "*-wal\n*-shm\n"})
    save(world)
    Application(database).add(100).flush().add(7).crash()
    world.cli("undo", *burst(world))
    assert rows(database) == 55


def test_an_undo_brings_a_deleted_database_back_whole(world, database):
    world.write({".gitignore": "app.db*\n"})
    save(world)
    for name in files_of(database):
        (world.root / name).unlink()
    world.cli("undo", *burst(world))
    assert rows(database) == 55


def test_an_undo_never_puts_an_old_main_file_beside_a_later_wal(world, database):
    Application(database).close()
    save(world)
    Application(database).add(100).close()
    numbers = burst(world)
    Application(database).add(1).crash()
    assert "app.db has changed since" in world.cli("undo", *numbers, status=1).stderr
    assert rows(database) == 156


def test_an_undo_leaves_an_open_database_and_does_the_rest(world, database):
    world.write({"a": "old\n"})
    save(world)
    world.write({"a": "new\n"})
    with Application(database) as application:
        application.add(100)
        numbers = burst(world)
        application.add(1)
        said = world.cli("undo", *numbers).stderr
    assert f"leaves the database {database} as it is" in said
    assert (world.read("a"), rows(database)) == (b"old\n", 156)
