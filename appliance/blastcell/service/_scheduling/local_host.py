"""Running jobs in this host's own slots, and admitting them by the CPU and the memory that runs really use."""

import contextlib
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace

from blastcell.evidence.folder import Folder
from blastcell.model.api import SlotState
from blastcell.model.evidence import Manifest
from blastcell.process.log import warn
from blastcell.running.context import RunContext
from blastcell.running.inputs import Job
from blastcell.running.job import run_job
from blastcell.running.launch import UnbuiltProfileError
from blastcell.running.watch import Cancelled, CancelledError
from blastcell.service._metrics import STARVED
from blastcell.service._scheduling.leases import ElsewhereError, Lease, Need
from blastcell.service._scheduling.sizing import Size, has_memory_for
from blastcell.service._scheduling.warm_slots import WarmSlots
from blastcell.slot.guests import AnyGuest
from blastcell.slot.slot import Slot

# Most samples soon exit or sit still, so a burst may begin this many on each core before their use is known.
_BURST_PER_CORE = 5
_STARTING_SECONDS = 0.4
_NEARLY_A_CORE = 0.75


def _load_of(leases: Sequence["LocalLease"]) -> tuple[float, int]:
    """Return the cores that runs demand, and the number of runs whose demand is not known yet."""
    demands = [lease.demand() for lease in leases]
    return sum(demand or 0 for demand in demands), demands.count(None)


class LocalHost:
    """This host. `elsewhere` lists the workers' profiles. No job is admitted unless `is_open` returns True."""

    def __init__(
        self,
        guests: Mapping[str, AnyGuest],
        slots: WarmSlots,
        size: Size,
        changed: threading.Condition,
        *,
        elsewhere: Callable[[], Collection[str]] = tuple,
        is_open: Callable[[], bool] = lambda: True,
    ) -> None:
        self.guests = guests
        self.slots = slots
        self.elsewhere = elsewhere
        self.changed = changed
        self._is_open = is_open
        self.size = size
        self._leases: tuple[LocalLease, ...] = ()

    def profiles(self) -> dict[str, bool]:
        return {name: guest.profile.screen for name, guest in list(self.guests.items())}

    def suits(self, need: Need) -> bool:
        return need.profile is None or need.profile in self.guests

    def is_calm(self) -> bool:
        """Tell whether no run is just starting, and a core is free."""
        cores_wanted, unknown = _load_of(self._leases)
        return not unknown and cores_wanted <= self.size.cores - _NEARLY_A_CORE

    def give_way(self) -> None:
        """Wait a moment if runs are just starting. In a burst, the first to end would else slow the last to start."""
        last_start = max((lease.since for lease in self._leases), default=0)
        time.sleep(min(_STARTING_SECONDS, max(0, last_start + _STARTING_SECONDS - time.time())))

    def free_cores(self) -> float:
        """Return the cores that runs leave unused."""
        return max(0, self.size.cores - _load_of(self._leases)[0])

    def capacity(self) -> int:
        """Return how many jobs this host could have now, including those that it has."""
        cores_wanted, unknown = _load_of(self._leases)
        if cores_wanted >= self.size.cores:
            return len(self._leases)
        return min(self.size.most, len(self._leases) - unknown + 2 * self.size.cores)

    def _has_memory(self, need: Need, others: Sequence["LocalLease"]) -> bool:
        """Tell whether there is memory for a job. One whose profile is not known yet counts as the default."""
        guest = self.guests.get(need.profile or self.slots.default)
        if guest is None:
            return True
        promised = [lease.slot.machine if lease.slot else guest.machine for lease in others]
        return self.size.fits([*promised, guest.machine]) and has_memory_for(guest.machine)

    def _may_burst(self, need: Need, others: Sequence["LocalLease"]) -> bool:
        """Tell whether a job may be part of a burst. None starts beside a starved run's second try, its last."""
        ready = self.slots.ready(need.profile or self.slots.default)
        has_a_warm_slot = ready > sum(lease.slot is None for lease in others)
        return has_a_warm_slot and not any(lease.need.was_starved for lease in others)

    def _has_room(self, need: Need, others: Sequence["LocalLease"]) -> bool:
        if not others:
            return True
        cores = self.size.cores
        cores_wanted, unknown = _load_of(others)
        if len(others) >= self.size.most or not self._has_memory(need, others):
            return False
        if need.was_starved:
            return cores_wanted + unknown <= cores - _NEARLY_A_CORE
        most_unknown = _BURST_PER_CORE * cores if self._may_burst(need, others) else cores + 1
        return cores_wanted < cores and unknown < most_unknown

    def admit(self, need: Need) -> Lease | None:
        """Return a lease if there is room. The caller holds `changed`."""
        if not (self._is_open() and self._has_room(need, self._leases)):
            return None
        lease = LocalLease(self, need)
        self._leases += (lease,)
        return lease

    def admit_again(self, lease: "LocalLease") -> bool:
        """Tell whether there is still room for a lease whose need has changed. If there is not, release it."""
        with self.changed:
            has_room = self._has_room(lease.need, [one for one in self._leases if one is not lease])
            if not has_room:
                self.release(lease)
            return has_room

    def release(self, lease: "LocalLease") -> None:
        with self.changed:
            self._leases = tuple(one for one in self._leases if one is not lease)
            self.changed.notify_all()

    def states(self) -> tuple[SlotState, ...]:
        """Return the states of the running slots, and then those of the waiting ones."""
        running = [SlotState(0, "running", lease.since, lease.analysis) for lease in self._leases]
        shown = (running + self.slots.states())[: self.size.most]
        return tuple(replace(state, number=number) for number, state in enumerate(shown, 1))


class LocalLease:
    """One job's lease on this host."""

    def __init__(self, host: LocalHost, need: Need) -> None:
        self._host = host
        self.need = need
        self.since = time.time()
        self.analysis: int | None = None
        self.slot: Slot | None = None

    def demand(self) -> float | None:
        return self.slot.meter.demand if self.slot else None

    def close(self) -> None:
        self._host.release(self)

    @contextlib.contextmanager
    def _take_slot(self, profile: str, *, silent: bool, relayed: bool) -> Iterator[tuple[AnyGuest, Slot]]:
        guest = self._host.guests.get(profile)
        if guest is None:
            may_move = profile in self._host.elsewhere() and not (relayed or self.need.stays_here)
            raise ElsewhereError(replace(self.need, profile=profile)) if may_move else UnbuiltProfileError
        if profile != (self.need.profile or self._host.slots.default):
            # It was admitted as a job of the default profile, whose warm slots are of no use to it.
            self.need = replace(self.need, profile=profile, stays_here=relayed or self.need.stays_here)
            if not self._host.admit_again(self):
                raise ElsewhereError(self.need)
        with self._host.slots.lend(guest, silent=silent) as self.slot:
            yield guest, self.slot

    def _is_starved(self) -> bool:
        if self.slot is None:
            return False
        self.slot.meter.look()
        return self.slot.meter.was_starved and not self.need.was_starved

    def run(self, context: RunContext, job: Job, folder: Folder, cancelled: Cancelled) -> Manifest:
        """Run the job. If it is starved of CPU, give it up at once so that it can be run again later."""
        self.analysis = job.number
        try:
            return run_job(context, job, folder, self._take_slot, lambda: cancelled() or self._is_starved())
        except CancelledError:
            if not self._is_starved():
                raise
        STARVED.inc()
        warn("run starved", analysis=job.number)
        raise ElsewhereError(replace(self.need, stays_here=True, was_starved=True))
