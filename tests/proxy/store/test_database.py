"""A store that is locked, damaged, missing or newer: a clear message, and nothing is replaced."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from proxy.store import database, locks
from proxy.store.errors import Busy
from proxy.store.schema import FORMAT_VERSION
from tests.faults.scenarios import ALLOW_ALL, command, propose, write
from tests.faults.size import FULL
from tests.support.world import snapshot

COMMANDS = [["pending"], ["log"], ["approve", "2"], ["undo", "1"], ["prune"], ["serve", "."]]
NEWER_FORMAT = f"PRAGMA user_version = {FORMAT_VERSION + 1}"


@pytest.fixture
def queue(world):
    """Change 1 is applied and change 2 waits."""
    world.write({"a": "one", "b": "one"})
    propose(world, [write("a", "two"), write("b", "two")])
    command("approve", "1")
    return world.state / "queue.db"


def run_sql(queue, sql):
    with closing(sqlite3.connect(queue, isolation_level=None)) as connection:
        connection.executescript(sql)


def impatient():
    database.BUSY_SECONDS = locks.WAIT_SECONDS = 0.05


def foreign(queue):
    queue.unlink()
    run_sql(queue, "CREATE TABLE other (a); PRAGMA user_version = 1")


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda queue: queue.write_text("not a database" * 99), "is damaged"),
        (lambda queue: queue.write_bytes(b""), "is damaged"),
        (lambda queue: queue.write_bytes(queue.read_bytes()[:5000]), "is damaged"),
        (foreign, "not Writegate's"),
        (lambda queue: queue.unlink(), "is missing"),
        (lambda queue: run_sql(queue, NEWER_FORMAT), "from a newer Writegate"),
    ],
    ids=["junk", "empty", "cut-short", "foreign", "missing", "newer"],
)
@pytest.mark.slow_cases
def test_every_command_refuses_and_leaves_it_as_it_is(world, queue, harm, message):
    harm(queue)
    before = snapshot(world.base)
    for arguments in COMMANDS:
        result = world.cli(*arguments, status=1)
        assert message in result.stderr
        assert str(queue) in result.stderr
    assert snapshot(world.base).items() >= before.items()  # SQLite may add its empty log
    assert queue.exists() == ("state/queue.db" in before)


@pytest.mark.proof
def test_damage_anywhere_never_gives_a_traceback_or_a_wrong_file(world, queue):
    sound, chance, refused = queue.read_bytes(), random.Random(1), 0
    shutil.copytree(world.state, world.base / "start")
    in_use = [index for index, byte in enumerate(sound) if byte]
    for _ in range(2000 if FULL else 40):
        shutil.rmtree(world.state)
        shutil.copytree(world.base / "start", world.state)
        world.write({"a": "two", "b": "one"})
        start, junk = chance.choice(in_use), chance.randbytes(chance.choice([1, 4, 64]))
        queue.write_bytes(sound[:start] + junk + sound[start + len(junk) :])
        refused += any([command(*arguments).exit_code for arguments in COMMANDS[:-1]])  # noqa: C419
        assert {world.read("a"), world.read("b")} <= {b"one", b"two"}
        assert snapshot(world.root).keys() == {"a", "b"}
    assert refused


@pytest.mark.parametrize("column", ["entry", "detail"])
@pytest.mark.parametrize("text", ["{", "[]", "{}", '{"":"File"}'])
def test_a_record_that_does_not_parse_is_called_damage(world, queue, column, text):
    run_sql(queue, f"UPDATE changes SET {column} = '{text}' WHERE id = 2")
    assert "is damaged" in command("approve", "2").stderr
    assert world.read("b") == b"one"


@pytest.mark.parametrize(
    ("table", "column", "key"), [("baselines", "record", "tree"), ("changes", "detail", "digest")]
)
def test_a_digest_that_is_no_number_is_called_damage(world, queue, table, column, key):
    run_sql(
        queue, f"""UPDATE {table} SET {column} = replace({column}, '"{key}":"', '"{key}":"zz')"""
    )
    assert "is damaged" in command("prune").stderr


@pytest.mark.parametrize(
    ("column", "key", "value"),
    [
        ("entry", "kind", '"teleport"'),
        ("entry", "state", '"parked"'),
        ("entry", "colour", '"red"'),
        ("entry", "warnings", '[["unheard-of"]]'),
        ("detail", "intent", '{"":"Teleport"}'),
        ("detail", "urgency", "1"),
    ],
)
def test_a_record_from_a_newer_release_says_so(world, queue, column, key, value):
    run_sql(queue, f"UPDATE changes SET {column} = json_set({column}, '$.{key}', json('{value}'))")
    for arguments in (["approve", "2"], ["prune"]):
        said = command(*arguments).stderr
        assert "a record from a newer Writegate" in said and "damaged" not in said
    assert world.read("b") == b"one"


def test_nobody_writes_while_a_commit_may_be_checkpointing(world, queue):
    """What SQLite's WAL-reset bug needs. Its own lock is free by then, so ours has to be held."""
    other, held = locks.Lock(f"{queue}.writing", "").held, []

    def look(sql):
        try:
            with other(wait=False):
                pass
        except Busy:
            held.append(sql.split()[0])

    world.gate.db._connection().set_trace_callback(look)
    world.gate.tasks.note_active(1, 0)
    assert held == ["SELECT", "UPDATE", "COMMIT"]


def test_a_locked_queue_can_be_read_and_refuses_decisions(world, queue):
    agent = world.serve(prepare=impatient)
    with closing(sqlite3.connect(queue, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "is locked" in world.cli("approve", 2, prepare=impatient, status=1).stderr
        assert "is locked" in agent.call("write_file", path="c", content="x").refusal
        assert agent.call("read_text_file", path="b").ok == "one"
        assert "2  write" in world.cli("pending").stdout
    world.cli("approve", 2)
    assert world.read("b") == b"two"


@pytest.mark.parametrize("name", ["decide", "blobs"])
def test_a_suspended_writegate_is_named_and_not_waited_for_for_ever(world, queue, name):
    with locks.Lock(str(world.state / f"{name}.lock"), "").held():
        result = world.cli("approve", 2, prepare=impatient, status=1)
    assert "If it was suspended" in result.stderr
    world.cli("approve", 2)


def test_a_running_proxy_stops_writing_once_the_queue_is_upgraded(world, queue):
    world.configure(ALLOW_ALL)
    agent = world.serve()
    run_sql(queue, NEWER_FORMAT)
    assert "from a newer Writegate" in agent.call("write_file", path="c", content="x").refusal
    assert not (world.root / "c").exists()


def test_a_running_proxy_does_not_queue_into_a_folder_that_was_moved_away(world, agent):
    assert world.approved(agent, "write_file", path="a", content="x").ok
    world.state.rename(world.base / "away")
    world.cli("pending")
    assert "removed or replaced" in agent.call("write_file", path="c", content="x").refusal
    assert world.json("log") == []


def test_a_state_folder_that_is_a_file_or_shared_is_refused(world):
    world.state.write_text("")
    assert "The state folder cannot be used" in world.cli("pending", status=1).stderr
    world.state.unlink()
    world.state.mkdir()
    world.state.chmod(0o1777)
    assert "is a shared folder" in world.cli("pending", status=1).stderr
    assert world.state.stat().st_mode & 0o7777 == 0o1777
