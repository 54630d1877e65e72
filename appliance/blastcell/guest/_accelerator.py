"""Whether this host can use KVM, and what else a snapshot depends on."""

import fcntl
import os
import re
from pathlib import Path

from blastcell.guest._domain import QEMU
from blastcell.model._errors import ApplianceError
from blastcell.model._machine import Accelerator

_KVM_CREATE_VM = 0xAE01


def _cpu_fact(name: str) -> str:
    found = re.search(rf"^{name}\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else ""


def kvm_obstacle() -> str | None:
    """Why KVM cannot work here, or None if it may. Some hosts have a /dev/kvm on which no stock kernel boots."""
    if not {"vmx", "svm"} & set(_cpu_fact("flags").split()):
        return "the CPU offers neither vmx nor svm"
    try:
        with open("/dev/kvm", "r+b", buffering=0) as kvm:
            os.close(fcntl.ioctl(kvm, _KVM_CREATE_VM, 0))
    except OSError as error:
        return f"/dev/kvm: {error.strerror}"
    return None


def host_fingerprint(accelerator: Accelerator) -> str:
    """Changes when QEMU, libvirt or the kernel is upgraded and, under KVM, when the CPU changes."""
    programs = [Path(QEMU), *sorted(Path("/usr/lib").glob("*/libvirt/connection-driver/libvirt_driver_qemu.so"))]
    if not programs[0].exists() or len(programs) < 2:
        raise ApplianceError("QEMU or libvirt's QEMU driver is missing. Install the packages in scripts/packages.")
    stamps = [(path.stat().st_size, int(path.stat().st_ctime)) for path in programs]
    cpu = _cpu_fact("model name") + _cpu_fact("flags") if accelerator == "kvm" else ""
    return repr((stamps, os.uname().release, os.uname().version, _cpu_fact("microcode"), cpu))
