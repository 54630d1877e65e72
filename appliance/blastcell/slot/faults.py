"""What can go wrong with a slot while it runs, for analyses and sessions alike."""

from blastcell.config.settings import Limits
from blastcell.model.errors import ApplianceError
from blastcell.model.results import gaps
from blastcell.model.results.report import Ending, Gap
from blastcell.network.capture import Capture
from blastcell.slot.slot import Slot

_REBOOT_COMMANDS = (0x01234567, 0xA1B2C3D4, 0x45584543)


def halt_ending(command: int) -> Ending:
    """Tell a reboot from a power-off by the third argument of reboot(2)."""
    return "reboot" if command in _REBOOT_COMMANDS else "poweroff"


def slot_gaps(slot: Slot, limits: Limits) -> list[Gap]:
    """Return the gaps for any fault of the slot during the run that has just ended."""
    found = []
    try:
        if slot.disk_is_full():
            found.append(gaps.DISK_FULL.gap(f"Its cap is {slot.machine.disk_growth_mib} MiB."))
        if not slot.image_is_intact(limits.restore_seconds):
            found.append(gaps.IMAGE_DAMAGED.gap())
    except ApplianceError as error:
        return [*found, gaps.CRASHED.gap(str(error))]
    if not slot.internet_answers(limits.silence_seconds):
        found.append(gaps.INTERNET_FAILED.gap("It had stalled by the end of the run."))
    return found


def capture_gaps(capture: Capture, limits: Limits) -> list[Gap]:
    """Return the gaps for whatever the packet capture lost."""
    found = []
    if capture.failure:
        found.append(gaps.CAPTURE_FAILED.gap(f"{capture.failure}."))
    if capture.lost:
        found.append(gaps.LOST_PACKETS.gap(f"{capture.lost:,} did not fit into {limits.capture_mib} MiB."))
    if capture.forged:
        detail = f"{capture.forged:,} claimed to come from the gateway. The pcap has them with the guest's own address."
        found.append(gaps.UNDECODED_PACKETS.gap(detail))
    return found
