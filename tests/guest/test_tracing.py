import hashlib
import time

import pytest

from tests.appliance import blocking, compile_sample, files, findings

pytestmark = pytest.mark.guest


@pytest.mark.parametrize(("how", "flags"), [("static", ["-static"]), ("thread", []), ("daemon", [])])
def test_programs_are_traced(appliance, how, flags):
    report = appliance.analyze(compile_sample("marker", appliance.folder, *flags), "--", how)
    assert report["run"]["ended"] == "exited"
    assert blocking(report) == {}
    assert appliance.kept(report, f"/tmp/{how}") == b"marker\n"
    assert [process["parent"] for process in report["processes"]] == ([None, 1, 2] if how == "daemon" else [None])
    writer = report["processes"][files(report)[f"/tmp/{how}"]["process"] - 1]
    assert writer == report["processes"][-1]
    assert writer["calls"]["write"] == writer["calls"]["chdir"] == 1


def test_an_i386_program_is_traced(appliance):
    flags = ["-m32", "-static", "-nostdlib", "-fno-pic", "-fno-stack-protector", "-mno-sse"]
    report = appliance.analyze(compile_sample("i386", appliance.folder, *flags))
    assert report["sample"]["type"] == "ELF i386 program"
    assert report["run"]["exit_code"] == 0
    assert appliance.kept(report, "/tmp/i386") == b"marker\n"
    assert report["processes"][0]["calls"] == {
        "socketcall": 2,
        "exit": 1,
        "write": 1,
        "open": 1,
        "close": 1,
        "unlink": 1,
    }
    assert [(e["subject"], e["result"]) for e in appliance.events(report, "delete")] == [("/tmp/absent", "ENOENT")]
    assert [(c["address"], c["port"], c["process"]) for c in report["network"]["connections"]] == [
        ("192.0.2.32", 4444, 1)
    ]


def test_io_uring_is_seen(appliance):
    assert files(appliance.analyze(compile_sample("uring", appliance.folder)))["/tmp/uring"]["actions"] == ["create"]


def test_content_is_kept_however_briefly_it_lived(appliance):
    report = appliance.analyze(r"""
import os
print([line for line in open("/proc/self/status") if "Tracer" in line][0], end="")
cut = lambda path: os.truncate(path, 0)
for name, then in [(b"/tmp/deleted", os.unlink), (b"/dev/shm/cut", cut), (b"/tmp/\xff\xfe", id)]:
    with open(name, "wb") as file:
        file.write(b"content of " + name)
    then(name)
with open("/tmp/moved", "w") as file:
    file.write("$EICAR-" + "STANDARD-ANTIVIRUS-TEST-FILE!$")
os.rename("/tmp/moved", b"/tmp/moved\xff")
for line in range(30):
    with open("/tmp/log", "a") as log:
        print(line, file=log)
memory = os.memfd_create("payload")
os.write(memory, open("/usr/bin/true", "rb").read() + b"tail")
import hashlib; print(hashlib.sha256(open(f"/proc/self/fd/{memory}", "rb").read()).hexdigest())
os.execve(memory, ["payload"], {})
""")
    tracer, digest = report["run"]["stdout"].splitlines()
    assert tracer == "TracerPid:\t0"
    assert appliance.kept(report, "/tmp/deleted") == b"content of /tmp/deleted"
    assert appliance.kept(report, "/dev/shm/cut") == b"content of /dev/shm/cut"
    assert appliance.kept(report, "/tmp/\\xff\\xfe") == b"content of /tmp/\xff\xfe"
    assert appliance.kept(report, "/tmp/log").endswith(b"28\n29\n")
    assert hashlib.sha256(appliance.kept(report, "/memfd:payload")).hexdigest() == digest
    assert "/tmp/moved\\xff" in findings(report)["eicar_test_file"]["evidence"][0]["text"]
    assert "runs_from_memory" in findings(report)


