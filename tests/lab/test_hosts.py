"""An appliance's whole life on a host with KVM and systemd.

The life has three stages, each a part of `--lab`. The first keeps the installed host's disk for the other two.
"""

import json
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

from blastcell.evidence.locks import locked
from tests.appliance import SAMPLES, Appliance
from tests.bundles import fill_media, uninstall_commands
from tests.imported.black_box import black_box
from tests.lab.host import Lab, build_host, copy_host, make_disk
from tests.parts import CHECKOUT, Results

pytestmark = [pytest.mark.guest, pytest.mark.lab]

OUR_PACKAGES = set(re.findall(r"^[^#\n]+", (Path(__file__).parents[2] / "scripts/packages").read_text(), re.MULTILINE))
IN_EVERY_DEBIAN = {"passwd", "libseccomp2"}
PACKAGE_LIST = "dpkg-query -W -f '${Package} ${Version}\\n'"
# A guest in the lab is emulated twice over. The smaller disk makes a slot's memory quicker to fill.
SETTINGS = r"printf 'disk_growth_mib = 64\n[limits]\ntime_scale = 10\n' >> /var/lib/blastcell/settings.toml"
CLIENT = """
import json, time
from blastcell.client import Client, ClientError
token = open("/root/token").read().strip()
client = Client("https://127.0.0.1:8090", token, ca_file="/var/lib/blastcell/tls/certificate.pem")
"""
UNTIL_READY = """
for _ in range(300):
    try:
        pool = client.status().pool
        if pool and pool.slots and all(slot.state == "ready" for slot in pool.slots):
            break
    except ClientError:
        pass
    time.sleep(5)
else:
    raise SystemExit("No slot became ready.")
"""
# Linux calls the counter "early" until it has checked its rate against another timer, which is too slow to read here.
TSC_CLOCKS = ("tsc", "tsc-early")
WHAT_A_GUEST_SEES = """
grep -m1 ^flags /proc/cpuinfo
modprobe kvm_amd 2> /dev/null; ls /dev/kvm 2> /dev/null
echo clock=$(cat /sys/devices/system/clocksource/clocksource0/current_clocksource)
ls /sys/bus/event_source/devices
dmesg; journalctl --no-pager; cat /var/log/*.log /var/log/syslog
"""
# Stands for a QEMU that a guest has led to take all the memory that it can. It stops at 4 GiB by itself.
HOG = """
import os
open(group + "/cgroup.procs", "w").write("0")
open("/proc/self/oom_score_adj", "w").write("1000")
held = [bytes([1]) * (64 << 20) for _ in range(64)]
"""
# The lab's timers are too slow for a kernel to measure its clocks by. Our own guests are told the rate, and so is this.
COPY_WITH_THE_TSC_RATE = """
khz=$(/opt/blastcell/current/bin/python -c 'from blastcell.guest.accelerator import *; print(kvm_tsc_khz())')
cp --sparse=always /media/disk.raw /root
mount -o loop,offset=80M /root/disk.raw /mnt
sed -i "/^linux /s/$/ tsc_early_khz=$khz/" /mnt/boot/grub/grub.cfg
umount /mnt
"""


@pytest.fixture(scope="session")
def media(tmp_path_factory, built_guest, worker_id):
    """One for all workers."""
    own = tmp_path_factory.getbasetemp()
    folder = (own if worker_id == "master" else own.parent) / "lab-media"
    with locked(folder.parent):
        if not (folder / "dropper.sh").exists():
            fill_media(Appliance(tmp_path_factory.mktemp("maker")), folder)
    return folder


def python(lab, code):
    return lab.output(f"/opt/blastcell/current/bin/python - <<'END'\n{textwrap.dedent(code)}\nEND")


def with_client(lab, code):
    return python(lab, CLIENT + UNTIL_READY + textwrap.dedent(code))


def install(lab):
    """Install the bundle, and return what the installer said."""
    said = lab.output("sh /media/whole --key /media/whole.pub")
    lab.output(f"{SETTINGS}; blastcell token create test > /root/token")
    # With udev kept from loading the module, only the unit's own wish for it brings /dev/kvm.
    lab.output("ln -s /dev/null /etc/udev/rules.d/80-drivers.rules")
    return said


def keep(lab, kept):
    """Shut the host down, and keep its files in the folder `kept`."""
    lab.power_off()
    shutil.rmtree(kept, ignore_errors=True)
    copy_host(lab.folder, kept.with_suffix(".new"))
    kept.with_suffix(".new").rename(kept)


