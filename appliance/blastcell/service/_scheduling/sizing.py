"""How many guests a host can hold."""

import math
import os
import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from blastcell.config.settings import MAX_SLOTS, Settings
from blastcell.model.machine import Machine

_HOST_MIB = 2048
_HELPERS_MIB = 192  # QEMU with its translated code, libvirt, and the simulated internet
_SPARE_MIB = 512
_USUAL_DEPTH = 12


class Size(Struct, frozen=True):
    """`most` guests may run at once. While there is little demand, `depth` of them wait."""

    most: int
    depth: int
    cores: int
    memory_mib: float = math.inf  # that guests may be promised

    def fits(self, machines: Iterable[Machine]) -> bool:
        """Whether all of these could fill their memory at once."""
        return sum(machine.memory_mib + _HELPERS_MIB for machine in machines) <= self.memory_mib


def default_pool_size(machine: Machine, memory_mib: int) -> int:
    """As many guests as can all fill their memory. Few fill their disks too, and `has_memory_for` watches over that."""
    by_memory = (memory_mib - _HOST_MIB) // (machine.memory_mib + _HELPERS_MIB)
    return max(1, min(by_memory, MAX_SLOTS))


def own_cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0))


def size_for(settings: Settings, machine: Machine) -> Size:
    """An admin's number of slots all wait. Without one, the host's memory decides."""
    if slots := settings.service.slots:
        return Size(slots, slots, own_cores())
    memory_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    most = default_pool_size(machine, memory_mib)
    return Size(most, min(most, _USUAL_DEPTH), own_cores(), memory_mib - _HOST_MIB)


def has_memory_for(machine: Machine) -> bool:
    """Whether one more guest could fill both its memory and its disk just now."""
    available = re.findall(r"MemAvailable: *(\d+) kB", Path("/proc/meminfo").read_text())[0]
    return int(available) >> 10 >= machine.memory_mib + machine.disk_growth_mib + _HELPERS_MIB + _SPARE_MIB
