"""Opening the database."""

import sqlite3

import pytest
import sqlite_utils

from blastcell.config.settings import Home
from blastcell.model.errors import ApplianceError
from blastcell.store._schema import migrations
from blastcell.store.store import Store


def test_data_from_a_newer_version_is_refused(store):
    with sqlite3.connect(store.home.store / "blastcell.db") as db:
        db.execute("INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('blastcell', '999_future')")
    with pytest.raises(ApplianceError, match="newer Blastcell"):
        Store(store.home)


def test_migrating_gives_a_namesake_nothing_that_is_older_than_its_account(tmp_path):
    (tmp_path / "store").mkdir()
    old = sqlite_utils.Database(tmp_path / "store/blastcell.db")
    migrations.apply(old, stop_before="004_team")
    old["accounts"].insert({"name": "reused", "role": "analyst", "made_at": 100})
    session = {"owner": "reused", "status": "paused", "profile": "debian", "network": "none", "expires_at": 0}
    for folder, created_at, forked_from in (("before", 50, None), ("after", 150, None), ("fork", 160, 1)):
        old["sessions"].insert(session | {"folder": folder, "created_at": created_at, "forked_from": forked_from})
    old.close()
    store = Store(Home(tmp_path, tmp_path))
    assert [record.folder for record in store.sessions.open("reused")] == ["after"]
    assert len(store.sessions.open()) == 3
