"""Whatever is killed, an accepted submission ends exactly once."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.appliance import descendants, qemus, wait_until
from tests.serving import Service

pytestmark = pytest.mark.guest

# Runs long enough to be interrupted, and ends by itself.
SLOW = "echo {} > /tmp/started; timeout 2 tail -f /dev/null; true"


def kill(pids, how=signal.SIGKILL):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, how)


def kill_everything(service):
    kill([service.process.pid, *descendants(service.process.pid)])
    service.stop()


def done(service):
    return service.appliance.query("SELECT count(*) FROM analyses WHERE status = 'done'")[0][0]


@pytest.mark.full
def test_it_starts_from_a_folder_that_only_root_may_enter(appliance, monkeypatch):
    private = appliance.folder / "private"
    private.mkdir(0o700)
    monkeypatch.chdir(private)
    with Service(appliance, slots=1) as service:
        assert service.report(service.submit("echo hello"))["verdict"] == "clean"


@pytest.mark.full
def test_fifty_submissions_and_two_kills_give_fifty_reports(appliance):
    with Service(appliance) as service:
        numbers = [service.submit(f"echo {n}") for n in range(30)]
        wait_until(lambda: done(service) >= 5)
        kill_everything(service)
        service.start()
        numbers += [service.submit(f"echo {n}") for n in range(30, 50)]
        wait_until(lambda: done(service) >= 25, 120)
        service.stop(signal.SIGKILL)  # The first process alone: the rest must follow it.
        assert done(service) < 50
        service.start()
        reports = [service.report(number) for number in numbers]
        assert service.output.read_text().count("with the password") == 1
    assert [(one["verdict"], one["run"]["stdout"]) for one in reports] == [("clean", f"{n}\n") for n in range(50)]
    assert appliance.query("SELECT count(*), max(revision) FROM revisions") == [(50, 1)]


@pytest.mark.full
def test_each_role_comes_back_by_itself(appliance):
    with Service(appliance, slots=1) as service, service.client() as client:
        for role in ("bc-pipeline", "bc-launcher", "bc-fork-server", "bc-web"):
            number = client.submit(SLOW.format(role).encode()).id
            appliance.wait_for_content(f"{role}\n".encode())
            kill(service.pids(role))
            assert client.wait(number).verdict == "clean", role


@pytest.mark.full
def test_a_broken_slot_heals_and_the_job_still_runs(appliance):
    appliance.configure("[limits]\nrestore_seconds = 5\n")
    with Service(appliance, slots=1) as service:
        service.wait_until_warm()
        kill(waiting := qemus(service.process.pid))
        kill(wait_until(lambda: set(qemus(service.process.pid)) - set(waiting), pause=0.002))  # and one restore
        wait_until(lambda: service.output.read_text().count("slot broken") >= 2)
        service.wait_until_warm()
        kill(service.pids("bc-scoring") + service.pids("bc-intake"))
        assert service.report(service.submit("echo hello"))["verdict"] == "clean"
        service.wait_until_warm()
        kill(qemus(service.process.pid), signal.SIGSTOP)
        assert service.report(service.submit("echo hello"))["verdict"] == "clean"
    assert appliance.query("SELECT attempts FROM analyses") == [(1,), (1,)]


@pytest.mark.full
def test_stopping_puts_work_back_and_retries_are_bounded(appliance):
    appliance.configure("[service]\ndrain_seconds = 0\n[queue]\nattempts = 1\n")
    with Service(appliance, slots=1) as service:
        number = service.submit("echo a > /tmp/started; tail -f /dev/null")
        appliance.wait_for_content(b"a\n")
        service.stop()
        assert service.process.returncode == 0
        assert appliance.query("SELECT status FROM analyses") == [("queued",)]
        service.start()
        appliance.wait_for_content(b"a\n")
        kill(service.pids("bc-pipeline"))
        state = service.state(number, 30)
        assert state["status"] == "failed"
        assert state["verdict"] is None
        assert "was killed while this analysis ran" in state["error"]


def disk_use(appliance):
    kib = subprocess.check_output(["du", "-sk", "--exclude=*-wal", appliance.home / "store"], text=True)
    return int(kib.split()[0])


@pytest.mark.full
def test_disk_use_returns_after_uploads_are_aborted_or_deleted(appliance):
    chance = random.Random(1)
    with Service(appliance) as service:
        before = disk_use(appliance)
        numbers = []
        for n in range(200):
            content = b"\0" + chance.randbytes(400_000) if n % 10 else f"echo {n} > /tmp/a".encode()
            if n % 4 != 3:
                numbers.append(service.submit(content))
                continue
            with socket.create_connection(("127.0.0.1", service.port)) as connection:
                connection.sendall(
                    f"POST /api/v1/analyses HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {service.token}\r\n"
                    "Content-Type: multipart/form-data; boundary=b\r\nContent-Length: 900000\r\n\r\n"
                    '--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'.encode()
                    + content
                )
        assert disk_use(appliance) > before + 40_000
        assert {service.api.delete(f"/analyses/{number}").status_code for number in numbers} == {204}
        wait_until(lambda: disk_use(appliance) < before + 200, 90, 1)  # What is left is the audit log.
        assert [*(appliance.home / "store").glob("analyses/*"), *(appliance.home / "store").glob("blobs/*")] == []


IN_A_NAMESPACE = """
import pathlib, subprocess, sys
from tests.appliance import SAMPLES, Appliance
from tests.serving import Service
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
with Service(Appliance(pathlib.Path(sys.argv[1])), slots=1) as service, service.logged_in() as browser:
    assert service.report(service.submit((SAMPLES / "dropper.sh").read_bytes()))["verdict"] == "malicious"
    assert {browser.get(path).status_code for path in ("/", "/analyses/1", "/status", "/docs", "/rules")} == {200}
names, values = (line.split() for line in pathlib.Path("/proc/net/snmp").read_text().splitlines()[:2])
assert values[names.index("OutNoRoutes")] == "0"
names, values = (line.split() for line in pathlib.Path("/proc/net/snmp").read_text().splitlines() if "Udp:" in line)
assert values[names.index("OutDatagrams")] == "0"
"""


@pytest.mark.full
def test_with_no_route_out_nothing_is_attempted(appliance):
    command = ["unshare", "--net", sys.executable, "-c", IN_A_NAMESPACE, appliance.folder]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True, timeout=300)
