"""What each process of a real service, and of `analyze`, has and has not."""

import contextlib
import os
from pathlib import Path

import pytest

from blastcell.confinement import cgroups
from tests.appliance import descendants, qemus, wait_until
from tests.serving import Service, free_port

pytestmark = pytest.mark.guest

SECRET = "a secret that only the notifier knows"
PATH = "a-path-that-is-secret-too"


def memory_holds(pid, texts):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(number, 16) for number in line.split()[0].split("-"))
            if line.split()[1].startswith("rw"):
                with contextlib.suppress(OSError):
                    content = os.pread(memory.fileno(), end - start, start)
                    if any(text.encode() in content for text in texts):
                        return True
    return False


def is_filtered(pid):
    return "Seccomp:\t2" in Path(f"/proc/{pid}/status").read_text()


@pytest.fixture(scope="module")
def service(shared_appliance):
    webhook = f'[[notify.webhooks]]\nurl = "http://127.0.0.1:{free_port()}/{PATH}"\nsecret = "{SECRET}"\n'
    shared_appliance.configure(webhook)
    with Service(shared_appliance, slots=1) as service:
        service.wait_until_warm()
        yield service


def test_a_webhooks_secrets_are_in_the_notifier_alone(service):
    processes = {service.process.pid: "supervisor", **descendants(service.process.pid)}
    ours = {pid: name for pid, name in processes.items() if not name.startswith("qemu")}
    assert {"bc-intake", "bc-internet", "bc-libvirt", "bc-web", "bc-pipeline"} <= set(ours.values())
    assert [name for pid, name in ours.items() if memory_holds(pid, (SECRET, PATH))] == ["bc-notifier"]


@pytest.mark.parametrize("name", ["intake", "opening", "facts", "traffic", "behaviour", "scoring", "internet"])
def test_parsers_and_the_internet_have_a_filter_and_a_cgroup(service, name):
    pid = wait_until(lambda: service.pids(f"bc-{name}"))[0]
    wait_until(lambda: is_filtered(pid))
    groups = Path(f"/proc/{pid}/cgroup").read_text()
    group = "blastcell-slot-" if name == "internet" else f"blastcell-parser-{pid}"
    assert group in groups


def cpu_weight(pid):
    rows = [line.split(":", 2) for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines()]
    groups = [cgroups.ROOT / controllers / path[1:] for _, controllers, path in rows]
    files = [group / name for group in groups for name in ("cpu.weight", "cpu.shares")]
    return next(int(file.read_text()) for file in files if file.exists())


def test_the_roles_outweigh_a_slot_which_is_not_beneath_them(service):
    (guest,) = wait_until(lambda: qemus(service.process.pid))
    assert "blastcell-roles" not in Path(f"/proc/{guest}/cgroup").read_text()
    if "cpu" in cgroups.parents():
        assert {cpu_weight(pid) for pid in service.pids(("bc-web", "bc-pipeline"))} == {6 * cpu_weight(guest)}


def test_analyze_is_confined_as_the_service_is(appliance):
    with appliance.start("analyze", appliance.sample("echo begun > /tmp/a; sleep 3"), "--sleeps", "real") as command:
        appliance.wait_for_content(b"begun\n")
        assert "Uid:\t0\t" not in Path(f"/proc/{command.pid}/status").read_text()
        networks = set()
        for pid in (command.pid, *descendants(command.pid)):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                networks.add(os.readlink(f"/proc/{pid}/ns/net"))
        command.communicate()
    assert len(networks) >= 3
    assert os.readlink("/proc/self/ns/net") not in networks
