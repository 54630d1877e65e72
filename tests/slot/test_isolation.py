import ctypes
import json
import os
import select
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.appliance import descendants, qemus

pytestmark = pytest.mark.guest

CLONE_NEWNET = 0x40000000
LOOK = "cat /tmp/marker /dev/shm/marker; pgrep -x tail; "
LEAVE = "echo {} | tee /tmp/marker > /dev/shm/marker; sync; "


def test_a_marker_is_gone_by_the_next_run(appliance):
    assert appliance.analyze(LEAVE.format("left") + LOOK)["run"]["stdout"] == "left\nleft\n"
    assert appliance.analyze(LOOK)["run"]["stdout"] == ""


def status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


def can(prefix, *command):
    return subprocess.run([*prefix, *map(str, command)], capture_output=True).returncode == 0


def test_two_runs_at_once_see_nothing_of_each_other_and_qemu_is_confined(appliance):
    script = LEAVE + "ping -b -c 1 -w 1 -p {} 10.20.4.255 > /dev/null; timeout 4 nc -lu 9999; cat /tmp/marker"
    samples = [appliance.sample(script.format(word, word.encode().hex()), word) for word in ("first", "second")]
    appliance.configure("[limits]\nsilence_seconds = 120")
    runs = []
    guests = []
    for sample in samples:
        runs.append(appliance.start("analyze", sample, "--json"))
        appliance.wait_for_content(f"{sample.name}\n".encode())
        guests += qemus(runs[-1].pid)
        os.kill(guests[-1], signal.SIGSTOP)  # Or it may end before the other has begun.
    one, other = guests

    facts = status(one)
    uid = status(one)["Uid"][0]
    assert facts["Seccomp"] == ["2"]
    assert facts["NoNewPrivs"] == ["1"]
    assert int(facts["CapEff"][0], 16) == 0
    users = [status(pid)["Uid"][0] for pid, name in descendants(runs[0].pid).items() if name == "bc-internet"]
    assert len({"0", uid, status(other)["Uid"][0], *users}) == 4
    for kind in ("net", "mnt", "pid"):
        assert len({Path(f"/proc/{pid}/ns/{kind}").readlink() for pid in (one, other, "self")}) == 3
    inside = ["nsenter", "--target", str(one), "--all", "--setuid", uid, "--setgid", uid]
    assert can(inside, "cat", "/slot/disk.qcow2")
    assert not can(inside, "ls", appliance.home)
    assert not can(inside, "touch", "/image/root.img")
    assert not can(inside, "touch", "/snapshot/memory")
    routes = subprocess.run([*inside, "ip", "-j", "link"], capture_output=True, check=True).stdout
    assert {link["ifname"] for link in json.loads(routes) if "UP" in link["flags"]} == {"lo", "br0", "tap0"}
    # Even outside its root, the account gets nowhere. The descriptor takes it past the test's own closed folders.
    outside = ["setpriv", "--reuid", uid, "--regid", uid, "--clear-groups"]
    assert not can(outside, "cat", f"/proc/{other}/root/slot/disk.qcow2")
    listing = subprocess.run([*outside, "ls", ".", "store"], cwd=appliance.home, capture_output=True, text=True)
    assert "store" in listing.stdout
    assert "Permission denied" in listing.stderr

    for guest in guests:
        os.kill(guest, signal.SIGCONT)
    for run, word, others in zip(runs, ("first", "second"), (b"second", b"first"), strict=True):
        report = json.loads(run.communicate()[0])
        assert report["run"]["stdout"].rpartition("\r\n")[2] == f"{word}\n"  # after the probe of its port
        assert others.decode() not in report["run"]["stdout"]
        capture = (appliance.evidence(report) / "segment-0000.pcap").read_bytes()
        assert word.encode() in capture
        assert others not in capture


def test_a_guest_cannot_reach_a_listener_outside_its_slot(appliance):
    addresses = ["192.0.2.10", "2001:db8::10", "10.20.4.1", "fd5c:91e2:7a10:4::1"]

    def in_a_namespace_that_plays_the_host():
        assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0  # this thread, and what it starts
        setup = "link set lo up\n" + "".join(f"address add {address} dev lo\n" for address in addresses)
        subprocess.run(["ip", "-batch", "-"], input=setup, text=True, check=True)
        with (
            socket.create_server(("::", 7001), family=socket.AF_INET6, dualstack_ipv6=True) as tcp,
            socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as udp,
        ):
            udp.bind(("::", 7001))
            for address in addresses:  # the positive control
                with socket.create_connection((address, 7001)) as client, tcp.accept()[0]:
                    with socket.socket(client.family, socket.SOCK_DGRAM) as datagram:
                        datagram.sendto(b"control", (address, 7001))
                    assert udp.recv(99) == b"control"
            report = appliance.analyze(f"""
import socket
for address in {addresses}:
    with socket.create_connection((address, 7001)) as client:
        client.sendall(b"from the guest")
        socket.socket(client.family, socket.SOCK_DGRAM).sendto(b"from the guest", (address, 7001))
""")
            return report, select.select([tcp, udp], [], [], 0.2)[0]

    with ThreadPoolExecutor(1) as thread:
        report, reached = thread.submit(in_a_namespace_that_plays_the_host).result()
    assert reached == []
    assert {(c["protocol"], c["address"], c["first_bytes"]) for c in report["network"]["connections"]} == {
        (protocol, address, "from the guest") for protocol in ("tcp", "udp") for address in addresses
    }
