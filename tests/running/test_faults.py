import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.appliance import blocking, descendants, is_alive, qemus, wait_until

pytestmark = pytest.mark.guest

WAITS = "echo started > /tmp/started; tail -f /dev/null"


def start_waiting(appliance):
    run = appliance.start("analyze", appliance.sample(WAITS), "--json")
    appliance.wait_for_content(b"started\n")
    return run


def host_state():
    """Without the small disk that another test may have mounted."""
    mounts = [line for line in Path("/proc/self/mountinfo").read_text().splitlines() if " small " not in line]
    return mounts, subprocess.check_output(["ip", "-o", "link"])


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, "cancelled"), (signal.SIGKILL, "failed")])
@pytest.mark.full
def test_an_interrupted_command_leaves_nothing_behind(appliance, how, status):
    before = host_state()
    run = start_waiting(appliance)
    started = descendants(run.pid)
    assert qemus(run.pid)
    run.send_signal(how)
    assert "Traceback" not in run.communicate()[1]
    wait_until(lambda: not any(map(is_alive, started)), 10)
    assert host_state() == before

    stale = appliance.home / "store/analyses/half-uploaded"
    subprocess.run(["install", "-d", "-o", "blastcell", stale], check=True)
    assert appliance.analyze("echo next")["verdict"] == "clean"
    assert appliance.query("SELECT status FROM analyses ORDER BY id") == [(status,), ("done",)]
    assert [path.name for path in appliance.evidence({"id": 1}).iterdir()] == ["files"]
    assert not stale.exists()
    assert [path for path in (appliance.home / "store").rglob("*") if path.stat().st_uid == 0] == []


@pytest.mark.parametrize(("how", "ended"), [(signal.SIGKILL, "crashed"), (signal.SIGSTOP, "silent")])
def test_a_guest_that_dies_or_freezes_is_never_clean(appliance, how, ended):
    appliance.configure("[limits]\nsilence_seconds = 3\n")
    run = start_waiting(appliance)
    (qemu,) = qemus(run.pid)
    os.kill(qemu, how)
    report = json.loads(run.communicate()[0])
    assert report["verdict"] == "inconclusive"
    assert report["run"]["ended"] == ended
    assert list(blocking(report)) == [ended]
    assert appliance.kept(report, "/tmp/started") == b"started\n"
    assert not is_alive(qemu)


def test_a_dead_simulated_internet_is_never_taken_for_no_traffic(appliance):
    run = start_waiting(appliance)
    os.kill(next(pid for pid, name in descendants(run.pid).items() if name == "bc-internet"), signal.SIGKILL)
    assert json.loads(run.communicate()[0])["verdict"] == "inconclusive"


@pytest.mark.full
def test_a_simulated_internet_that_has_stalled_blocks(appliance):
    appliance.configure("[limits]\nsilence_seconds = 3\n")
    run = appliance.start(
        "analyze", appliance.sample("echo started > /tmp/started; timeout 2 tail -f /dev/null"), "--json"
    )
    appliance.wait_for_content(b"started\n")
    os.kill(next(pid for pid, name in descendants(run.pid).items() if name == "bc-internet"), signal.SIGSTOP)
    assert "internet_failed" in blocking(json.loads(run.communicate()[0]))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
@pytest.mark.full
def test_qemu_failing_during_a_restore_is_a_fault_and_the_next_job_runs(appliance, how):
    appliance.configure("[limits]\nrestore_seconds = 4\n")
    run = appliance.start("analyze", appliance.sample("echo hello"), "--json")
    os.kill(wait_until(lambda: qemus(run.pid), pause=0.002)[0], how)
    output, errors = run.communicate()
    assert run.returncode == 3
    assert output == ""
    assert "Traceback" not in errors
    assert appliance.query("SELECT status, error IS NULL FROM analyses") == [("failed", 0)]
    appliance.configure("")
    assert appliance.analyze("echo hello")["verdict"] == "clean"


def test_evidence_that_has_gone_missing_is_never_rescored_as_clean(appliance):
    for trace in appliance.evidence(appliance.analyze(": > /var/log/wtmp")).glob("*.trace*"):
        trace.unlink()
    assert "-> inconclusive" in appliance.run("rescore", 1).stdout


def test_jobs_that_cannot_be_listed_are_a_blocking_gap(appliance):
    report = appliance.analyze("chmod 0 /usr/bin/perl; echo '0 0 1 1 * root true' > /etc/cron.d/x")
    assert report["verdict"] == "inconclusive"
    assert list(blocking(report)) == ["jobs_not_started"]
