"""Upgrade a database of an earlier format in one transaction, after making a backup."""

import json
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from proxy.store.errors import StoreError
from proxy.store.large_records import LargeRecords
from proxy.store.presence import Presence
from proxy.store.schema import ADDED_IN_FORMAT_3, FORMAT_VERSION, SCHEMA
from proxy.system import flushing
from proxy.util.units import count

Json = dict[str, Any]

_WAIT_SECONDS = 2  # Wait this long for a command of the older release that is about to end.
# Format 1 stored marks as text that starts with these words. Do not update the words.
_MARKS = {
    "touches a git hook": "git",
    "touches a CI file": "ci",
    "touches a start-up file": "start-up",
    "touches an agent's configuration": "agent-config",
    "touches a file that holds secrets": "secrets",
    "adds invisible": "invisible",
    "removes most of the file": "shrinks",
    "swaps code for a placeholder": "placeholder",
    "adds UTF-8 text": "garbled",
    "replaces a file that has changed": "outdated",
    "is outside the agent's directories": "outside",
    "is a call whose effect": "unforeseen",
    "still holds conflict markers": "markers",
}


def upgrade(path: str) -> str | None:
    """Upgrade the database, and return the backup's path, or None if no upgrade was needed.

    The caller must hold the queue's lock.
    """
    with closing(sqlite3.connect(path, _WAIT_SECONDS, isolation_level=None)) as db:
        if (found := db.execute("PRAGMA user_version").fetchone()[0]) >= FORMAT_VERSION:
            return None
        _lock_exclusively(db, path)
        _back_up(db, backup := f"{path}.format-{found}")
        db.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; BEGIN IMMEDIATE")
        if found == 1:
            _upgrade_format_1(db, LargeRecords(os.path.dirname(path)))
        else:
            # `executescript` would end the transaction.
            for statement in ADDED_IN_FORMAT_3.split(";"):
                db.execute(statement)
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        db.execute("COMMIT")
        db.execute("VACUUM")
    return backup


def _lock_exclusively(db: sqlite3.Connection, path: str) -> None:
    """Take SQLite's exclusive lock, which is granted only if no other connection is open.

    An older Writegate that was still running would report the new records as damage, in the middle
    of its work.
    """
    try:
        db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
            raise
        db.close()  # The failed attempt leaves a lock that blocks every new reader.
        raise StoreError(
            f"An older Writegate is still running{_running(path)}, so {path} cannot be upgraded "
            "yet. Close its consoles, restart the clients that started it, and try again. "
            "What is pending stays pending, and nothing was changed."
        ) from None


def _running(path: str) -> str:
    """Describe the agents and consoles that are running, for an error message."""
    presence = Presence(os.path.dirname(path))
    with closing(sqlite3.connect(path, _WAIT_SECONDS)) as db:
        agents = db.execute("SELECT id, record FROM agents WHERE connected").fetchall()
    names = [
        json.loads(r)["name"] for number, r in agents if presence.is_running(f"agent-{number}")
    ]
    found = [f"for {name}" for name in dict.fromkeys(names)]
    if presence.console_is_open():
        found.append(f"as {count(1, 'console')}")
    return f" ({', '.join(found)})" if found else ""


def _back_up(db: sqlite3.Connection, backup: str) -> None:
    for leftover in ("", "-journal", "-wal", "-shm"):
        Path(f"{backup}.new{leftover}").unlink(missing_ok=True)
    with closing(sqlite3.connect(f"{backup}.new")) as copy:
        db.backup(copy)
    flushing.sync([f"{backup}.new"])
    os.replace(f"{backup}.new", backup)
    flushing.sync([os.path.dirname(backup)])


