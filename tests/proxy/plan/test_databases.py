"""An agent's change writes, moves or deletes a database whole, or is refused."""

import time

import pytest

from proxy.change.intents import Copy, Delete, Move, Transform, Transition, Write
from proxy.change.kinds import Kind
from proxy.change.nodes import File
from proxy.change.records import Agent
from proxy.gate import decisions, startup
from proxy.gate.session import Session
from proxy.queue.pending import refresh_queue
from proxy.queue.sets import as_one
from proxy.review.file_list import steps_by_path
from proxy.review.partial_approval import Omission
from proxy.util.errors import Refusal
from tests.proxy.hooks.test_write_hooks import Host
from tests.support.databases import Application, files_of, rows

SIDES = ["", "-shm", "-wal"]


@pytest.fixture
def session(world):
    def start(**flags):
        sessions.append(Session(world.gate, Agent(name="tester", roots=(str(world.root),)), flags))
        return sessions[-1]

    sessions = []
    world.configure("checkpoints = false\n")
    yield start
    for each in sessions:
        each.close()


def test_a_move_takes_the_side_files_along(world, agent, database):
    number, sent = world.held(agent, "move_file", source="app.db", destination="data/new.db")
    shown = world.cli("show", number).stdout
    assert all(f"rename to data/new.db{side}\n" in shown for side in SIDES)
    assert "app.db → data/new.db" in world.cli("approve", number).stdout
    assert sent.reply().ok
    assert (files_of(database), rows(world.root / "data/new.db")) == ({}, 55)
    world.cli("undo", number)
    assert rows(database) == 55


def test_a_deletion_takes_the_side_files_along(world, session, database):
    before = files_of(database)
    number = world.approve(session().propose("test", Delete("app.db")).id).id
    assert files_of(database) == {}
    world.cli("undo", number)
    assert files_of(database) == before


@pytest.mark.parametrize("kind", [Move, Copy])
def test_what_replaces_a_database_replaces_its_side_files(world, session, database, kind):
    Application(world.root / "other.db").add(3).close()
    world.approve(session().propose("test", kind("other.db", "app.db", overwrite=True)).id)
    assert (list(files_of(database)), rows(database)) == (["app.db"], 3)


def test_a_copy_has_the_rows_that_are_only_in_the_wal(world, session, database):
    world.approve(session().propose("test", Copy("app.db", "backup.db")).id)
    assert rows(world.root / "backup.db") == 55


def test_a_database_does_not_arrive_beside_the_wal_of_another(world, session, database):
    database.unlink()
    Application(world.root / "other.db").add(3).close()
    with pytest.raises(Refusal, match=r"already exists: .*app\.db-wal"):
        session().propose("test", Move("other.db", "app.db"))
    world.approve(session().propose("test", Delete("app.db-wal")).id)
    assert list(files_of(database)) == ["app.db-shm"]


@pytest.mark.parametrize(
    "intent",
    [
        Delete("app.db-wal"),
        Move("app.db-wal", "elsewhere"),
        Write("app.db", File.of(b"text")),
        Write("app.db-journal", File.of(b"text")),
    ],
)
def test_a_change_to_one_file_alone_is_refused(session, database, intent):
    with pytest.raises(Refusal, match=r"app\.db is a SQLite database"):
        session().propose("test", intent)


def test_a_patch_that_deletes_only_the_main_file_is_refused(world, database):
    number = world.cli("checkpoint", world.root).stdout.strip()
    database.rename(world.outside / "app.db")
    patch = world.cli("diff", number, text=False).stdout
    (world.outside / "app.db").rename(database)
    said = world.cli("propose", "-", input=patch, cwd=world.root, status=1).stderr
    assert "app.db is a SQLite database" in said
    assert not world.queue()


def test_another_program_may_not_write_part_of_a_database_or_an_open_one(session, database):
    def forward(intent):
        return session().propose("test", intent, forwarded=True)

    patch = Transform((Transition("app.db", File.of(database.read_bytes()), None),), Kind.PATCH)
    for intent in (patch, Delete("app.db"), Move("app.db", "new.db")):
        with pytest.raises(Refusal, match=r"app\.db is a SQLite database"):
            forward(intent)
    with Application(database, "delete") as application:
        application.run("BEGIN IMMEDIATE")
        with pytest.raises(OSError, match=r"app\.db is open"):
            forward(Delete("app.db"))


def test_a_hooked_client_is_told_why_it_may_not_write(world, database):
    host = Host(world, "claude-code")

    def refusal(name):
        decision, reason = host.verdict(host.call(host.write, name, content="text").finish())
        assert decision == "deny"
        return reason

    assert "app.db is a SQLite database" in refusal("app.db-journal")
    with Application(database, "delete") as application:
        application.run("BEGIN IMMEDIATE")
        assert "app.db is open" in refusal("app.db")


