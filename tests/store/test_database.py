"""Opening the database."""

import sqlite3

import pytest

from blastcell.model._errors import ApplianceError
from blastcell.store._store import Store


def test_data_from_a_newer_version_is_refused(store):
    with sqlite3.connect(store.home.store / "blastcell.db") as db:
        db.execute("INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('blastcell', '999_future')")
    with pytest.raises(ApplianceError, match="newer Blastcell"):
        Store(store.home)
