"""Which files are a database's, and whether a program has it open."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from proxy.change.trees import SkipReason
from proxy.disk import databases
from proxy.disk.files import DISK
from proxy.disk.scan.project_tree import Coverage, scan
from proxy.system import open_files
from tests.support.databases import Application, rows
from tests.support.world import write_tree

only_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /proc")


def is_open(path):
    return bool(databases.open_among([str(path)]))


def test_names_alone_make_no_database(tmp_path):
    write_tree(tmp_path, {"work": "x" * 512, "work-journal": "Monday\n", "work-wal": ""})
    assert not databases.is_database(DISK, str(tmp_path / "work"))
    assert scan(str(tmp_path), None, Coverage(largest_file=100)).left_out() == {
        "work": SkipReason.TOO_LARGE
    }


def test_a_side_file_shows_a_database_whose_main_file_is_encrypted(tmp_path):
    Application(path := tmp_path / "app.db").add(1).crash()
    path.write_bytes(os.urandom(4096))
    assert databases.is_database(DISK, str(path))


def test_a_name_with_no_room_for_a_suffix_is_no_error(tmp_path):
    Application(tmp_path / "app.db").close()
    if sys.platform != "win32":
        path = (tmp_path / "app.db").rename(tmp_path / ("x" * 255))
        assert not is_open(path)
        assert not scan(str(tmp_path)).left_out()


@pytest.mark.parametrize("journal", ["wal", pytest.param("delete", marks=only_linux)])
def test_an_idle_connection_counts_as_open(tmp_path, journal):
    with Application(path := tmp_path / "app.db", journal):
        assert is_open(path)
    assert not is_open(path)


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_the_locks_show_a_program_that_proc_does_not(tmp_path, monkeypatch, journal):
    """Such a program may be another user's, in another container or on another machine."""
    monkeypatch.setattr(open_files, "open_for_writing", lambda _: [])
    application = Application(path := tmp_path / "app.db", journal).run("BEGIN").add(1)
    assert is_open(path)
    application.crash()
    assert not is_open(path)


def test_a_program_that_only_reads_the_bytes_does_not_count(tmp_path):
    Application(path := tmp_path / "app.db").close()
    reader = [sys.executable, "-c", "import os; os.read(0, 1)"]
    with (
        path.open("rb") as file,
        subprocess.Popen(reader, stdin=subprocess.PIPE, stdout=file),
    ):
        assert not is_open(path)


@pytest.mark.parametrize("name", ["app.db", "hard-link.db"])
def test_looking_never_releases_a_lock_of_our_own_process(tmp_path, name):
    Application(path := tmp_path / "app.db", "delete").close()
    os.link(path, tmp_path / "hard-link.db")
    write = (
        "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('BEGIN IMMEDIATE')"
    )
    with closing(sqlite3.connect(path, isolation_level=None)) as ours:
        ours.execute("BEGIN IMMEDIATE")
        assert databases.is_database(DISK, str(tmp_path / name))
        assert is_open(tmp_path / name)
        other = subprocess.run([sys.executable, "-c", write, path], capture_output=True, text=True)
    assert "database is locked" in other.stderr


def scanned_while(root, write):
    """Scan `root`, and call `write` after each file is read. Returns the tree and its files."""
    contents = {}

    def keep(_path, leaf, data):
        contents[leaf.content] = data
        write()

    tree = scan(str(root), keep=keep)
    return tree, {name: contents.get(leaf.content) for name, leaf in tree.top.entries.items()}


@pytest.mark.parametrize("after_file", range(3))
def test_a_scan_takes_all_files_from_one_moment(world, after_file):
    reads = iter(range(100))
    with Application(world.root / "app.db") as application:
        application.add(50).flush().add(5)

        def write():
            if next(reads) == after_file:
                application.add(300).flush().add(1)

        _, files = scanned_while(world.root, write)
    write_tree(world.outside, files)
    assert rows(world.outside / "app.db") == 356


def test_a_scan_finds_a_journal_that_appears_after_the_folder_was_listed(world):
    with Application(world.root / "app.db", "delete") as application:
        application.add(50).run("PRAGMA cache_size = 1")
        begun = []

        def hidden(*_):
            if not begun:
                begun.append(application.run("BEGIN").add(500))

        tree = scan(str(world.root), None, Coverage(hidden=hidden))
        assert set(tree.top.entries) == {"app.db", "app.db-journal"}


def test_a_database_that_never_rests_is_left_out_whole(world):
    with Application(world.root / "app.db") as application:
        tree, _ = scanned_while(world.root, lambda: application.add(1))
    assert tree.left_out() == dict.fromkeys(
        ["app.db", "app.db-shm", "app.db-wal"], SkipReason.CHANGING
    )


@pytest.mark.parametrize(
    ("coverage", "why"),
    [
        (Coverage(largest_file=50_000), SkipReason.TOO_LARGE),
        (Coverage(hidden=lambda path, _: path.endswith(".db")), SkipReason.HIDDEN),
    ],
)
def test_side_files_are_left_out_with_their_main_file(world, coverage, why):
    Application(world.root / "app.db").add(1000).flush().add(1).crash()
    gaps = scan(str(world.root), None, coverage).left_out()
    assert gaps == dict.fromkeys(["app.db", "app.db-shm", "app.db-wal"], why)


def test_a_large_ignored_side_file_is_covered_with_its_main_file(world):
    world.write({".gitignore": "*-wal\n"})
    Application(world.root / "app.db").add(2, 600_000).crash()
    assert scan(str(world.root)).at("app.db-wal").size > 1_200_000
