"""Inside a slot: its first process builds the bridge and the narrowed root, then starts the rest unprivileged."""

import contextlib
import os
import resource
import socket
import tempfile
from collections.abc import Iterator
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
from blastcell.guest.integrity import Stamps, require_intact
from blastcell.model.errors import ApplianceError
from blastcell.model.machine import Machine
from blastcell.network.bridge import Listeners, build_bridge
from blastcell.network.capture import open_tap
from blastcell.network.internet.relay_client import RelayClient
from blastcell.network.internet.server import serve_internet
from blastcell.network.internet.world import InternetSettings, World
from blastcell.slot._orders import Order, Orders

_INTERNET_MEMORY = 1 << 30
_LIBVIRT_MIB = 16
_ENDED_FIRST = "500"  # A host that runs out of memory loses a guest, which is a gap, and not the service.
_BOOT_MIB = 128
_SAVE_MIB = 64  # besides the memory itself
_HELPERS_MIB = 1536  # QEMU itself with its translated code, libvirt, and the simulated internet


def _folders(home: Home, machine: Machine, saved: str | None) -> list[Share]:
    """List the folders that the guest starts from. The last has its snapshot, if it is restored."""
    if machine.hardware:
        version = home.machines / machine.image / machine.hardware.version
        return [Share(version, place, untrusted=True) for place in (paths.IMAGE, paths.SNAPSHOT)]
    shares = [Share(home.images / machine.image, paths.IMAGE), Share(home.images / str(machine.agent), paths.AGENT)]
    if saved:
        shares.append(Share(home.sessions / saved / "saved", paths.SNAPSHOT, untrusted=True))
    elif machine.snapshot:
        shares.append(Share(home.images / machine.snapshot, paths.SNAPSHOT))
    return shares


def _room_in_memory(machine: Machine, snapshot: Path, *, is_resumed: bool) -> int:
    """Size the slot's memory file system, in MiB. Our own guests' disks grow there, so its size is their cap."""
    if machine.hardware:
        return _BOOT_MIB
    has_a_disk = machine.snapshot or is_resumed
    in_use = ((snapshot / "disk.qcow2").stat().st_size >> 20) + 1 if has_a_disk else _BOOT_MIB
    return max(machine.disk_growth_mib, in_use + 1) if is_resumed else in_use + machine.disk_growth_mib


@contextlib.contextmanager
def _overlay_on_disk(home: Home, uid: int) -> Iterator[Share]:
    """Create a file for the jail to show. It loses its name after the block, so that it cannot outlive the slot."""
    folder = os.open(home.overlays, os.O_PATH)
    fd, path = tempfile.mkstemp(dir=home.overlays)
    try:
        os.fchown(fd, uid, uid)
        os.fchmod(fd, 0o644)  # The child that is later handed this file opens it anew.
        yield Share(Path(path), paths.DISK, writable=True)
    finally:
        os.unlink(Path(path).name, dir_fd=folder)
        os.close(folder)
        os.close(fd)


def main(channel: socket.socket, request: SpawnRequest, uid: int, home: Home, settings: Settings) -> None:
    machine = request.machine
    if machine is None:
        raise ApplianceError("A slot needs a machine.")
    qemu_uid = uid
    internet_uid = uid + 1
    reaper_uid = uid + 2
    stamps = None if machine.hardware else require_intact(home.images / machine.image)
    shares = _folders(home, machine, request.saved)
    scratch = {
        paths.SLOT: _room_in_memory(machine, shares[-1].source, is_resumed=bool(request.saved)),
        paths.LIBVIRT: _LIBVIRT_MIB,
        paths.SAVE: machine.memory_mib + _SAVE_MIB,
    }
    # libvirt probes QEMU again on every call if it sees a /dev/kvm that does not work.
    devices = ["net/tun", "kvm"] if machine.accelerator == "kvm" else ["net/tun"]
    memory_mib = machine.memory_mib + sum(scratch.values()) + _HELPERS_MIB
    enter_slot_group(int(os.readlink("/proc/self")), memory_mib, machine.vcpus + 1)
    Path("/proc/self/oom_score_adj").write_text(_ENDED_FIRST)
    with contextlib.ExitStack() as named:
        if machine.hardware:
            shares.append(named.enter_context(_overlay_on_disk(home, qemu_uid)))
        enter_jail(qemu_uid, qemu_uid, shares, scratch, devices)
    listeners = build_bridge(qemu_uid, silent=request.silent)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_NPROC, (256, 256))
    ours, theirs = pair()
    for handed_over in (open_tap(), theirs):
        with handed_over:
            send(channel, Reply(), [handed_over.fileno()])
    essential = {
        kernel.fork(partial(_drive_guest, channel, request, stamps, qemu_uid, settings.storage.min_free_mib)),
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


def _drive_guest(
    channel: socket.socket, request: SpawnRequest, stamps: Stamps | None, uid: int, min_free_mib: int
) -> None:
    machine = request.machine
    assert machine
    kernel.close_all_but(channel.fileno())
    kernel.set_name("bc-libvirt")
    if machine.hardware:  # This is the cap on its overlay. A copy of its memory may be larger.
        largest_mib = max(machine.disk_growth_mib, machine.memory_mib + _SAVE_MIB)
        resource.setrlimit(resource.RLIMIT_FSIZE, (machine.disk_growth_mib << 20, largest_mib << 20))
    kernel.become(uid, uid)
    os.environ["HOME"] = str(paths.SLOT)
    split = receive(channel, Reply)[1] if request.is_mapped else []
    try:
        guest = Hypervisor(machine, split, starts_paused=request.starts_paused)
        orders = Orders(guest, machine, stamps, min_free_mib)
        with guest.channel:
            send(channel, Reply(), [guest.channel.fileno(), *guest.thread_counts()])
    except ApplianceError as error:
        send(channel, Reply(error=str(error)[:4000]))
        return
    with contextlib.suppress(EOFError):
        while True:
            _obey(channel, orders)


def _obey(channel: socket.socket, orders: Orders) -> None:
    """Carry out the next order. One that fails ends nothing, since a dead guest's disk can still be read."""
    order: Order
    order, given = receive(channel, Order)  # type: ignore[arg-type]
    fds: list[int] = []
    try:
        text, fds = orders.obey(order, given)
        send(channel, Reply(text=text), fds)
    except ApplianceError as error:
        send(channel, Reply(error=str(error)[:4000]))
    for fd in (*given, *fds):
        os.close(fd)