def test_paths_are_resolved_and_calls_have_arguments_and_results(appliance):
    report = appliance.analyze(r"""
import ctypes, fcntl, mmap, os, socket, struct, subprocess, time
libc = ctypes.CDLL(None)
def attempt(function, *arguments, **more):
    try: function(*arguments, **more)
    except OSError: pass
os.symlink("/etc", "/tmp/way"); folder = os.open("/tmp/way", os.O_RDONLY)
os.write(fd := os.open("a", os.O_WRONLY | os.O_CREAT, dir_fd=folder), b"x")
attempt(os.open, "../absent/b", os.O_WRONLY, dir_fd=folder)
os.chdir("/tmp/way"); os.link("a", "b"); os.rename("b", "c"); os.fchmod(fd, 0o640); os.chown("a", 1, 1)
os.utime("a", (1, 1)); os.setxattr("a", "user.k", b"v"); fcntl.ioctl(fd, 0x40086602, struct.pack("l", 0x80010))
os.dup2(fd, 9); mmap.mmap(-1, 4096, prot=7); libc.prctl(15, b"renamed"); libc.ptrace(16, 99999, 0, 0)
attempt(os.kill, 99999, 9); libc.syscall(175, b"x", 1, b""); libc.syscall(321, 0, 0, 0)
libc.mount(b"/etc", b"/mnt", 0, 4096, 0); open("/mnt/hostname").read()
time.clock_settime(time.CLOCK_REALTIME, time.time())
server = socket.create_server(("", 4444)); socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("192.0.2.9", 9))
subprocess.run(["/bin/true", "a" * 100000, "needle"], stdin=socket.create_connection(("2001:db8::9", 99)), stdout=fd)
os.chroot("/etc"); open("/issue").read(); os.setuid(7)
""")
    assert report["run"]["exit_code"] == 0, report["run"]["stderr"]
    seen = {(event["action"], event["subject"], event.get("result", "ok")) for event in appliance.events(report)}
    expected = """symlink /tmp/way; create /etc/a; write /etc/a; write /absent/b ENOENT; link /etc/b; rename /etc/c
        chmod /etc/a; chown /etc/a; times /etc/a; xattr /etc/a; attributes /etc/a; dup /etc/a; map_exec memory
        set_name renamed; ptrace other ESRCH; kill other ESRCH; module_load init_module ENOEXEC; bpf map_create EINVAL
        mount /mnt; read /etc/hostname; set_clock clock_settime; bind tcp:0.0.0.0:4444; listen tcp:4444
        send udp:192.0.2.9:9; connect tcp:[2001:db8::9]:99; chroot /etc; read /etc/issue; setuid 7"""
    assert {(*item.split(), "ok")[:3] for item in expected.replace("\n", ";").split(";")} - seen == set()
    started = appliance.events(report, "exec")[-1]["details"]
    assert started["stdin"] == "tcp:[2001:db8::9]:99"
    assert started["stdout"] == "/etc/a"
    assert started["stderr"] == "pipe"
    assert started["command"].endswith("a needle")


@pytest.mark.full
def test_what_a_daemon_starts_for_the_sample_is_traced(appliance):
    report = appliance.analyze(
        "#!/bin/sh\nsystemctl daemon-reload; systemd-run -q sh -c 'sleep 1; echo x > /tmp/by-proxy'"
    )
    writer = report["processes"][files(report)["/tmp/by-proxy"]["process"] - 1]
    assert writer["started_by"] == "systemd"
    assert [process["argv"][0].rpartition("/")[2] for process in report["processes"]] == [
        *("sh", "systemctl", "systemd-run", "sh", "sleep")
    ]


@pytest.mark.full
def test_the_guest_has_todays_date_and_fresh_randomness(appliance):
    script = "date +%s; head -c 16 /dev/urandom | xxd -p; openssl verify /etc/ssl/certs/ISRG_Root_X1.pem"
    before = time.time()
    first, second = (appliance.analyze(script)["run"]["stdout"].split() for _ in range(2))
    assert int(before) <= int(first[0]) <= int(second[0]) <= time.time()
    assert first[1] != second[1]
    assert first[-1] == "OK"


@pytest.mark.full
def test_half_a_million_writes_do_not_hide_the_marker(appliance):
    report = appliance.analyze(compile_sample("loop", appliance.folder, "-static"), "--", "write", "500000")
    assert appliance.kept(report, "/tmp/marker") == b"done\n"
    assert report["processes"][0]["calls"]["write"] == 500_001
    assert report["run"]["lost_events"] == 0


@pytest.mark.full
def test_a_program_that_exits_at_once_is_seen_every_time(appliance):
    program = compile_sample("marker", appliance.folder, "-static")
    for _ in range(20):
        assert appliance.kept(appliance.analyze(program, "--", "quick"), "/tmp/quick") == b"marker\n"


def test_a_command_that_is_missing_is_seen_being_looked_for(appliance):
    report = appliance.analyze("#!/bin/sh\ntcpdump 2> /dev/null; bash -c xclip 2> /dev/null; true")
    assert [event["subject"] for event in appliance.events(report, "find")] == ["/usr/bin/tcpdump", "/usr/bin/xclip"]
