"""libvirt's embedded QEMU driver, running unprivileged inside a slot. libvirt calls it experimental, so only this
module touches it."""

import hashlib
import json
import os
import shutil
import socket
import struct
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import libvirt
import libvirt_qemu

from blastcell.guest import paths
from blastcell.guest.accelerator import QEMU, kvm_tsc_khz
from blastcell.guest.backends import backend_of
from blastcell.guest.monitor import Monitor, shown_to_qemu
from blastcell.guest.shared_memory import MAIN_BLOCK
from blastcell.model.errors import ApplianceError
from blastcell.model.machine import Machine

_ROOT = paths.LIBVIRT
_CAPABILITIES = _ROOT / "cache/qemu/capabilities" / f"{hashlib.sha256(QEMU.encode()).hexdigest()}.xml"
# Where libvirt has QEMU look for the memory of the first guest of a driver, if that is to be mapped from a file.
_MAPPED = _ROOT / "lib/qemu/ram/1-guest" / MAIN_BLOCK
_QEMU_CONF = """
stdio_handler = "file"
security_driver = "none"
seccomp_sandbox = 1
namespaces = []
cgroup_controllers = []
remember_owner = 0
# Newer libvirt asks for core dumps without a limit, which a slot does not grant, and then starts no guest.
max_core = 0
"""
# With this, libvirt checks the guest's CPU by 400 questions, which take half of a restore. Without, it does so by two.
_ASKS_FOR_EACH_FEATURE = b"<flag name='cpu-unavailable-features'/>"


def _run_event_loop() -> None:
    while True:
        libvirt.virEventRunDefaultImpl()


@contextmanager
def doing(what: str) -> Iterator[None]:
    """Turn whatever goes wrong with the guest in this block into an ApplianceError."""
    try:
        yield
    except (libvirt.libvirtError, OSError, subprocess.CalledProcessError) as error:
        raise ApplianceError(f"Could not {what} the guest: {error}. Run blastcell doctor to find out why.") from error


@contextmanager
def _on_one_core() -> Iterator[None]:
    """Pin this process to one fixed core for the block. Afterwards, all of the slot's threads get every core back.

    Under KVM, libvirt probes QEMU again if CPUID is not as it was last time, and leaf 0x1F differs between cores.
    """
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        for thread in Path("/proc").glob("[0-9]*/task/*"):
            with suppress(OSError):
                os.sched_setaffinity(int(thread.name), cores)


def _create_overlay() -> None:
    base = paths.IMAGE / "root.img"
    subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", base, paths.DISK], check=True)


