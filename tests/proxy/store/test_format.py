"""What format 1 wrote has to stay readable, and keep its meaning, in every later release."""

import hashlib
import json
import os
import re
import sqlite3
from contextlib import closing
from dataclasses import MISSING
from pathlib import Path
from string import Template

from proxy.change.deciders import NOBODY
from proxy.change.nodes import File, Folder, Link, Meta
from proxy.store import codec, database
from proxy.store.schema import FORMAT_VERSION
from tests.support.world import snapshot, write_tree

HERE = Path(__file__).parent
CONTENT = [b"one\n", b"two\n", b"new\n", b"more\n", b"x\n"]


def schema(path):
    with closing(sqlite3.connect(path)) as connection:
        return set(connection.execute("SELECT sql FROM sqlite_master"))


def restore_first_format(world):
    write_tree(world.state / "blobs", {hashlib.sha256(data).hexdigest(): data for data in CONTENT})
    world.write({"b": "two\n", "w": "new\n"})
    script = Template((HERE / "format-1.sql").read_text()).substitute(
        ROOT=world.root, HEX_ROOT=bytes(world.root).hex(), OWNER=[os.getuid(), os.getgid()]
    )
    with closing(sqlite3.connect(world.state / "queue.db")) as connection:
        connection.executescript(script)


def test_a_queue_in_the_first_format_is_recovered_approved_and_undone(world):
    restore_first_format(world)
    assert "Change 9 was interrupted after it was written" in world.cli("roots").stderr
    assert [(entry["kind"], entry["state"]) for entry in world.json("log")[::-1]] == [
        *[(kind, "applied") for kind in ("delete", "move", "edit", "set")],
        *[("mkdir", "undone"), ("undo", "applied"), ("copy", "rejected")],
        *[("append", "pending"), ("write", "applied")],
    ]
    world.cli("approve", 8)
    world.cli("undo", 1, 4, 9)
    assert snapshot(world.root) == {
        "a": ("0o100644", b"one\n"),
        "d": ("0o40755", None),
        "d/link": ("0o120777", "x"),
        "d/pipe": ("0o10644", None),
        "d/x": ("0o100750", b"x\n"),
        "log": ("0o100644", b"more\n"),
    }


def test_an_upgraded_queue_has_the_tables_of_a_new_one(world):
    restore_first_format(world)
    world.cli("roots")
    database.Database(str(world.outside), has_content=False)
    assert schema(world.state / "queue.db") == schema(world.outside / "queue.db")


def test_other_tables_need_another_version(world):
    """Each format has its tables pinned, in the file of its number."""
    with closing(sqlite3.connect(world.base / "pinned.db")) as connection:
        connection.executescript((HERE / f"format-{FORMAT_VERSION}.sql").read_text())
    database.Database(str(world.outside), has_content=False)
    assert schema(world.outside / "queue.db") == schema(world.base / "pinned.db")


def test_a_stored_name_does_not_follow_its_class():
    Link.__name__ = "Renamed"
    try:
        assert codec.dumps(Link("a")) == '{"":"Link","target":"a"}'
    finally:
        Link.__name__ = "Link"


def pinned_defaults():
    """Each format's file has the fields that it added."""
    for path in sorted(HERE.glob("format-*.json")):
        for name, fields in json.loads(path.read_text()).items():
            for field, default in fields.items():
                yield name, field, tuple(default) if isinstance(default, list) else default


def test_no_record_loses_a_field_or_changes_a_default():
    """Defaults are not stored, so a new default would rewrite history."""
    for name, field, pinned in pinned_defaults():
        now = codec.defaults(codec.CLASSES[name]).get(field, "gone")
        if now is NOBODY:  # Format 1 stored a decider as its name.
            now = now.name
        assert ("required" if now is MISSING else now) == pinned, (name, field)


def test_every_stored_field_is_pinned():
    assert {(name, field) for name, field, _ in pinned_defaults()} >= {
        (name, field)
        for name, kind in codec.CLASSES.items()
        for field in codec.defaults(kind).keys() & kind.__annotations__
    }


def test_any_name_survives_the_store():
    names = ["digest", '"', "\\", "\n", "caf\udce9", "😀", "source"]
    tree = Folder({name: Link(name, Meta(0o777, xattrs={name: "00"})) for name in names})
    load = codec.loader(str, ValueError)
    assert repr(load(codec.dumps(tree), Folder)) == repr(tree)
    assert "secret" not in codec.dumps(File.of(b"secret"))


def test_the_manual_names_every_table():
    manual = (HERE.parents[2] / "docs/internals/store.md").read_text(encoding="utf-8")
    tables = re.findall(r"CREATE TABLE (\w+)", database.SCHEMA)
    assert "changes" in tables and [name for name in tables if f"`{name}`" not in manual] == []
