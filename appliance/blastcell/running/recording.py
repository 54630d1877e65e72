"""Recording a guest into one segment of evidence, and the ways in which that can break off. Any run does this."""

import contextlib
import time
from collections.abc import Iterator, Mapping

import msgspec
from msgspec import Struct

from blastcell.config.settings import Settings
from blastcell.confinement.messages import pair, send
from blastcell.evidence.folder import Folder
from blastcell.guest.agent import ChannelClosedError, FloodError, ProtocolError
from blastcell.model.evidence import SERVER_LOG, Bait
from blastcell.model.machine import EMULATION_WARNING, Machine
from blastcell.model.results import gaps
from blastcell.model.results.report import Ending, Gap, Run, Seconds
from blastcell.network.capture import Capture
from blastcell.network.relay import Grant
from blastcell.running._recorder import Recorder
from blastcell.running.context import Equipment
from blastcell.running.screenshots import Camera
from blastcell.slot.authority import own_authority
from blastcell.slot.faults import capture_gaps, halt_ending
from blastcell.slot.guests import Guest
from blastcell.slot.provisioning import trust_also
from blastcell.slot.slot import Relayed, Slot

GUEST_FAULTS = (ProtocolError, ChannelClosedError)
_REASONS: dict[Ending, str] = {
    "reboot": "Something asked the guest to reboot or power off.",
    "poweroff": "Something asked the guest to reboot or power off.",
    "silent": "The tracer went silent.",
    "crashed": "The guest crashed or was stopped.",
}


class Failure(Struct, frozen=True):
    """How a guest ended abruptly. Each such ending is also the name of a kind of gap."""

    ended: Ending
    detail: str = ""

    @classmethod
    def of(cls, fault: Exception) -> "Failure":
        """For one of GUEST_FAULTS."""
        if isinstance(fault, ChannelClosedError):
            return cls("crashed")
        return cls("flooded" if isinstance(fault, FloodError) else "silent", str(fault))

    @property
    def reason(self) -> str:
        return self.detail or _REASONS[self.ended]

    def gap(self) -> Gap:
        """It always blocks."""
        return gaps.KINDS[self.ended].gap(self.detail)


class Losses(Struct, frozen=True):
    """What a recording lacks."""

    events: int = 0
    packets: int = 0
    gaps: tuple[Gap, ...] = ()


@contextlib.contextmanager
def granted(equipment: Equipment, grant: Grant) -> Iterator[Relayed | None]:
    """If the grant names an allowlist, the relay gets one end of a socket, and the other is for a slot."""
    allowlist = equipment.settings.relayed().get(grant.allowlist)
    if allowlist is None or equipment.relay is None:
        yield None
        return
    for_relay, for_slot = pair()
    with for_slot:
        with for_relay:
            send(equipment.relay, grant, [for_relay.fileno()])
        yield Relayed(for_slot, allowlist)


def open_internet(
    equipment: Equipment,
    slot: Slot,
    folder: Folder,
    stages: Mapping[str, bytes],
    grant: Grant,
    mirrors: Relayed | None = None,
) -> None:
    """Let the slot's simulated internet answer, with a new segment for its journal."""
    with folder.new_segment("journal") as journal, granted(equipment, grant) as allowed:
        slot.open_internet(own_authority(equipment.home), stages, journal, allowed, mirrors)


def trust_network(equipment: Equipment, slot: Slot, guest: Guest, network: str) -> None:
    """Before the guest is recorded: have it trust the certificates that the admin gives for this network."""
    allowlist = equipment.settings.sessions.allowlists.get(network)
    if allowlist and allowlist.authority:
        trust_also(slot, guest.profile, equipment.limits, own_authority(equipment.home), allowlist.authority)


def network_gaps(settings: Settings, network: str) -> list[Gap]:
    """What a report must say of a network that an admin has named."""
    allowlist = settings.sessions.allowlists.get(network)
    found = [gaps.RELAYED.gap()] if allowlist and allowlist.hosts else []
    if allowlist and allowlist.proxy:
        found.append(gaps.LIVE_NETWORK.gap(f"On the network {network}, its requests went to the live web."))
    return found


def record_bait(folder: Folder, bait: Bait) -> None:
    """Once for a run, however often it is paused."""
    with folder.new_segment("bait") as segment:
        segment.write(msgspec.json.encode(bait))


def describe_run(
    profile: str, image_digest: str, machine: Machine, ended: Ending, losses: Losses, seconds: Seconds
) -> Run:
    """What a manifest says of any run. An analysis adds who ran which command."""
    return Run(
        profile=profile,
        image_digest=image_digest,
        accelerator=machine.accelerator,
        user="root",
        command=(),
        ended=ended,
        exit_code=None,
        lost_events=losses.events,
        lost_packets=losses.packets,
        seconds=seconds,
        warning=EMULATION_WARNING if machine.accelerator == "tcg" else None,
    )


class Recording:
    """Packets are captured until it is closed. Its owner hands each of the agent's frames to `recorder`."""

    def __init__(self, equipment: Equipment, slot: Slot, folder: Folder) -> None:
        self._agent = slot.agent
        self._meter = slot.meter
        self._limits = limits = equipment.limits
        with contextlib.ExitStack() as opened:
            trace = opened.enter_context(folder.new_segment("trace"))
            pcap = opened.enter_context(folder.new_segment("pcap"))
            self.recorder = Recorder(equipment.folders, folder, trace, limits, equipment.sift)
            opened.callback(self.recorder.close)
            self.capture = opened.enter_context(Capture(slot.tap, pcap, limits.capture_mib << 20))
            self.camera: Camera | None = None
            if slot.machine.has_screen:
                camera = Camera(equipment, slot, folder, self.recorder.note_screenshot)
                self.camera = opened.enter_context(contextlib.closing(camera))
            self._opened = opened.pop_all()

    def close(self) -> None:
        self._opened.close()

    def look(self, *, is_the_last: bool = False) -> None:
        """At the screen, if there is one. Call it often, from where frames are recorded."""
        if self.camera:
            self.camera.look(is_the_last=is_the_last)

    def follow_server_log(self, command: str) -> int:
        """Return the stream of that log, or 0 for a guest whose system has no server."""
        if not command:
            return 0
        stream = self._agent.run(["/bin/sh", "-c", command], {"PATH": "/usr/bin"}, hidden=True)
        self.recorder.expect(stream, SERVER_LOG)
        return stream

    def halting(self) -> Failure | None:
        """If the guest has been asked to reboot or power off."""
        command = self.recorder.halt_command
        return None if command is None else Failure(halt_ending(command))

    def failure(self) -> Failure | None:
        """If the guest is halting, or has gone silent. Call it often: it also reads the meter."""
        self._meter.look()
        is_silent = time.monotonic() - self.recorder.last_sign_of_life > self._limits.silence_seconds
        return self.halting() or (Failure("silent") if is_silent else None)

    def losses(self) -> Losses:
        found = (*self.recorder.gaps(), *capture_gaps(self.capture, self._limits))
        if self._meter.was_starved:
            found += (gaps.STARVED.gap(),)
        of_the_screen = self.camera.gaps() if self.camera else []
        return Losses(self.recorder.lost_events, self.capture.lost, (*found, *of_the_screen))
