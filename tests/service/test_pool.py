"""Slots that share memory, members side by side, and runs that lack CPU, on real guests."""

import contextlib
import io
import os
import signal
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.appliance import ONLY_READING, blocking, qemus, wait_until
from tests.service.test_service_faults import kill
from tests.serving import Service
from tests.supply.conftest import build

pytestmark = pytest.mark.guest
# It gives up, as if all were well, if its work takes too long.
IMPATIENT = "echo {} > /tmp/started; timeout 9 sh -c 'while :; do :; done'; true"


@pytest.fixture(scope="module")
def service(shared_appliance):
    shared_appliance.configure(ONLY_READING)
    with Service(shared_appliance, slots=3) as running:
        yield running


def test_slots_map_one_copy_of_the_snapshot_and_see_nothing_of_each_other(service):
    service.wait_until_warm()
    maps = (Path(f"/proc/{pid}/maps").read_text().splitlines() for pid in qemus(service.process.pid))
    mapped = [line.split() for lines in maps for line in lines if "memfd:guest-memory" in line]
    assert [fields[1] for fields in mapped] == ["rw-p"] * 3
    assert len({fields[4] for fields in mapped}) == 1
    script = "ls /tmp/left 2> /dev/null; touch /tmp/left; head -c 12 /dev/urandom | base64; md5sum < ~/.netrc"
    said = [service.report(service.submit(script))["run"]["stdout"].splitlines() for _ in range(2)]
    assert [len(lines) for lines in said] == [2, 2]
    assert not set(said[0]) & set(said[1])


def test_members_run_side_by_side_and_keep_their_order(service):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in "abcd":
            archive.writestr(f"{name}.sh", f"sleep 2; echo {name}")
    service.wait_until_warm()
    number = service.submit(packed.getvalue(), "a.zip", sleeps="real")
    wait_until(lambda: service.slots() == ["running"] * 3)
    report = service.report(number)
    assert report["verdict"] == "clean"
    members = [service.report(child["id"]) for child in report["children"]]
    assert [member["run"]["stdout"] for member in members] == ["a\n", "b\n", "c\n", "d\n"]
    assert [member["id"] for member in members] == list(range(number + 1, number + 5))


def test_judging_holds_no_slot(service):
    service.wait_until_warm()
    wait_until(lambda: len(service.pids("bc-behaviour")) == 1)
    kill(held := service.pids("bc-behaviour"), signal.SIGSTOP)
    try:
        number = service.submit("echo a")
        wait_until(lambda: service.api.get("/status").json()["pool"]["judging"] == 1)
        assert "running" not in service.slots()
    finally:
        kill(held, signal.SIGCONT)
    assert service.report(number)["verdict"] == "clean"


@contextlib.contextmanager
def starving(pids):
    """These get next to nothing of one core, which a loop of ours takes. It is in their cgroup, and ends by itself."""
    core = {max(os.sched_getaffinity(0))}
    loops = []
    try:
        for pid in pids:
            for thread in map(int, os.listdir(f"/proc/{pid}/task")):
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(thread, core)
                    os.setpriority(os.PRIO_PROCESS, thread, 10)
            loops.append(loop := subprocess.Popen(["sh", "-c", "ulimit -t 30; while :; do :; done"]))
            os.sched_setaffinity(loop.pid, core)
            for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines():
                _, controllers, group = line.split(":", 2)
                if "blastcell-slot" in group and (not controllers or "cpu" in controllers.split(",")):
                    Path("/sys/fs/cgroup", controllers, group[1:], "cgroup.procs").write_text(str(loop.pid))
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


@pytest.mark.full
@pytest.mark.parametrize(("times", "verdict"), [(1, "clean"), (2, "inconclusive")])
def test_a_starved_run_is_run_again_and_is_then_a_gap(appliance, times, verdict):
    with Service(appliance, slots=1) as service:
        number = service.submit(IMPATIENT.format("starved"))
        for _ in range(times):
            appliance.wait_for_content(b"starved\n")
            (guest,) = qemus(service.process.pid)
            with starving([guest]):
                wait_until(lambda guest=guest: guest not in qemus(service.process.pid))
            wait_until(lambda: "run starved" in service.output.read_text())
            wait_until(lambda guest=guest: set(qemus(service.process.pid)) - {guest})
        report = service.report(number)
        assert "blastcell_starved_runs_total 1.0" in service.api.get(f"{service.url}/metrics").text
    assert report["verdict"] == verdict
    assert ("starved" in blocking(report)) == (times == 2)
    assert appliance.query("SELECT attempts FROM analyses") == [(1,)]


@pytest.mark.full
def test_busy_samples_of_a_profile_without_warm_slots_do_not_starve_each_other(appliance):
    build(appliance, "python")
    appliance.configure(ONLY_READING)
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in range(12):
            archive.writestr(f"{name}.sh", IMPATIENT.format(name))
    with Service(appliance, slots=None) as service:
        service.wait_until_warm()
        report = service.report(service.submit(packed.getvalue(), "busy.zip", profile="python"))
    assert "run starved" not in service.output.read_text()
    assert (report["verdict"], report["totals"]["children"]) == ("clean", 12)


@pytest.mark.full
def test_the_default_pool_grows_with_demand(appliance):
    appliance.configure(ONLY_READING)
    appliance.command = ["prlimit", "--nofile=128:", *appliance.command]  # as tight as a shell's is for 64 slots
    with Service(appliance, slots=None) as service:
        most = service.api.get("/status").json()["pool"]["most"]
        wait_until(lambda: service.slots() == ["ready"] * min(12, most), 120, 0.5)
        numbers = [service.submit("sleep 600", sleeps="real", timeout=600) for _ in range(min(14, most))]
        wait_until(lambda: service.slots().count("running") == len(numbers), 120, 0.5)
        wait_until(lambda: len(qemus(service.process.pid)) >= len(numbers))
        for number in numbers:
            service.api.post(f"/analyses/{number}/cancel")
        wait_until(lambda: service.slots() == ["ready"] * len(numbers), 120, 0.5)


@pytest.mark.full
def test_a_large_archive_does_not_hold_up_the_queue(service):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in range(20):
            archive.writestr(f"{name}.sh", f"sleep 3; echo {name}")
    large = service.submit(packed.getvalue(), "large.zip", sleeps="real")
    wait_until(lambda: service.slots() == ["running"] * 3)
    assert service.report(service.submit("echo small"))["verdict"] == "clean"
    assert service.state(large)["status"] == "running"
    service.api.post(f"/analyses/{large}/cancel")
    wait_until(lambda: "running" not in service.slots(), 20)
