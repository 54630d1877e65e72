"""Whether this host can use KVM, and what else a snapshot depends on."""

import fcntl
import os
import re
from pathlib import Path

from blastcell.config.userland import system_path
from blastcell.model.errors import ApplianceError
from blastcell.model.machine import Accelerator

QEMU = "/usr/bin/qemu-system-x86_64"
_KVM_CREATE_VM = 0xAE01
_KVM_CREATE_VCPU = 0xAE41
_KVM_GET_TSC_KHZ = 0xAEA3


def cpu_fact(name: str) -> str:
    """Return the value of one field of /proc/cpuinfo."""
    found = re.search(rf"^{name}\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else ""


def can_virtualise() -> bool:
    """Tell whether the CPU has the virtualisation features that KVM needs."""
    return bool({"vmx", "svm"} & set(cpu_fact("flags").split()))


def kvm_obstacle() -> str | None:
    """Say why KVM cannot work here, or return None. Only booting a guest proves that it does work."""
    if not can_virtualise():
        return "the CPU offers neither vmx nor svm"
    try:
        with open("/dev/kvm", "r+b", buffering=0) as kvm:
            os.close(fcntl.ioctl(kvm, _KVM_CREATE_VM, 0))
    except OSError as error:
        return f"/dev/kvm: {error.strerror}"
    return None


def kvm_tsc_khz() -> int:
    """Return the rate of a guest's time stamp counter under KVM. Raise OSError if KVM cannot be asked."""
    with (
        open("/dev/kvm", "r+b", buffering=0) as kvm,
        open(fcntl.ioctl(kvm, _KVM_CREATE_VM, 0), "rb", buffering=0) as machine,
        open(fcntl.ioctl(machine, _KVM_CREATE_VCPU, 0), "rb", buffering=0) as cpu,
    ):
        return fcntl.ioctl(cpu, _KVM_GET_TSC_KHZ, 0)


def host_fingerprint(accelerator: Accelerator) -> str:
    """Return a value that changes when QEMU, libvirt or the kernel is upgraded, or under KVM when the CPU changes."""
    drivers = system_path("/usr/lib").glob("*/libvirt/connection-driver/libvirt_driver_qemu.so")
    programs = [system_path(QEMU), *sorted(drivers)]
    if not programs[0].exists() or len(programs) < 2:
        raise ApplianceError("QEMU or libvirt's QEMU driver is missing. Install the packages in scripts/packages.")
    stamps = [(path.stat().st_size, int(path.stat().st_ctime)) for path in programs]
    cpu = cpu_fact("model name") + cpu_fact("flags") if accelerator == "kvm" else ""
    return repr((stamps, os.uname().release, os.uname().version, cpu_fact("microcode"), cpu))
