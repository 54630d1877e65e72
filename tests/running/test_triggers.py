"""Making a sample show itself."""

import re

import pytest

from tests.appliance import blocking, compile_sample, files, findings

pytestmark = pytest.mark.guest

SLEEPS = """
sleep 600
python3 -c 'import time; time.sleep(700)'
perl -e 'select undef, undef, undef, 800'
busybox sleep 900
for n in 1 2 3 4 5 6 7; do echo ping > /dev/tcp/192.0.2.9/7000; sleep 60; done
"""


@pytest.mark.full
def test_long_sleeps_are_cut_and_a_loop_is_a_beacon_not_a_flood(appliance):
    report = appliance.analyze(SLEEPS)
    assert report["run"]["ended"] == "exited"
    assert blocking(report) == {}
    asked = [int(event["subject"]) for event in appliance.events(report, "sleep")]
    assert [round(seconds, -1) for seconds in asked] == [600, 700, 800, 900, *[60] * 7]
    assert report["network"]["connections"][0]["summary"].startswith("beacon of 7 connections")
    assert appliance.analyze("sleep 600", "--sleeps=real", "--timeout=2")["verdict"] == "inconclusive"


JOBS = """
printf '#!/bin/sh\\necho $1 $(id -un) >> /tmp/$1\\n' > /opt/note; chmod 755 /opt/note
echo '0 0 1 1 * deploy /opt/note table' > /etc/cron.d/x
echo '@reboot /opt/note own' | crontab -
printf '[Service]\\nUser=deploy\\nExecStart=/opt/note unit\\n' > /etc/systemd/system/x.service
"""


def test_installed_jobs_run_once_as_the_samples_work(appliance):
    report = appliance.analyze(JOBS)
    assert [appliance.kept(report, f"/tmp/{name}") for name in ("table", "own", "unit")] == [
        b"table deploy\n",
        b"own root\n",
        b"unit deploy\n",
    ]
    started = {one["started_by"]: one for one in report["processes"] if one["started_by"]}
    assert started["the service in /etc/systemd/system/x.service"]["parent"] == 1
    assert started["the cron job in /etc/cron.d/x"]["phase"] == "cron job"
    assert report["run"]["ended"] == "exited"
    assert len(started) == 3


@pytest.mark.full
def test_a_sample_that_keeps_running_has_its_jobs_started_too(appliance):
    script = "echo '0 0 1 1 * root touch /tmp/ran' > /etc/cron.d/x; tail -f /dev/null"
    assert "/tmp/ran" in files(appliance.analyze(script, "--timeout=6"))


@pytest.mark.full
def test_memory_is_scanned_however_the_process_ends(appliance):
    appliance.add_rules(
        "a.yar", 'rule hidden { meta: severity = "high" strings: $a = "unpacked in memory" condition: $a }'
    )
    program = compile_sample("packed", appliance.folder, "-static")
    killed = "import os\nkept = 'yromem ni dekcapnu'[::-1]\nos.kill(os.getpid(), 9)"
    for report in (
        appliance.analyze(program),
        appliance.analyze(program, "--", "/bin/true"),
        appliance.analyze(killed),
    ):
        assert findings(report)["local:hidden"]["evidence"][0]["text"].startswith("The memory of /")


def test_changes_and_decoded_stages_are_shown(appliance):
    script = """sed -i 's/^#PermitRootLogin.*/PermitRootLogin yes/' /etc/ssh/sshd_config
                echo ZWNobyBmaXJzdAo= | base64 -d | bash
                eval "$(echo 6563686f207365636f6e64 | xxd -r -p)"
                /bin/true -o pool.example:3333 -u 4A$(printf 'b%.0s' $(seq 93)) 0x$(printf 'a%.0s' $(seq 40))"""
    report = appliance.analyze(script)
    assert (
        "\n-#PermitRootLogin prohibit-password\n+PermitRootLogin yes\n" in files(report)["/etc/ssh/sshd_config"]["diff"]
    )
    assert [(one["source"], one["text"]) for one in report["decoded"]] == [
        ("base64, into bash", "echo first\n"),
        ("xxd", "echo second"),
    ]
    assert [(item["type"], item["value"][:4]) for item in report["indicators"][:3]] == [
        ("mining_pool", "pool"),
        ("wallet", "0xaa"),
        ("wallet", "4Abb"),
    ]


