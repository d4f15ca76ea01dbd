"""A store that an earlier release itself wrote opens, whole, in this one."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from proxy.change.deciders import Authority
from proxy.change.marks.concerns import Concern
from proxy.store.database import Database
from proxy.store.schema import FORMAT_VERSION
from tests.faults.scenarios import command
from tests.proxy.store.test_format import schema
from tests.support.world import numbered, snapshot

RELEASES = {1: "6787657", 2: "96a9672"}  # the commit that wrote each format
HERE = Path(__file__).parent


def unpacked(commit, folder, git):
    """Return the environment in which Python imports the release at this commit."""
    archive = [git, "-C", HERE.parents[2], "archive", commit, "proxy", "console"]
    if (packed := subprocess.run(archive, capture_output=True)).returncode:
        assert not os.environ.get("CI"), "CI must have the whole history"
        pytest.skip("needs a clone with the earlier releases in its history")
    subprocess.run(["tar", "-x", "-C", folder], input=packed.stdout, check=True)
    return {"PYTHONPATH": str(folder)}


@pytest.fixture(scope="session")
def release(tmp_path_factory, git):
    return unpacked(RELEASES[1], tmp_path_factory.mktemp("release"), git)


@pytest.fixture(scope="session")
def second_release(tmp_path_factory, git):
    return unpacked(RELEASES[2], tmp_path_factory.mktemp("release"), git)


def run_old(world, release, *arguments):
    command = [sys.executable, "-P", *map(str, arguments)]
    return subprocess.run(command, env=world.env | release, capture_output=True, text=True)


@pytest.fixture
def written(world, release):
    """What the root held before that release worked on it."""
    world.write({f"{top}/{n}": f"{n % 3}\n" for top in ("big", "tree") for n in range(500)})
    world.write({"long": numbered(1200)})
    world.configure('[[rule]]\naction = "allow"\npaths = ["allowed"]\n')
    before = snapshot(world.root)
    done = run_old(world, release, HERE / "first_release.py", world.root)
    assert not done.returncode, done.stderr
    return before


def stored_format(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def test_the_history_reads_the_same_and_the_work_goes_on(world, release, written):
    then = json.loads(run_old(world, release, "-m", "console", "log", "--json").stdout)
    assert "queue.db.format-1" in world.cli("roots").stderr
    assert stored_format(world.state / "queue.db.format-1") == 1
    now = world.json("log", "--show-secrets")
    assert [{key: new[key] for key in old} for old, new in zip(then, now, strict=True)] == then
    assert [entry["task"] for entry in now[::-1]] == [1, 1, 1, 1, None, 1, 1, 1, 1, 2, 2]

    entry = world.gate.changes.entry
    assert [entry(n).decided_by.authority for n in (1, 2, 8)] == [
        "rules",
        "person",
        Authority.GRANT,
    ]
    assert entry(6).is_marked(Concern.SECRETS) and entry(7).warnings[0].details == (1200, 1)
    assert len(os.listdir(world.state / "shelf" / "blobs")) == 2

    assert (
        world.serve("--stage", name="stager").call("read_text_file", path="staged").texts[0]
        == "two\n"
    )
    world.cli("approve", "--all")
    world.cli("undo", "--task", 2)
    world.cli("undo", "--task", 1)
    assert snapshot(world.root) == written
    refused = run_old(world, release, "-m", "console", "pending")
    assert "from a newer Writegate" in refused.stderr


def test_a_store_of_the_second_release_reads_the_same_and_the_work_goes_on(world, second_release):
    world.write({"a": "one\n", "gone": "x\n", ".gitignore": "notes/\n", "notes/n": "mine\n"})
    world.write({f"big/{n}": f"{n % 3}\n" for n in range(500)})
    before = snapshot(world.root)
    done = run_old(world, second_release, HERE / "second_release.py", world.root)
    assert not done.returncode, done.stderr
    then = json.loads(done.stdout)
    assert all(then.values())

    assert "queue.db.format-2" in world.cli("roots").stderr
    assert stored_format(world.state / "queue.db.format-2") == 2
    assert stored_format(world.state / "queue.db") == FORMAT_VERSION
    Database(str(world.outside), has_content=False)
    assert schema(world.state / "queue.db") == schema(world.outside / "queue.db")
    for listing, rows in then.items():
        unmasked = ["--show-secrets"] if listing == "log" else []
        now = zip(rows, world.json(listing, *unmasked), strict=True)
        assert [{key: new[key] for key in old} for old, new in now] == rows

    world.cli("hosts", "--allow", "files.test", "--task", 1)
    assert [answer["host"] for answer in world.json("hosts", "--task", 1)] == ["files.test"]
    world.cli("approve", "--all")
    assert world.read("staged") == b"two\n"
    world.cli("undo", 1)
    assert world.read("big/7") == b"1\n"
    world.cli("restore", 1, "--yes")
    assert snapshot(world.root) == before
    shutil.rmtree(world.root / "notes")  # That release saved no ignored folder.
    assert "was not saved (ignored folders): notes" in world.cli("restore", 1).stderr
    refused = run_old(world, second_release, "-m", "console", "pending")
    assert "from a newer Writegate" in refused.stderr


def test_work_that_a_run_of_the_second_release_left_is_queued(world, second_release):
    world.write({"a": "one\n"})
    away = world.base / "away"
    script = f"echo two >> a; echo new > b; mv {world.root} {away}"
    run = ["run", "--no-sandbox", "--root", world.root, "--", "sh", "-c", script]
    assert "It is kept in" in run_old(world, second_release, "-m", "console", *run).stderr
    away.rename(world.root)

    assert "Its work is queued: 2 changes" in world.cli("pending").stderr
    world.cli("approve", "--all")
    assert (world.read("a"), world.read("b")) == (b"one\ntwo\n", b"new\n")


@pytest.mark.parametrize("earlier", ["release", "second_release"])
@pytest.mark.new_interpreter
def test_an_older_writegate_that_still_runs_is_named_and_goes_on(world, request, earlier):
    release = request.getfixturevalue(earlier)
    old = world.spawn(
        sys.executable, "-P", "-m", "console", "serve", world.root, "--stage", env=release
    )
    assert old.handshake("cursor").call("write_file", path="a", content="one").ok
    refusal = world.cli("pending", status=1).stderr
    assert "An older Writegate is still running (for cursor)" in refusal
    assert old.call("write_file", path="b", content="two").ok
    old.close()
    world.cli("approve", "--all")
    assert (world.read("a"), world.read("b")) == (b"one", b"two")


def die_at(number):
    """At the start of this SQL statement, counted over all connections."""
    connect, statements = sqlite3.connect, count()

    def trace(_):
        if next(statements) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*arguments, **options):
        (connection := connect(*arguments, **options)).set_trace_callback(trace)
        return connection

    sqlite3.connect = traced


@pytest.mark.proof
def test_a_kill_at_any_statement_leaves_one_format_or_the_other(world, written):
    shutil.copytree(world.state, world.base / "start")
    expected, formats = command("log", "--no-diff", "--json").stdout, []
    for number in count():
        shutil.rmtree(world.state)
        shutil.copytree(world.base / "start", world.state)
        if not world.cli("roots", prepare=partial(die_at, number), status=None).returncode:
            break
        formats.append(stored_format(world.state / "queue.db"))
        assert command("log", "--no-diff", "--json").stdout == expected
        assert stored_format(world.state / "queue.db.format-1") == 1
    assert formats == sorted(formats) and set(formats) == {1, FORMAT_VERSION}
