"""Who gets a lease, and when. The runs here are only numbers: test_pool.py has real ones."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from blastcell.running.watch import CancelledError
from blastcell.service._scheduling import local_host
from blastcell.service._scheduling.leases import Leases, Need
from blastcell.service._scheduling.local_host import LocalHost
from blastcell.service._scheduling.sizing import Size
from tests.appliance import wait_until

GUEST = SimpleNamespace(machine=SimpleNamespace(memory_mib=512), profile=SimpleNamespace(screen=False))


@pytest.fixture(autouse=True)
def _memory(monkeypatch):
    monkeypatch.setattr(local_host, "has_memory_for", lambda machine: True)


def host_with(*, most=30, ready=0, profile="debian", changed=None, memory_mib=22_000):
    slots = SimpleNamespace(default=profile, ready=lambda name: ready if name == profile else 0)
    guests = {profile: GUEST, "python": GUEST}
    return LocalHost(guests, slots, Size(most, ready, 2, memory_mib), changed or threading.Condition())


def admitted(host, demand, need=None, machine=GUEST.machine):
    count = 0
    while lease := host.admit(need or Need()):
        lease.slot = SimpleNamespace(machine=machine, meter=SimpleNamespace(demand=demand))
        count += 1
    return count


@pytest.mark.parametrize(
    ("ready", "demand", "count"),
    [(0, 0.02, 30), (0, 1.0, 2), (0, 0.25, 8), (0, None, 3), (12, None, 10)],
    ids=["sleepers", "busy ones", "light ones", "not yet known", "a burst on warm slots"],
)
def test_runs_are_admitted_by_what_they_use(ready, demand, count):
    assert admitted(host_with(ready=ready), demand) == count


def test_one_that_was_starved_waits_for_a_whole_core():
    assert admitted(host_with(ready=12), None, Need(was_starved=True)) == 2


def test_no_burst_starts_beside_one_that_was_starved():
    host = host_with(ready=12)
    host.admit(Need(was_starved=True))
    assert admitted(host, None) == 2


def test_warm_slots_let_in_no_burst_of_another_profile():
    assert admitted(host_with(ready=12), None, Need("python")) == 3


def test_a_burst_that_turns_out_to_need_another_profile_is_thinned_out():
    host = host_with(ready=12)
    leases = list(iter(lambda: host.admit(Need()), None))
    for lease in leases:
        lease.need = Need("python")
    assert [host.admit_again(lease) for lease in leases] == [False] * 7 + [True] * 3


def test_larger_guests_leave_room_for_fewer():
    assert admitted(host_with(), 0.02, machine=SimpleNamespace(memory_mib=2048)) == 10


def test_a_job_that_workers_keep_failing_waits_for_this_host():
    hosts = [host_with(most=1), host_with()]
    leases = Leases(lambda: hosts, threading.Condition())
    leases.free_one()
    asked = iter((False, True))
    with pytest.raises(CancelledError):
        leases.wait_for(Need("debian", losses=2), lambda: next(asked))
    assert leases.wait_for(Need("debian", losses=1), lambda: False)


def test_a_host_that_is_short_of_memory_runs_one_at_a_time(monkeypatch):
    monkeypatch.setattr(local_host, "has_memory_for", lambda machine: False)
    assert admitted(host_with(), 0.02) == 1


def test_what_was_begun_goes_before_the_queue_but_holds_up_no_other_host():
    changed = threading.Condition()
    hosts = [host_with(most=1, changed=changed), host_with(most=1, profile="node", changed=changed)]
    leases = Leases(lambda: hosts, changed)
    first = leases.free_one()
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(leases.wait_for, Need("debian"), lambda: False)
        wait_until(leases.waiting)
        with changed:
            first.close()
            assert leases.free_one() is not None
            assert leases.free_one() is None
        assert waiting.result(10) is not None
    with pytest.raises(CancelledError):
        leases.wait_for(Need(), lambda: True)
    assert leases.waiting() == 0
