"""Inside a slot: its first process builds the bridge and the narrowed root, then starts the rest unprivileged."""

import contextlib
import os
import resource
import socket
from functools import partial
from pathlib import Path

from blastcell.config.settings import Home, Limits, Settings
from blastcell.confinement import kernel
from blastcell.confinement.cgroups import enter_slot_group
from blastcell.confinement.jail import Share, enter_jail
from blastcell.confinement.messages import Reply, SpawnRequest, pair, receive, send
from blastcell.confinement.seccomp import filter_calls
from blastcell.guest import paths
from blastcell.guest.hypervisor import Hypervisor
from blastcell.guest.input import Stroke
from blastcell.guest.integrity import Stamps, is_unchanged, require_intact
from blastcell.model.errors import ApplianceError
from blastcell.model.machine import Machine
from blastcell.network.bridge import Listeners, build_bridge
from blastcell.network.capture import open_tap
from blastcell.network.internet.relay_client import RelayClient
from blastcell.network.internet.server import serve_internet
from blastcell.network.internet.world import InternetSettings, World

_Order = str | Stroke
_INTERNET_MEMORY = 1 << 30
_LIBVIRT_MIB = 16
_ENDED_FIRST = "500"  # A host that runs out of memory loses a guest, which is a gap, and not the service.
_BOOT_MIB = 128
_HELPERS_MIB = 1536  # QEMU itself with its translated code, libvirt, and the simulated internet


def main(channel: socket.socket, request: SpawnRequest, uid: int, home: Home, settings: Settings) -> None:
    machine = request.machine
    if machine is None:
        raise ApplianceError("A slot needs a machine.")
    qemu_uid = uid
    internet_uid = uid + 1
    reaper_uid = uid + 2
    stamps = require_intact(home.images / machine.image)
    shares = [Share(home.images / machine.image, paths.IMAGE), Share(home.images / machine.agent, paths.AGENT)]
    if request.saved:
        shares.append(Share(home.sessions / request.saved / "saved", paths.SNAPSHOT, untrusted=True))
    elif machine.snapshot:
        shares.append(Share(home.images / machine.snapshot, paths.SNAPSHOT))
    # The guest's disk grows in a memory file system of fixed size: that is the cap, and nothing outlives the slot.
    in_use = ((shares[-1].source / "disk.qcow2").stat().st_size >> 20) + 1 if machine.snapshot else _BOOT_MIB
    scratch = {
        paths.SLOT: max(machine.disk_growth_mib, in_use + 1) if request.saved else in_use + machine.disk_growth_mib,
        paths.LIBVIRT: _LIBVIRT_MIB,
        paths.SAVE: machine.memory_mib + 64,
    }
    # libvirt probes QEMU again on every call if it sees a /dev/kvm that does not work.
    devices = ["net/tun", "kvm"] if machine.accelerator == "kvm" else ["net/tun"]
    memory_mib = machine.memory_mib + sum(scratch.values()) + _HELPERS_MIB
    enter_slot_group(int(os.readlink("/proc/self")), memory_mib, machine.vcpus + 1)
    Path("/proc/self/oom_score_adj").write_text(_ENDED_FIRST)
    enter_jail(qemu_uid, qemu_uid, shares, scratch, devices)
    listeners = build_bridge(qemu_uid, silent=request.silent)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_NPROC, (256, 256))
    ours, theirs = pair()
    for handed_over in (open_tap(), theirs):
        with handed_over:
            send(channel, Reply(), [handed_over.fileno()])
    essential = {
        kernel.fork(partial(_drive_guest, channel, machine, stamps, qemu_uid, is_mapped=request.is_mapped)),
        kernel.fork(partial(_simulate_internet, ours, listeners, internet_uid, settings.limits)),
    }
    kernel.close_all_but()
    kernel.become(reaper_uid, reaper_uid)
    while os.wait()[0] not in essential:
        pass


def _simulate_internet(channel: socket.socket, listeners: Listeners, uid: int, limits: Limits) -> None:
    kernel.close_all_but(*(kept.fileno() for kept in (channel, *listeners.tcp, *listeners.udp)))
    kernel.set_name("bc-internet")
    resource.setrlimit(resource.RLIMIT_AS, (_INTERNET_MEMORY, _INTERNET_MEMORY))
    most_files = min(16384, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    journal_bytes = 2 * limits.capture_mib << 20
    resource.setrlimit(resource.RLIMIT_FSIZE, (journal_bytes, journal_bytes))
    kernel.become(uid, uid)
    filter_calls(may_serve=True)
    internet, (journal_fd, stages_fd, *relay) = receive(channel, InternetSettings)
    with open(stages_fd, "rb") as content, open(journal_fd, "ab") as journal:
        staged = {url: content.read(length) for url, length in internet.staged}
        to_mirrors = RelayClient(socket.socket(fileno=relay.pop()), internet.mirrors) if internet.mirrors else None
        relay_client = (
            RelayClient(socket.socket(fileno=relay[0]), internet.allowed, has_proxy=internet.has_proxy)
            if relay
            else None
        )
        world = World(internet.authority, staged, journal, relay_client, limits.time_scale, to_mirrors)
        serve_internet(listeners, world, channel)


def _drive_guest(channel: socket.socket, machine: Machine, stamps: Stamps, uid: int, *, is_mapped: bool) -> None:
    kernel.close_all_but(channel.fileno())
    kernel.set_name("bc-libvirt")
    kernel.become(uid, uid)
    os.environ["HOME"] = str(paths.SLOT)
    split = receive(channel, Reply)[1] if is_mapped else []
    try:
        guest = Hypervisor(machine, split)
        with guest.channel:
            send(channel, Reply(), [guest.channel.fileno(), *guest.thread_counts()])
        with contextlib.suppress(EOFError):
            while True:
                _obey(channel, guest, stamps, receive(channel, _Order)[0])  # type: ignore[arg-type]
    except ApplianceError as error:
        send(channel, Reply(error=str(error)[:4000]))


def _obey(channel: socket.socket, guest: Hypervisor, stamps: Stamps, order: _Order) -> None:
    text = ""
    fds = []
    match order:
        case "pause":
            guest.pause()
        case "resume":
            guest.resume()
        case "save":
            fds = guest.save()
        case "picture":
            fds = guest.new_picture()
        case list():
            guest.send_input(order)
        case "console":
            text = guest.console()
        case "disk":
            text = "full" if guest.disk_is_full() else ""
        case "image":
            text = "intact" if is_unchanged(paths.IMAGE, stamps) else ""
    send(channel, Reply(text=text), fds)
    for fd in fds:
        os.close(fd)
