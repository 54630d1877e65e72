"""A session's recording, and the room to delete or to close, are never lost."""

import contextlib
import io
import os
import subprocess
import time

import httpx
import pytest

from blastcell.config.settings import Settings
from blastcell.evidence.folders import Upload
from blastcell.model.errors import ConflictError
from blastcell.model.job import Options
from blastcell.store.queue import Queue
from tests.appliance import wait_until
from tests.browser import browse, log_in
from tests.serving import Service, csrf_token
from tests.web.conftest import TESTER

guest = pytest.mark.guest


def test_a_recording_is_never_cancelled_given_up_on_or_cleared(store, monkeypatch):
    with store.folders.new() as folder:
        listed = store.folders.receive(folder, Upload("a", io.BytesIO(b"ls")), 1)
        analysis = store.analyses.add(folder, listed, "Session 1", Options(), "api", "ci", kind="session")
    (folder.path / "segment-0").write_bytes(b"evidence")
    queue = Queue(store.db, Settings())
    with pytest.raises(ConflictError, match="always judged"):
        store.cancel(TESTER, analysis)
    queue.retry(analysis, "The judge was killed.")
    later = time.time() + 10 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert queue.expire() == []
    store.clear_run(analysis)
    assert (folder.path / "segment-0").exists()
    store.analyses.end(analysis.id, "failed", "It was tried 3 times.")
    queue.recover()
    assert queue.claim().id == analysis.id


def fill(folder):
    with contextlib.suppress(OSError), (folder / f"filler-{os.urandom(4).hex()}").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(1 << 20))


@guest
@pytest.mark.full
def test_on_a_full_disk_an_analysis_is_deleted_and_a_session_closes(appliance):
    appliance.configure("[storage]\nmin_free_mib = 16\n")
    store = appliance.home / "store"
    store.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "small", store], check=True)
    try:
        with Service(appliance, slots=1) as service, service.client() as client:
            number = service.report(service.submit("echo hello"))["id"]
            session = client.session()
            session.run("echo hello > /tmp/a")
            fill(store)
            assert service.api.delete(f"/analyses/{number}").status_code == 204
            assert session.close().run is not None
    finally:
        subprocess.run(["umount", "--lazy", store], check=True)


@pytest.fixture(scope="module")
def service(shared_appliance):
    shared_appliance.configure('[service]\ntrusted_proxies = ["127.0.0.0/8"]\n')
    with Service(shared_appliance, slots=1) as running:
        yield running


@guest
def test_a_removed_accounts_session_is_closed_and_looking_at_it_starts_nothing(service):
    with service.api_for(service.new_token("leaver")) as api:
        number = api.post("/sessions").json()["id"]
        with browse(service.url) as page:
            log_in(page, "admin", service.admin_password)
            page.goto(f"/sessions/{number}")
            page.wait_for_selector(".xterm-rows:has-text('Press Enter')")
        assert api.get(f"/sessions/{number}/commands").json()["items"] == []
    assert service.appliance.run("user", "remove", "leaver").returncode == 0
    wait_until(lambda: service.appliance.query("SELECT note FROM sessions WHERE status = 'closed' AND id = ?", number))


@guest
def test_behind_a_trusted_proxy_one_users_slips_lock_only_that_address_out(service):
    def attempt(address, password):
        with httpx.Client(base_url=service.url, trust_env=False, headers={"X-Forwarded-For": address}) as browser:
            form = {"name": "admin", "password": password, "csrf_token": csrf_token(browser.get("/login"))}
            return browser.post("/login", data=form).status_code

    assert [attempt("192.0.2.1", "wrong") for _ in range(6)][-1] == 429
    assert attempt("192.0.2.2", service.admin_password) == 303


@guest
def test_a_backup_outside_the_data_folder_ends_well(service, tmp_path):
    done = service.appliance.run("backup", tmp_path / "backup.tar")
    assert done.returncode == 0, done.stderr
    assert service.appliance.run("restore", "--check", tmp_path / "backup.tar").returncode == 0
