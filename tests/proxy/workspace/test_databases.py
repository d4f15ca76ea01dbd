"""A database goes whole from a workspace to the queue, and from the project to the workspace."""

import shutil
import sys

import pytest

from proxy.gate import decisions
from proxy.queue.pending import refresh_queue
from proxy.workspace import databases
from tests.support.databases import Application, files_of, rows
from tests.support.stepped_run import stepped

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these runs use a shell")


@pytest.fixture
def run(world, database):
    with stepped(world, files_of(database) | {"a": "old\n"}) as run:
        yield run


def test_a_command_that_is_killed_queues_its_database_as_one_change(world, database):
    script = (
        "import os, sqlite3; c = sqlite3.connect('app.db'); "
        "c.execute('INSERT INTO rows (text) VALUES (1)'); c.commit(); os._exit(0)"
    )
    world.cli("run", "--no-sandbox", "--", sys.executable, "-c", script, cwd=world.root)
    (entry,) = world.queue()
    assert set(entry.paths) == {f"{database}{side}" for side in ("", "-shm", "-wal")}
    world.cli("approve", "--all")
    assert rows(database) == 56
    world.cli("undo", entry.id)
    assert rows(database) == 55


def test_a_database_is_queued_once_the_command_has_closed_it(run):
    with Application(run.workspace / "app.db") as application:
        application.add(100).flush()
        run.command("echo new > a")
        run.settle()
        assert run.pending() == [("a",)]
    run.settle()
    assert len(run.pending()) == 2
    run.approve_all()
    assert (list(files_of(run.root / "app.db")), rows(run.root / "app.db")) == (["app.db"], 155)


def test_a_moved_database_is_one_change(run):
    run.command("mkdir d; mv app.db d/x.db; mv app.db-wal d/x.db-wal; rm app.db-shm")
    run.end()
    assert len(run.pending()) == 1
    run.approve_all()
    assert (files_of(run.root / "app.db"), rows(run.root / "d/x.db")) == ({}, 55)


def test_a_database_that_grows_past_the_limit_keeps_its_wal(world, database):
    with stepped(world, files_of(database) | {".gitignore": "app.db*\n"}) as run:
        Application(run.workspace / "app.db").add(2, 600_000).close()
        run.end()
        assert run.pending() == []


@pytest.mark.parametrize("commands_end", ["crash", "close"])
@pytest.mark.parametrize("persons_end", ["crash", "close"])
@pytest.mark.slow_cases
def test_a_database_that_both_changed_conflicts_whole(world, run, commands_end, persons_end):
    getattr(Application(run.workspace / "app.db").add(100), commands_end)()
    run.end()
    getattr(Application(run.root / "app.db").add(700), persons_end)()
    refresh_queue(world.gate)
    (entry,) = world.queue()
    assert entry.conflict
    run.approve_all()
    assert rows(run.root / "app.db") == 155
    world.cli("undo", entry.id)
    assert rows(run.root / "app.db") == 755


def test_a_wal_in_the_project_does_not_reach_the_commands_own_database(world):
    Application(path := world.root / "app.db").add(50).close()
    with stepped(world, files_of(path)) as run:
        Application(run.workspace / "app.db").add(100).close()
        run.settle()
        Application(run.root / "app.db").add(700).crash()
        run.settle()
        assert rows(run.workspace / "app.db") == 150
        assert world.queue()[0].conflict


def test_the_projects_database_reaches_the_copy_only_while_that_is_closed(run):
    with Application(run.workspace / "app.db", "delete"):
        pass
    run.settle()
    run.approve_all()
    with Application(run.workspace / "app.db", "delete") as application:
        application.run("BEGIN IMMEDIATE")
        Application(run.root / "app.db").add(700).flush().add(1).crash()
        run.person("echo new > a")
        run.settle()
        assert (run.workspace / "a").read_text() == "new\n"
        assert list(files_of(run.workspace / "app.db")) == ["app.db"]
    run.settle()
    assert (rows(run.workspace / "app.db"), run.pending()) == (756, [])


def test_a_rejection_puts_the_whole_database_back_in_the_copy(world, run):
    Application(run.workspace / "app.db").add(100).close()
    run.settle()
    decisions.reject(world.gate, [world.queue()[0].id], "test")
    run.settle()
    assert files_of(run.workspace / "app.db") == files_of(run.root / "app.db")
    assert run.pending() == []


def test_a_rule_applies_the_rest_while_the_projects_database_is_open(world):
    world.configure('[[rule]]\naction = "allow"\npaths = ["**"]\nmarked = true\n')
    Application(path := world.root / "app.db", "delete").add(50).close()
    with stepped(world, files_of(path)) as run, Application(run.root / "app.db", "delete") as own:
        own.run("BEGIN IMMEDIATE")
        Application(run.workspace / "app.db", "delete").add(100).close()
        run.command("echo new > a")
        run.end()
        assert (run.root / "a").read_text() == "new\n"
        assert (run.pending(), rows(run.root / "app.db")) == ([("app.db",)], 50)


def test_an_ignored_database_is_copied_as_of_one_moment(world, monkeypatch):
    copy, writes = shutil.copy2, [1]

    def copy_and_write(source, target, **options):
        copy(source, target, **options)
        if writes and source.endswith(("app.db", "app.db-wal")) and writes.pop():
            application.add(300).flush().add(1)

    with stepped(world, {".gitignore": "data\n", "data": None}) as run:
        with Application(run.root / "data/app.db") as application:
            application.add(50).flush().add(5)
            monkeypatch.setattr(databases.shutil, "copy2", copy_and_write)
            run.end()
            run.start()
        assert rows(run.workspace / "data/app.db") == 356