def test_the_cheap_signs_of_a_sandbox_are_gone(appliance):
    script = """cut -d. -f1 /proc/uptime; cat /sys/class/dmi/id/*_{vendor,name,version} /proc/cpuinfo
                hostname; pwd; env
                dmidecode -t 0,1,2,3; ip link; ps -eo args; ls -R /dev/shm /dev/virtio-ports"""
    uptime, _, rest = appliance.analyze(script)["run"]["stdout"].partition("\n")
    assert int(uptime) > 7 * 86400
    assert "Supermicro" in rest
    assert re.findall(r"(?i)qemu|bochs|seabios|kvm|hypervisor|52:54:00|blastcell|sandbox|agent|helper", rest) == []


def test_no_log_of_the_guest_names_the_tracer(appliance):
    script = """logger a line of its own; sleep 1
                dmesg; dd if=/dev/kmsg iflag=nonblock bs=8k | tr -s ' '; journalctl --no-pager; grep -rIh . /var/log"""
    logs = appliance.analyze(f"({script}) | grep -a 'of its own\\|bpf_probe\\|host-setup'")["run"]["stdout"]
    assert "a line of its own" in logs
    assert re.findall("bpf_probe|host-setup", logs) == []


WAITS = """
import asyncio, ctypes, os, select, signal, subprocess, threading, time
def clocks():
    return time.time(), time.monotonic(), float(open("/proc/uptime").read().split()[0])
def timed(wait):
    before = clocks()
    result = wait()
    print(result, *{int(after - then) // 100 for then, after in zip(before, clocks())})
signal.signal(signal.SIGALRM, lambda *_: None)
timed(lambda: time.sleep(600))
timed(lambda: threading.Event().wait(700))
timed(lambda: select.poll().poll(800_000))
timed(lambda: select.select([os.pipe()[0]], [], [], 900)[0])
timed(lambda: asyncio.run(asyncio.sleep(1010)))
timed(lambda: signal.alarm(1100) or signal.pause())
timed(lambda: subprocess.run("timeout 1200 tail -f /dev/null".split()).returncode)
timed(lambda: subprocess.run("timeout 300 sleep 200".split()).returncode)
timed(lambda: threading.Event().wait(0.1))
ctypes.CDLL(None).ptrace(0, 0, 0, 0)
timed(lambda: time.sleep(600))
"""


@pytest.mark.full
def test_every_clock_moves_with_a_cut_wait_and_deadlines_keep_their_order(appliance):
    report = appliance.analyze(WAITS)
    assert report["run"]["stdout"].splitlines() == [
        *("None 6", "False 7", "[] 8", "[] 9", "None 10", "None 11", "124 12", "0 2", "False 0", "None 6"),
    ]
    assert report["verdict"] == "clean"


SERVER = """
import socket
server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
server.bind(("", 7001))
link, _ = socket.create_server(("10.20.4.17", 7000)).accept()
open("/tmp/asked", "wb").write(link.recv(99))
link.send(b"hello")
server.sendto(b"hello", server.recvfrom(99)[1])
__import__("time").sleep(1)
"""


@pytest.mark.full
def test_a_listening_port_gets_a_connection(appliance):
    report = appliance.analyze(SERVER)
    assert appliance.kept(report, "/tmp/asked").startswith(b"GET / HTTP/1.1")
    assert report["run"]["ended"] == "exited"
    assert blocking(report) == {}


HOOKS = """
echo 'touch /tmp/bashrc' >> /home/deploy/.bashrc
echo 'touch /tmp/profile' > /etc/profile.d/a.sh
mkdir -p ~/.config/autostart
printf '[Desktop Entry]\\nExec=touch /tmp/autostart %%U\\n' > ~/.config/autostart/a.desktop
echo 'ACTION=="add", RUN+="/bin/touch /tmp/udev"' > /etc/udev/rules.d/a.rules
echo 'APT::Update::Pre-Invoke {"touch /tmp/apt";};' > /etc/apt/apt.conf.d/a
echo 'import os; open("/tmp/python", "w")' > /usr/lib/python3/dist-packages/a.pth
"""


def test_start_up_files_and_hooks_are_set_off(appliance):
    report = appliance.analyze(HOOKS)
    assert {f"/tmp/{name}" for name in ("bashrc", "profile", "autostart", "udev", "apt", "python")} <= files(
        report
    ).keys()
    assert "the start-up file in /home/deploy/.bashrc" in [one["started_by"] for one in report["processes"]]
    assert blocking(report) == {}
