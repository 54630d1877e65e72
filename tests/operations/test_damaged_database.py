"""Whoever meets a damaged database is told so, and told the way back."""

import sqlite3

import httpx
import pytest

from blastcell.model.errors import DamagedDatabaseError
from blastcell.store.access.audit import Actor
from blastcell.store.damage import examine_database, glance_at_database
from blastcell.store.store import Store
from tests.appliance import wait_until
from tests.serving import Service

PAGE = 4096


def settled(database):
    """With all of its content in the one file."""
    connection = sqlite3.connect(database, timeout=30)
    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    connection.close()
    return database


def overwrite(database, offset, size):
    with database.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xa5" * size)


DAMAGE = {
    "header": lambda database: overwrite(database, 0, 100),
    "all but the header": lambda database: overwrite(database, PAGE, database.stat().st_size - PAGE),
    "cut short": lambda database: database.write_bytes(database.read_bytes()[: 3 * PAGE]),
    "emptied": lambda database: database.write_bytes(b""),
}


@pytest.mark.parametrize("how", DAMAGE)
def test_a_glance_finds_it(store, how):
    glance_at_database(store.home.store)
    DAMAGE[how](settled(store.home.store / "blastcell.db"))
    with pytest.raises(DamagedDatabaseError, match="blastcell restore"):
        glance_at_database(store.home.store)


def test_damage_that_one_call_meets_is_known_to_all_until_it_is_mended(store):
    folder = store.home.store
    with store.db.transaction():
        for number in range(500):
            store.audit.add(Actor("test", "test"), "tested", f"entry {number:04} " * 10)
    store.db.close()
    database = settled(folder / "blastcell.db")
    sound = database.read_bytes()
    overwrite(database, sound.index(b"entry 0400") // PAGE * PAGE, PAGE)
    glance_at_database(folder)
    reopened = Store(store.home)
    with pytest.raises(DamagedDatabaseError):
        reopened.db.rows("SELECT * FROM audit")
    reopened.db.close()
    for look in (glance_at_database, examine_database):
        with pytest.raises(DamagedDatabaseError):
            look(folder)
    database.write_bytes(sound)
    examine_database(folder)
    glance_at_database(folder)


@pytest.mark.guest
@pytest.mark.parametrize("how", ["all but the header", "header"])
@pytest.mark.full
def test_the_service_and_the_doctor_name_it_and_a_backup_brings_all_back(appliance, how):
    backup = appliance.folder / "backup.tar"
    service = Service(appliance, slots=1)
    with service, service.logged_in() as browser:
        assert appliance.run("backup", backup).returncode == 0
        DAMAGE[how](settled(appliance.home / "store/blastcell.db"))
        health = httpx.get(f"{service.url}/healthz", trust_env=False)
        assert health.status_code == 503
        assert health.json()["error"]["code"] == "database_damaged"
        assert "blastcell restore" in health.text
        wait_until(lambda: "database is damaged" in service.api.get("/analyses").text)
        wait_until(lambda: "database is damaged" in browser.get("/status").text)
        doctor = appliance.run("doctor")
        assert doctor.returncode == 3
        assert "database: The database is damaged" in doctor.stdout
        assert "blastcell restore" in doctor.stdout
        assert "Traceback" not in doctor.stderr
    assert appliance.run("restore", backup).returncode == 0
    with Service(appliance, slots=1) as restored, restored.api_for(service.token) as api:
        assert api.get("/analyses").status_code == 200