def test_side_files_that_appear_while_it_waits_make_a_deletion_stale(world, session, database):
    Application(database).close()
    number = session().propose("test", Delete("app.db")).id
    Application(database).add(1).crash()
    assert "stale" in world.cli("approve", number, status=1).stderr
    assert rows(database) == 56


@pytest.mark.parametrize("intent", [Move("data", "moved"), Delete("data", recursive=True)])
def test_a_folder_with_an_open_database_waits(world, session, intent):
    world.write({"data": None})
    with Application(world.root / "data/app.db"):
        number = session().propose("test", intent).id
        said = world.cli("approve", number, status=1).stderr
        assert "still pending" in said and "data/app.db is open" in said
    refresh_queue(world.gate)  # Closing the database removed its side files.
    world.approve(number)
    assert not (world.root / "data").exists()


def test_the_rest_of_a_set_goes_on_while_its_database_is_open(world, session, database):
    staging = session(stage=True)
    with Application(database):
        first = staging.propose("test", Move("app.db", "new.db")).id
        second = staging.propose("test", Move("new.db", "last.db")).id
        staging.propose("test", Write("a", File.of(b"a\n")))
        said = world.cli("approve", "--all", status=1).stderr
        assert "app.db is open" in said and "The rest was applied" in said
        assert [entry.id for entry in world.queue()] == [first, second]
        assert world.read("a") == b"a\n"
    refresh_queue(world.gate)
    world.approve(second)
    assert rows(world.root / "last.db") == 55


def test_part_of_a_set_has_all_of_a_database_or_none(world, session, database):
    staging = session(stage=True)
    members = [staging.propose("test", i) for i in (Delete("app.db"), Write("a", File.of(b"a")))]
    listed, shown = steps_by_path(as_one(world.gate, members)), {m.id: 1 for m in members}

    def approve_without(*sides):
        choice = {f"{database}{side}": Omission(listed[f"{database}{side}"]) for side in sides}
        decisions.approve(world.gate, shown, "test", choice=choice)

    with pytest.raises(Refusal, match=r"app\.db-wal cannot be left out without"):
        approve_without("-wal")
    approve_without(*SIDES)
    assert (world.read("a"), rows(database)) == (b"a", 55)


def test_pruning_never_leaves_part_of_a_database_to_undo(world, session, database, monkeypatch):
    Application(database).add(2000).flush().add(1).crash()
    number = world.approve(session().propose("test", Delete("app.db")).id).id
    world.configure('checkpoints = false\nkeep_size = "100KB"\n')
    later = time.time() + 2 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert startup.prune(world.gate).files
    assert "pruned" in world.cli("undo", number, status=1).stderr
    assert files_of(database) == {}


def _states(world):
    return [world.gate.changes.entry(number).state for number in (1, 2, 3)]


def test_an_undo_that_left_a_database_can_be_finished_once_it_is_closed(world, session):
    Application(database := world.root / "app.db").add(5).close()
    world.write({"a": "a\n"})
    staging = session(stage=True)
    for intent in (Copy("app.db", "data/new.db"), Move("a", "b")):
        staging.propose("test", intent)
    world.cli("approve", "--all")
    with Application(world.root / "data/new.db"):
        world.cli("undo", 3)
    assert _states(world) == ["applied", "undone", "applied"]
    assert world.read("a") == b"a\n"
    world.cli("undo", 4)
    assert _states(world) == ["applied", "applied", "applied"]
    with Application(world.root / "data/new.db"):
        world.cli("undo", 3)
    world.write({"b": "later work\n"})
    world.cli("undo", 3)
    assert _states(world) == ["undone", "undone", "undone"]
    assert sorted(path.name for path in world.root.iterdir()) == ["a", database.name, "b"]


def test_an_undo_does_not_claim_a_change_of_which_it_took_nothing_back(world, session):
    Application(world.root / "app.db").add(5).close()
    for intent in (Copy("app.db", "new.db"), Write("a", File.of(b"a\n"))):
        world.approve(session().propose("test", intent).id)
    with Application(world.root / "new.db"):
        assert "Undid #2 except for the open database" in world.cli("undo", 1, 2).stdout
    assert _states(world) == ["applied", "undone", "applied"]


def test_restoring_another_task_keeps_what_a_partial_undo_took_back(world, session):
    world.configure("")
    Application(world.root / "app.db").add(5).close()
    world.write({"a": "old\n"})
    world.approve(session().propose("test", Write("first", File.of(b"1\n"))).id)
    staging = session(stage=True)
    for intent in (Copy("app.db", "new.db"), Write("a", File.of(b"new\n"))):
        staging.propose("test", intent)
    world.cli("approve", "--all")
    with Application(world.root / "new.db", journal="delete"):
        world.cli("undo", 4)
    world.cli("restore", "--task", 1, "--yes")
    assert sorted(path.name for path in world.root.iterdir()) == ["a", "app.db", "new.db"]
    assert world.read("a") == b"old\n"