def _upgrade_format_1(db: sqlite3.Connection, large_records: LargeRecords) -> None:
    """Upgrade from format 1. Each agent that made a change becomes a task with the same id."""
    for (index,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'index'").fetchall():
        db.execute(f"DROP INDEX {index}")
    tables = "clock", "rewrites", "agents", "changes", "journal"
    for table in tables:
        db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    for statement in SCHEMA.split(";"):  # `executescript` would end the transaction.
        db.execute(statement)
    db.execute("INSERT INTO clock SELECT * FROM old_clock")
    db.execute("INSERT INTO rewrites SELECT * FROM old_rewrites")
    _convert_agents(db)
    for *row, entry, detail in db.execute("SELECT * FROM old_changes"):
        number, agent, *rest = row
        entry = _dumps(_convert_entry(json.loads(entry)))
        values = number, agent, agent, *rest, entry, detail
        db.execute("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?, ?)", values)
        _move_if_large(db, large_records, number, detail)
    for *row, record in db.execute("SELECT * FROM old_journal"):
        change, *rest = json.loads(record)
        record = _dumps([_convert_entry(change), *rest])
        db.execute("INSERT INTO journal VALUES (?, ?, ?, NULL, ?)", (*row, record))
    for table in tables:
        db.execute(f"DROP TABLE old_{table}")


def _convert_agents(db: sqlite3.Connection) -> None:
    sql = (
        "SELECT agent, min(json_extract(entry, '$.created')), max(json_extract(entry, '$.created'))"
    )
    times = {agent: span for agent, *span in db.execute(f"{sql} FROM old_changes GROUP BY agent")}
    for number, _, record in db.execute("SELECT * FROM old_agents"):
        agent = json.loads(record)
        agent.pop("grants", None)  # In format 1, a grant ended with its connection.
        task = number if number in times else 0
        db.execute("INSERT INTO agents VALUES (?, 0, ?, ?)", (number, task, _dumps(agent)))
        if task:
            started, active = times[number]
            record = {
                "": "Task",
                "agent": agent["name"],
                "roots": agent.get("roots", []),
                "way": "hook" if agent.get("unconfined") else "serve",
                "staging": bool(agent.get("settings", {}).get("stage")),
                "started": started,
            }
            db.execute("INSERT INTO tasks VALUES (?, '', ?, ?)", (task, active, _dumps(record)))


def _convert_entry(entry: Json) -> Json:
    if agent := entry.get("agent_id"):
        entry["task"] = agent
    if warnings := entry.get("warnings"):
        entry["warnings"] = list(map(_convert_mark, warnings))
    if by := entry.get("decided_by"):
        entry["decided_by"] = _convert_decider(by)
    return entry


def _convert_mark(words: str) -> list[object]:
    concern = next((name for start, name in _MARKS.items() if words.startswith(start)), None)
    lines = re.findall(r"\d+", words.replace(",", "")) if concern == "shrinks" else []
    return [concern, *map(int, lines)] if concern else ["other", words]


def _convert_decider(by: str) -> list[object]:
    if not re.fullmatch(r"((grant|rule \d+)(, |$))+", by):
        return ["flag" if by == "--pass-tool" else "person", by]
    return ["grant" if "grant" in by else "rules", by, *sorted(map(int, re.findall(r"\d+", by)))]


def _move_if_large(
    db: sqlite3.Connection, large_records: LargeRecords, number: int, detail: str
) -> None:
    if digest := large_records.put(detail):
        whole = json.loads(detail)
        steps = whole["plan"].get("steps", [])
        moves = all(s[""] == "Rename" or (not s["old"] and s["new"] == _FOLDER) for s in steps)
        steps = [step | {"node": _FOLDER} if "node" in step else step for step in steps]
        plan = whole["plan"] | {"steps": steps if moves else []}
        outline = {"plan": plan, "planned": whole["planned"], "pruned": True}
        sql = "UPDATE changes SET shelved = ?, detail = ? WHERE id = ?"
        db.execute(sql, (digest, _dumps(outline), number))


_FOLDER = {"": "Folder"}


def _dumps(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
