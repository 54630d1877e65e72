"""Under each fault, nothing that was accepted is lost, and nothing is falsely clean."""

import contextlib
import ctypes
import os
import random
import shutil
import signal
import socket
import sqlite3
import subprocess
from pathlib import Path

import pytest

from tests.appliance import IMAGES, blocking, qemus, wait_until
from tests.service.test_service_faults import kill
from tests.serving import Service

pytestmark = [pytest.mark.guest, pytest.mark.full]

# It misbehaves only at its end, so a run that is cut short has seen nothing wrong.
LATE = "echo {} > /tmp/started; nc -z 192.0.2.1 80; timeout 1.5 tail -f /dev/null; : > /var/log/wtmp"
CHILDREN = ("intake", "traffic", "behaviour", "scoring")
ROLES = ("supervisor", "bc-pipeline", "bc-launcher", "bc-fork-server", "bc-web")
IN_A_SLOT = ("bc-slot", "bc-libvirt", "bc-internet", "qemu-system")
CASES = [
    *((stage, role) for stage in ("queued", "run", *CHILDREN) for role in ROLES),
    *((stage, part) for stage in ("intake", "run") for part in IN_A_SLOT),
    *((stage, f"bc-{stage}") for stage in CHILDREN),
]


@pytest.fixture(scope="module")
def service(shared_appliance):
    shared_appliance.configure("[limits]\nsilence_seconds = 3\n")
    with Service(shared_appliance, slots=1) as running:
        yield running


def ends_well(service, number):
    wait_until(service.is_healthy, 120, 0.2)
    with service.client() as client:
        report = client.report(client.wait(number, seconds=120).id)
    assert report.verdict == "suspicious" or (report.verdict == "inconclusive" and report.gaps)
    assert service.appliance.query("SELECT count(*) FROM revisions WHERE analysis = ?", number) == [(1,)]
    return report


def has_a_job(pid):
    """A frozen child with a message waiting on its socket."""
    return any(peek(copy) for copy in sockets_of(pid))


def peek(copy):
    with copy, contextlib.suppress(OSError):
        return copy.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)


def sockets_of(pid):
    """Copies of the sockets of a process that this test started."""
    handle = os.pidfd_open(pid)
    for fd in Path(f"/proc/{pid}/fd").iterdir():
        if os.readlink(fd).startswith("socket:"):
            yield socket.socket(fileno=ctypes.CDLL(None).syscall(438, handle, int(fd.name), 0))  # pidfd_getfd
    os.close(handle)


@pytest.mark.parametrize(("stage", "victim"), CASES)
def test_each_process_killed_at_each_stage(service, stage, victim):
    service.wait_until_warm()
    # A stage is held still by freezing the process that is waiting to do it.
    name, count = {"queued": ("bc-pipeline", 1), "run": ("none", 0)}.get(stage, (f"bc-{stage}", 1))
    wait_until(lambda: len(service.pids(name)) == count)
    held = service.pids(name)
    kill(held, signal.SIGSTOP)
    number = service.submit(LATE.format(f"{stage}-{victim}"))
    if stage == "run":
        service.appliance.wait_for_content(f"{stage}-{victim}\n".encode())
    elif stage != "queued":
        wait_until(lambda: any(map(has_a_job, held)))
    if victim == "supervisor":
        service.stop(signal.SIGKILL)
        service.start()
    else:
        kill(wait_until(lambda: service.pids(victim)))
        kill(held, signal.SIGCONT)
    report = ends_well(service, number)
    if victim in ROLES:
        assert report.verdict == "suspicious"


def test_a_frozen_qemu(service):
    number = service.submit(LATE.format("frozen"))
    service.appliance.wait_for_content(b"frozen\n")
    kill(qemus(service.process.pid), signal.SIGSTOP)
    assert ends_well(service, number).run.ended == "silent"


@pytest.mark.parametrize("size", [100, 64 << 20], ids=["garbage", "flood"])
def test_an_agent_that_sends_nonsense(service, size):
    """Written into QEMU's end of the channel. tests/running/test_watch.py has well-formed floods and silence."""
    number = service.submit(LATE.format(size))
    service.appliance.wait_for_content(f"{size}\n".encode())
    for copy in list(sockets_of(qemus(service.process.pid)[0])):
        with copy, contextlib.suppress(OSError):
            if str(copy.getpeername()).endswith("agent.sock"):
                copy.settimeout(5)
                copy.sendall(random.Random(1).randbytes(size))
    assert ends_well(service, number).run.ended == "silent"


def test_a_locked_database(service):
    number = service.submit(LATE.format("locked"))
    service.appliance.wait_for_content(b"locked\n")
    with contextlib.closing(sqlite3.connect(service.appliance.home / "store/blastcell.db")) as database:
        database.execute("BEGIN IMMEDIATE")
        refused = service.api.post("/analyses", files={"file": ("a.sh", "echo")})
        assert refused.status_code == 503
        assert service.state(number)["status"] == "running"
        wait_until(lambda: "locked" in service.output.read_text().rpartition("attempt not stored")[2][:200], 60)
    assert ends_well(service, number).verdict == "suspicious"


@contextlib.contextmanager
def small_disk(folder):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "small", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_pauses_intake_and_recovers(appliance):
    appliance.configure("[storage]\nmin_free_mib = 16\n")
    with small_disk(appliance.home / "store"), Service(appliance, slots=1) as service:
        numbers = [service.submit(LATE.format(n)) for n in range(3)]
        appliance.wait_for_content(b"0\n")
        with contextlib.suppress(OSError):
            (appliance.home / "store/filler").write_bytes(bytes(64 << 20))
        refused = service.api.post("/analyses", files={"file": ("a.sh", "echo")})
        assert refused.status_code == 507
        assert "paused" in refused.json()["error"]["message"]
        assert not service.is_healthy()
        assert "Intake is paused" in service.api.get("/status").json()["warnings"][0]
        wait_until(lambda: "attempt failed" in service.output.read_text())
        (appliance.home / "store/filler").unlink()
        for number in (*numbers, service.submit(LATE.format("after"))):
            assert ends_well(service, number).verdict == "suspicious"


def test_a_corrupt_snapshot_is_found_and_made_again(appliance):
    in_use = Path(appliance.run("guest", "build").stdout.split()[-1])
    images = IMAGES / ".test-copy"
    shutil.rmtree(images, ignore_errors=True)
    for folder in (*IMAGES.glob("agent-*"), *IMAGES.glob("image-debian-*")):
        shutil.copytree(folder, images / folder.name, copy_function=os.link)
    shutil.copytree(in_use, images / in_use.name)
    appliance.environment["BLASTCELL_IMAGES"] = str(images)
    try:
        with Service(appliance, slots=1) as service:
            service.wait_until_warm()
            os.truncate(images / in_use.name / "memory", 1 << 20)
            done = appliance.run("analyze", appliance.sample("echo"))
            assert done.returncode == 3
            assert "blastcell doctor" in done.stderr
            reports = [service.report(number) for number in [service.submit(LATE.format(n)) for n in range(2)]]
            assert [(one["verdict"], blocking(one)) for one in reports] == [("suspicious", {})] * 2
            assert "is damaged" not in service.output.read_text(), "It restores from its own sealed copy."
            service.stop()
            service.start()
            assert "is damaged, so it is made again" in service.output.read_text()
            assert service.report(service.submit("echo"))["verdict"] == "clean"
    finally:
        shutil.rmtree(images)
