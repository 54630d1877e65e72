"""Opening the database: one connection for each thread, migrated once."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import sqlite_utils

from blastcell.evidence.locks import locked
from blastcell.model.errors import ApplianceError, DiskFullError
from blastcell.store._schema import migrations
from blastcell.store.damage import noting_damage

T = TypeVar("T")
Parameters = Sequence[object] | Mapping[str, object]
_BUSY_SECONDS = 15
_CHECKPOINT_MILLISECONDS = 500


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._local = threading.local()
        with locked(path.parent):
            if not path.exists():
                # SQLite would make it 0644, and both service accounts must write it.
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o660))
            try:
                with noting_damage(path.parent):
                    self._prepare()
            except sqlite3.DatabaseError as error:
                raise ApplianceError(f"{path} cannot be opened: {error}.") from error

    def _prepare(self) -> None:
        if not self._path.stat().st_size:
            self._db.execute("PRAGMA auto_vacuum = INCREMENTAL")
        self._refuse_if_newer()
        self._db.enable_wal()
        migrations.apply(self._db)

    def _refuse_if_newer(self) -> None:
        if "_sqlite_migrations" not in self._db.table_names():
            return
        known = {step.name for step in migrations.pending(sqlite_utils.Database(memory=True))}
        if unknown := {row["name"] for row in self.rows("SELECT name FROM _sqlite_migrations")} - known:
            raise ApplianceError(f"{self._path} was written by a newer Blastcell ({max(unknown)}). Upgrade to open it.")

    @property
    def _db(self) -> sqlite_utils.Database:
        if not hasattr(self._local, "db"):
            connection = sqlite3.connect(self._path, timeout=_BUSY_SECONDS, isolation_level=None)
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA cache_size = -128")  # KiB; each of many threads has its own
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("PRAGMA journal_size_limit = 4194304")
            self._local.db = sqlite_utils.Database(connection, execute_plugins=False)
        db: sqlite_utils.Database = self._local.db
        return db

    def rows(self, sql: str, parameters: Parameters = ()) -> list[dict[str, Any]]:
        """Run one statement, which may write, to its end."""
        try:
            with noting_damage(self._path.parent):
                cursor = self._db.conn.execute(sql, parameters)
                return [dict(zip((column[0] for column in cursor.description), row, strict=True)) for row in cursor]
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
                raise DiskFullError("The data folder's disk is full.") from error
            raise ApplianceError(f"The database failed: {error}.") from error

    def typed(self, shape: type[T], sql: str, parameters: Parameters = ()) -> list[T]:
        return [msgspec.convert(row, shape, strict=False) for row in self.rows(sql, parameters)]

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        """Run a query, and return the first column of its first row, or None."""
        return next((next(iter(row.values())) for row in self.rows(sql, parameters)), None)

    def insert(self, table: str, **values: object) -> int:
        columns = ", ".join(values)
        marks = ", ".join("?" * len(values))
        self.rows(f"INSERT INTO {table} ({columns}) VALUES ({marks})", list(values.values()))
        return int(self.value("SELECT last_insert_rowid()"))

    def fact(self, name: str, default: str) -> str:
        """Return a named value of the installation, and set it to `default` if it has none."""
        if self.read_fact(name) is None:
            self.rows("INSERT OR IGNORE INTO facts VALUES (?, ?)", [name, default])
        return str(self.read_fact(name))

    def read_fact(self, name: str) -> str | None:
        """Return a named value of the installation, or None if it is not set."""
        value: str | None = self.value("SELECT value FROM facts WHERE name = ?", [name])
        return value

    def set_fact(self, name: str, value: str | None) -> None:
        """Set a named value of the installation, or remove it with None."""
        if value is not None:
            self.rows("INSERT OR REPLACE INTO facts VALUES (?, ?)", [name, value])
        elif self.read_fact(name) is not None:
            self.rows("DELETE FROM facts WHERE name = ?", [name])

    def copy_to(self, path: Path) -> "Database":
        """Write a consistent copy of the database, even while others write, and open it."""
        self.rows("VACUUM INTO ?", [str(path)])
        return Database(path)

    def close(self) -> None:
        self._db.close()
        del self._local.db

    def shrink(self) -> None:
        """Give the pages of deleted rows back to the disk."""
        if self.value("PRAGMA freelist_count"):
            # The pragma frees one page at each step, and only a script is stepped to its end.
            self._db.conn.executescript("PRAGMA incremental_vacuum(10000)")
        self.rows("PRAGMA wal_checkpoint(PASSIVE)")

    def empty_log(self) -> bool:
        """Truncate the write-ahead log, which still holds old pages. Return False if a reader prevents that."""
        self.rows(f"PRAGMA busy_timeout = {_CHECKPOINT_MILLISECONDS}")  # Writers wait for as long as this does.
        try:
            return not self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0]["busy"]
        finally:
            self.rows(f"PRAGMA busy_timeout = {1000 * _BUSY_SECONDS}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Run the block in a transaction.

        It takes the write lock first, since taking it later fails at once when busy.
        """
        with noting_damage(self._path.parent):
            is_nested = self._db.conn.in_transaction
        if is_nested:
            yield
            return
        self.rows("BEGIN IMMEDIATE")
        try:
            yield
            self.rows("COMMIT")
        finally:
            self._db.conn.rollback()
