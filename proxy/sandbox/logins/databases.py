"""Prepare a task's copy of an agent's database to take the place of the real one."""

import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from proxy.util.errors import Refusal


def prepare_draft(
    draft: str, real: str, settings: Sequence[str], place_to_keep: Callable[[], str]
) -> None:
    """Merge the draft's log into it, and give it the settings that the `real` database has.

    Each of `settings` is a table or a `table.column`. If the draft has fewer rows than the real
    database, that is first saved at `place_to_keep()`. Refuse a draft that is not sound.
    """
    source = f"{Path(real).as_uri()}?mode=ro" if os.path.exists(real) else ":memory:"
    try:
        with closing(sqlite3.connect(Path(draft).as_uri(), uri=True)) as database:
            database.execute("ATTACH ? AS real", [source])
            with database:
                for setting in settings:
                    table, _, column = setting.partition(".")
                    _refuse_new_code(database, table)
                    _restore(database, table, column)
            if _count_rows(database, "main") < _count_rows(database, "real"):
                database.execute("VACUUM real INTO ?", [place_to_keep()])
    except sqlite3.Error as error:
        raise Refusal(f"It cannot replace yours: {error}. The task keeps its own copy.") from None


def _refuse_new_code(database: sqlite3.Connection, table: str) -> None:
    """Refuse a new trigger or view, through which a table of settings could be filled later."""
    code = "SELECT sql FROM {}.sqlite_master WHERE type IN ('trigger', 'view') AND sql LIKE ?1"
    new = f"{code.format('main')} EXCEPT {code.format('real')}"
    if database.execute(new, [f"%{table}%"]).fetchone():
        raise Refusal(f"It has a new trigger or view for {table}. The task keeps its own copy.")


def _restore(database: sqlite3.Connection, table: str, column: str) -> None:
    """Give a table the real one's rows, or give one column of it the real values by `id`."""
    in_draft, in_real = (_columns(database, schema, table) for schema in ("main", "real"))
    if column in in_draft:
        value = f"(SELECT {column} FROM real.{table} AS old WHERE old.id = new.id)"
        database.execute(
            f"UPDATE main.{table} AS new SET {column} = {value if column in in_real else 'NULL'}"
        )
    elif not column and (in_draft or in_real):
        database.execute(f"DELETE FROM main.{table}")
        if names := ", ".join(map(_quoted, in_real)):
            database.execute(f"INSERT INTO main.{table} ({names}) SELECT {names} FROM real.{table}")


def _columns(database: sqlite3.Connection, schema: str, table: str) -> list[str]:
    return [row[1].lower() for row in database.execute(f"PRAGMA {schema}.table_xinfo({table})")]


def _count_rows(database: sqlite3.Connection, schema: str) -> int:
    ordinary = f"SELECT name FROM {schema}.sqlite_master WHERE type = 'table' AND rootpage"
    return sum(
        database.execute(f"SELECT count(*) FROM {schema}.{_quoted(name)}").fetchone()[0]
        for (name,) in database.execute(ordinary).fetchall()
    )


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