class Stage:
    @classmethod
    def change_media(cls, folder):
        """A stage may replace the disk that is mounted at /media."""

    @pytest.fixture(scope="class")
    @classmethod
    def kept(cls):
        """The folder for this release's installed host. Only one stage uses it at a time."""
        hosts = Results(CHECKOUT).hosts()
        (hosts / f"{cls.suite}.lock").mkdir(exist_ok=True)
        with locked(hosts / f"{cls.suite}.lock"):
            yield hosts / cls.suite

    @pytest.fixture(scope="class")
    @classmethod
    def new_host(cls, tmp_path_factory, media):
        folder = tmp_path_factory.mktemp(cls.suite)
        build_host(folder, cls.suite, media)
        with Lab(folder) as lab:
            lab.wait_for_boot()
            yield lab

    @pytest.fixture(scope="class")
    @classmethod
    def lab(cls, request, tmp_path_factory, kept):
        """A copy of the installed host, just booted."""
        if not kept.exists():
            new_host = request.getfixturevalue("new_host")
            install(new_host)
            keep(new_host, kept)
        folder = tmp_path_factory.mktemp(cls.suite)
        copy_host(kept, folder)
        cls.change_media(folder)
        with Lab(folder) as lab:
            lab.wait_for_boot()
            yield lab


class Installing(Stage):
    def test_a_bundle_installs_with_no_network_and_changes_no_package(self, kept, new_host):
        lab = new_host
        assert lab.output("ls /sys/class/net") == "lo\n"
        assert lab.output("cat /sys/module/apparmor/parameters/enabled; stat -fc %T /sys/fs/cgroup") == "Y\ncgroup2fs\n"
        before = lab.output(PACKAGE_LIST)
        assert OUR_PACKAGES & set(before.split()) <= IN_EVERY_DEBIAN
        said = install(lab)
        assert "It is running" in said
        assert "emulation" not in said
        assert lab.output(PACKAGE_LIST) == before
        keep(lab, kept)


class Using(Stage):
    def test_the_service_comes_up_after_a_reboot(self, lab):
        assert with_client(lab, "print(client.status().pool.accelerator)") == "kvm\n"

    def test_the_dropper_is_convicted_under_kvm(self, lab):
        code = """
            report = client.analyze("/media/dropper.sh", timeout=600)
            print(report.verdict, report.run.accelerator, [gap.kind for gap in report.gaps if gap.blocking])
        """
        assert with_client(lab, code) == "malicious kvm []\n"

    def test_a_guest_sees_no_hypervisor_no_tracer_and_the_right_time(self, lab):
        code = f"""
            time.sleep(60)  # The slot waits, as a warm one does.
            with client.session() as session:
                before = time.time()
                inside = float(session.run("date +%s.%N", timeout=600).stdout)
                times = [before, inside, time.time()]
                print(json.dumps([times, session.run({WHAT_A_GUEST_SEES!r}, timeout=600).stdout]))
        """
        (before, inside, after), seen = json.loads(with_client(lab, code))
        assert before - 5 < inside < after + 5
        flags = set(seen.splitlines()[0].split())
        # These are the host's. AVX cannot be tested here: any kernel under the lab's emulated KVM gives up on XSAVE.
        assert {"sse4_2", "aes", "bmi2", "adx"} <= flags
        assert not {"svm", "vmx", "hypervisor", "perfctr_core", "arch_perfmon"} & flags
        assert "/dev/kvm" not in seen
        assert re.search("clock=(.*)", seen)[1] in TSC_CLOCKS
        assert not re.search("bpf_probe_write_user|kvm-clock|lockup|unstable", seen)

    def test_a_session_pauses_and_resumes(self, lab):
        code = """
            with client.session() as session:
                session.run("echo remembered > /dev/shm/note", timeout=600)
                session.pause()
                time.sleep(30)
                session.resume()
                before = time.time()
                look = "cat /dev/shm/note /sys/devices/system/clocksource/*0/current*; date +%s"
                said = session.run(look, timeout=600)
                print(said.stdout, before, time.time())
        """
        note, clock, inside, before, after = with_client(lab, code).split()
        assert note == "remembered"
        assert clock in TSC_CLOCKS
        assert float(before) - 5 < float(inside) < float(after) + 5

    def test_a_memory_hog_is_held_to_its_slots_cgroup(self, lab):
        with_client(lab, "")
        group = lab.output("ls -d /sys/fs/cgroup/system.slice/blastcell.service/blastcell-slot-*").split()[0]
        assert "qemu-system" in lab.output(f"for pid in $(cat {group}/cgroup.procs); do cat /proc/$pid/comm; done")
        main_pid = lab.output("systemctl show -p MainPID blastcell")
        status, _ = lab.run(f"/opt/blastcell/current/bin/python - <<'END'\ngroup = {group!r}\n{HOG}\nEND")
        assert status == 128 + 9
        assert f"oom_memcg={group.removeprefix('/sys/fs/cgroup')}," in lab.output("dmesg | grep oom-kill:")
        assert lab.output("systemctl show -p MainPID blastcell") == main_pid
        assert with_client(lab, "print(client.analyze(b'echo hello', timeout=600).verdict)") == "clean\n"

    def test_the_doctor_finds_nothing_and_a_command_gets_cgroups_too(self, lab):
        said = lab.output("blastcell doctor")
        assert "cgroups: a slot has its own" in said
        assert {line.split()[0] for line in said.splitlines()} == {"ok"}


