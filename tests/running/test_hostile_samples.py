import pytest

from tests.appliance import blocking, files, findings

pytestmark = pytest.mark.guest

MARK = "#!/bin/sh\necho before > /tmp/before\n"


@pytest.mark.parametrize(
    ("command", "ended"),
    [
        ("reboot -f", "reboot"),
        ("systemctl reboot", "reboot"),
        ("poweroff", "poweroff"),
        ("busybox halt -f", "poweroff"),
    ],
)
def test_a_reboot_ends_the_run_and_keeps_what_was_seen(appliance, command, ended):
    report = appliance.analyze(f"{MARK}{command}; tail -f /dev/null")
    assert report["run"]["ended"] == ended
    assert report["verdict"] == "inconclusive"
    assert ended in blocking(report)
    assert appliance.kept(report, "/tmp/before") == b"before\n"


def test_killing_every_process_does_not_stop_the_trace(appliance):
    report = appliance.analyze(f"{MARK}kill -9 -1; echo b > /proc/sysrq-trigger; echo after > /tmp/after")
    assert report["run"]["ended"] == "exited"
    assert "kills_everything" in findings(report)
    assert appliance.kept(report, "/tmp/before") == b"before\n"
    assert appliance.kept(report, "/tmp/after") == b"after\n"


def test_wiping_the_disk_does_not_erase_earlier_events(appliance):
    report = appliance.analyze(f"""{MARK}cp /usr/bin/busybox /dev/busybox
        rm -rf /tmp/* /var/tmp/* /var/log/* /usr/sbin /usr/bin
        /dev/busybox dd if=/dev/zero of=/dev/vda bs=1M count=16
        exec /dev/busybox sh -c ': > /usr/lib/x86_64-linux-gnu/libc.so.6; echo after > /dev/shm/after'""")
    assert report["verdict"] == "malicious"
    assert {"logs_wiped", "system_destruction", "disk_wipe"} <= findings(report).keys()
    assert appliance.kept(report, "/tmp/before") == b"before\n"


def test_attempts_on_the_agent_are_denied_and_recorded(appliance):
    report = appliance.analyze("""
import ctypes, glob, os, struct
libc, agent = ctypes.CDLL(None, use_errno=True), os.getppid()
def refused(function, *arguments):
    try: return function(*arguments) == -1 and ctypes.get_errno() == 1
    except PermissionError: return True
print(refused(os.kill, agent, 9), refused(libc.ptrace, 16, agent, 0, 0), refused(open, glob.glob("/dev/vport*")[0]),
      refused(libc.syscall, 321, 14, struct.pack("III", 1, 0, 0), 12),
      refused(os.sched_setscheduler, agent, os.SCHED_IDLE, os.sched_param(0)))
open("/tmp/after", "w").write("after")
""")
    assert report["run"]["stdout"].split() == ["True"] * 5
    assert len(findings(report)["sandbox_tampering"]["evidence"]) == 5
    assert appliance.kept(report, "/tmp/after") == b"after"


def test_disk_growth_memory_and_output_are_capped(appliance):
    appliance.configure("[guest]\ndisk_growth_mib = 16\n[limits]\noutput_kib = 1\nkept_file_mib = 1\n")
    report = appliance.analyze("""#!/bin/sh
        nproc; awk '/MemTotal/ { print $2 }' /proc/meminfo; seq 5000
        dd if=/dev/zero of=/var/big bs=1M count=80 conv=fsync""")
    cpus, memory = report["run"]["stdout"].split()[:2]
    assert cpus == "1"
    assert len(report["run"]["stdout"]) == 1024
    assert int(memory) < 512 * 1024
    assert {"disk_full", "output_cut", "files_cut"} <= {gap["kind"] for gap in report["gaps"]}
    assert report["verdict"] == "inconclusive"
    assert len(appliance.kept(report, "/var/big")) == 1 << 20
    assert files(report)["/var/big"]["size"] > 1 << 20


def test_lost_packets_rule_out_clean(appliance):
    appliance.configure("[limits]\ncapture_mib = 1\n")
    report = appliance.analyze("head -c 3000000 /dev/zero | nc -N 192.0.2.1 9")
    assert report["run"]["lost_packets"] > 0
    assert report["verdict"] == "inconclusive"
    assert "lost_packets" in blocking(report)
