"""Detecting a corrupt database. The process that notices leaves a marker file, so that every role knows."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from blastcell.model.errors import DamagedDatabaseError

DATABASE = "blastcell.db"
_MARK = "database-is-damaged"
_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_PRIMARY_CODE = 0xFF
_BUSY_SECONDS = 2
_MESSAGE = (
    "The database is damaged. Stop Blastcell, run blastcell restore with the latest backup, and start it again. "
    "The damaged one is kept."
)


def is_marked_damaged(store: Path) -> bool:
    """Tell whether any process has found the database corrupt since it last passed a check."""
    return (store / _MARK).exists()


def _marked(store: Path) -> DamagedDatabaseError:
    with contextlib.suppress(OSError):
        (store / _MARK).touch()
    return DamagedDatabaseError(_MESSAGE)


@contextlib.contextmanager
def noting_damage(store: Path) -> Iterator[None]:
    """Turn SQLite's corruption errors into DamagedDatabaseError, and let its other errors pass."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE in _CODES:
            raise _marked(store) from error
        raise


@contextlib.contextmanager
def _fresh_connection(store: Path) -> Iterator[sqlite3.Connection]:
    """Open a new connection, because one that has been open for a while answers from its cache."""
    with noting_damage(store), contextlib.closing(sqlite3.connect(store / DATABASE, _BUSY_SECONDS)) as connection:
        yield connection


def glance_at_database(store: Path) -> None:
    """Read the start of each table. Raises DamagedDatabaseError if that, or any earlier use, met damage."""
    if is_marked_damaged(store):
        raise DamagedDatabaseError(_MESSAGE)
    with _fresh_connection(store) as connection:
        tables = connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage").fetchall()
        if not tables:  # To SQLite, a file that was emptied is a new database.
            raise _marked(store)
        for (table,) in tables:
            connection.execute(f'SELECT * FROM "{table}" LIMIT 1').fetchall()


def examine_database(store: Path) -> None:
    """Read every page. Raises DamagedDatabaseError, or else removes the mark."""
    with _fresh_connection(store) as connection:
        if connection.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            raise _marked(store)
    (store / _MARK).unlink(missing_ok=True)