class Hypervisor:
    """Starts one guest, from its snapshot or else from cold. There is no way to stop it: the whole slot is ended."""

    def __init__(self, machine: Machine, split: Sequence[int] = (), *, starts_paused: bool = False) -> None:
        """Start the guest. `split` has the descriptors of a split snapshot, if it is to be restored from one.

        With `starts_paused`, a guest that has no snapshot runs its first instruction only after `resume`.
        """
        self._machine = machine
        self.resets = 0
        with doing("restore" if machine.snapshot else "boot"), socket.socket(socket.AF_UNIX) as listener:
            (_ROOT / "etc").mkdir(parents=True)
            (_ROOT / "etc/qemu.conf").write_text(_QEMU_CONF)
            backend_of(machine).write_boot_files(machine)
            # QEMU connects to us, so the guest never sees its port without a host.
            listener.bind(str(paths.CHANNEL))
            listener.listen()
            libvirt.registerErrorHandler(lambda *_: None, None)
            libvirt.virEventRegisterDefaultImpl()
            threading.Thread(target=_run_event_loop, daemon=True).start()
            with _on_one_core() if machine.accelerator == "kvm" else nullcontext():
                self._domain = (
                    self._restore(split) if machine.snapshot else self._boot(machine, is_paused=starts_paused)
                )
            self.channel = listener.accept()[0]
            self._pid = struct.unpack("3i", self.channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
            self.monitor = Monitor(self._tell_qemu, self._pid, machine)
            if machine.hardware:
                self._connection.domainEventRegisterAny(
                    None, libvirt.VIR_DOMAIN_EVENT_ID_REBOOT, self._count_reset, None
                )

    def _count_reset(self, *_: object) -> None:
        self.resets += 1

    def _connect(self) -> libvirt.virConnect:
        self._connection = libvirt.open(f"qemu:///embed?root={_ROOT}")
        return self._connection

    def _boot(self, machine: Machine, *, is_paused: bool) -> libvirt.virDomain:
        if (saved_disk := paths.SNAPSHOT / "disk.qcow2").exists() and not machine.hardware:
            shutil.copyfile(saved_disk, paths.DISK)  # It is a session's, which was paused without its memory.
        else:
            _create_overlay()
        tsc_khz = kvm_tsc_khz() if machine.accelerator == "kvm" else None
        flags = libvirt.VIR_DOMAIN_START_PAUSED if is_paused else libvirt.VIR_DOMAIN_NONE
        return self._connect().createXML(backend_of(machine).domain_xml(machine, tsc_khz), flags)

    def _restore(self, split: Sequence[int]) -> libvirt.virDomain:
        if self._machine.hardware:  # Its disk is as it was at the moment of the snapshot.
            _create_overlay()
        else:
            shutil.copyfile(paths.SNAPSHOT / "disk.qcow2", paths.DISK)
        _CAPABILITIES.parent.mkdir(parents=True)
        capabilities = (paths.SNAPSHOT / "capabilities.xml").read_bytes()
        _CAPABILITIES.write_bytes(capabilities.replace(_ASKS_FOR_EACH_FEATURE, b"") if split else capabilities)
        _MAPPED.parent.mkdir(parents=True)
        if not split:
            # A session that was saved from a mapped guest still asks for a file, but brings all its memory.
            return self._load(str(paths.SNAPSHOT / "memory"), "/dev/zero")
        memory_fd, rest_fd = split
        with shown_to_qemu(memory_fd) as memory:
            return self._load(f"/proc/self/fd/{rest_fd}", memory)

    def _load(self, saved: str, memory: str) -> libvirt.virDomain:
        _MAPPED.symlink_to(memory)
        connection = self._connect()
        connection.restoreFlags(saved, None, libvirt.VIR_DOMAIN_SAVE_RUNNING)
        return connection.lookupByName("guest")

    def thread_counts(self) -> list[int]:
        """Return descriptors of the scheduler's statistics for each QEMU thread that the guest depends on."""
        with doing("measure"):
            pid = self._pid
            threads = {pid, *(cpu["thread-id"] for cpu in self._tell_qemu("query-cpus-fast"))}
            return [os.open(f"/proc/{pid}/task/{thread}/schedstat", os.O_RDONLY) for thread in threads]

    def pause(self) -> None:
        """Stop the guest's CPUs."""
        with doing("pause"):
            self._domain.suspend()

    def resume(self) -> None:
        """Start the guest's CPUs again."""
        with doing("resume"):
            self._domain.resume()

    def power_off_for_good(self) -> None:
        """Have the guest end when it next powers off. Until now, an imported machine starts again."""
        with doing("shut down"):
            self._domain.setLifecycleAction(
                libvirt.VIR_DOMAIN_LIFECYCLE_POWEROFF, libvirt.VIR_DOMAIN_LIFECYCLE_ACTION_DESTROY
            )

    def save(self) -> list[int]:
        """Stop the guest, and return a descriptor for each of SNAPSHOT_FILES."""
        with doing("save"):
            memory = paths.SAVE / paths.SNAPSHOT_FILES[0]
            self._domain.save(str(memory))
            return [os.open(path, os.O_RDONLY) for path in (memory, paths.DISK, _CAPABILITIES)]

    def _tell_qemu(self, command: str, **arguments: object) -> Any:
        """Send a command to QEMU's monitor. libvirt has no call for the mouse, and its screenshots are slow."""
        order = json.dumps({"execute": command, "arguments": arguments})
        answer = json.loads(libvirt_qemu.qemuMonitorCommand(self._domain, order, 0))
        if error := answer.get("error"):
            raise OSError(error["desc"])
        return answer["return"]

    def console(self) -> str:
        """Return the end of the guest's console output."""
        with paths.CONSOLE.open("rb") as log:
            log.seek(max(0, paths.CONSOLE.stat().st_size - 1500))
            return log.read(1500).decode(errors="replace")