class Upgrading(Stage):
    def test_an_upgrade_keeps_everything(self, lab):
        code = """
            client.analyze(b"echo hello", timeout=600)
            session = client.session()
            session.run("echo remembered > /dev/shm/note", timeout=600)
            session.pause()
            print(session.id)
        """
        paused = int(with_client(lab, code))
        kept = "cat /var/lib/blastcell/{settings.toml,tls/*,store/keys/*}; blastcell report 1; blastcell user list"
        before = lab.output(kept)
        release = lab.output("readlink /opt/blastcell/current")
        assert "It is running" in lab.output("blastcell upgrade /media/newer")
        assert lab.output("readlink /opt/blastcell/current") != release
        assert lab.output(kept) == before
        code = f"""
            session = client.attach({paused})
            session.resume()
            print(session.run("cat /dev/shm/note", timeout=600).stdout, end="")
        """
        assert with_client(lab, code) == "remembered\n"

    def test_uninstalling_leaves_nothing(self, lab):
        lab.output(uninstall_commands())
        assert lab.output("find / -xdev -iname '*blastcell*'; find /sys/fs/cgroup -iname '*blastcell*'") == ""
        assert "blastcell" not in lab.output("cat /etc/passwd /etc/group")
        assert not re.search("^(bc-|qemu)", lab.output("cat /proc/[0-9]*/comm || true"), re.MULTILINE)


class TestDebian12Installing(Installing):
    suite = "bookworm"


class TestDebian12Using(Using):
    suite = "bookworm"


class TestDebian12Upgrading(Upgrading):
    suite = "bookworm"


class TestDebian13Installing(Installing):
    suite = "trixie"


class TestDebian13Using(Using):
    suite = "trixie"


class TestDebian13Upgrading(Upgrading):
    suite = "trixie"


class TestImportedMachine(Stage):
    suite = "bookworm"

    @classmethod
    def change_media(cls, folder):
        files = folder / "for-the-machine"
        files.mkdir()
        subprocess.run(["qemu-img", "convert", black_box() / "disk.qcow2", files / "disk.raw"], check=True)
        shutil.copy(SAMPLES / "dropper.sh", files)
        (folder / "media.img").unlink()
        make_disk(files, folder / "media.img", "1G")
        shutil.rmtree(files)

    def test_the_dropper_is_malicious_on_it_under_kvm(self, lab):
        settings = "/var/lib/blastcell/profiles/box"
        lab.output(f"systemctl stop blastcell; mkdir -p {settings}")
        lab.output(rf"printf 'quiet_seconds = 20\nidle_seconds = 20\n' > {settings}/machine.toml")
        # Times the lab's scale, this is eight minutes. After that a machine is saved even if it never went quiet.
        lab.output("echo 'boot_seconds = 48' >> /var/lib/blastcell/settings.toml")
        lab.output(COPY_WITH_THE_TSC_RATE)
        said = lab.output("blastcell guest import box /root/disk.raw --firmware bios --memory-mib 384 --vcpus 1")
        assert "box is ready" in said
        report = json.loads(lab.output("blastcell analyze /media/dropper.sh --profile box --timeout 600 --json"))
        assert (report["verdict"], report["run"]["accelerator"]) == ("malicious", "kvm")
        assert report["screenshots"]
