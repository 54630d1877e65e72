"""Leases: which host runs each job, and in what order waiting jobs are served."""

import contextlib
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from blastcell.evidence.folder import Folder
from blastcell.model.evidence import Manifest
from blastcell.running.context import RunContext
from blastcell.running.inputs import Job
from blastcell.running.watch import Cancelled, CancelledError

_LOOK_SECONDS = 0.1
_LOSSES_BEFORE_STAYING = 2


class Need(Struct, frozen=True):
    """What is known of a job's requirements. They become known only once it has been tried on some host."""

    profile: str | None = None
    stays_here: bool = False
    losses: int = 0  # how often a worker has failed it
    was_starved: bool = False  # It waits for a whole core, and is then run to its end.


class ElsewhereError(Exception):
    """The job must be run again from its start, on a host that meets `need`."""

    def __init__(self, need: Need) -> None:
        self.need = need


class Lease(Protocol):
    """The right to run one job on one host. Closing it gives the right back, and is safe to do twice."""

    def run(self, context: RunContext, job: Job, folder: Folder, cancelled: Cancelled) -> Manifest: ...

    def close(self) -> None: ...


class Host(Protocol):
    """A host that runs jobs: this one, or a worker."""

    def profiles(self) -> Mapping[str, bool]:
        """Map each of the host's profiles to whether it has a screen."""

    def suits(self, need: Need) -> bool: ...

    def admit(self, need: Need) -> Lease | None:
        """Return a lease if the host has room now."""


class Leases:
    """Hands out leases. Work that has begun, such as an archive's members, goes before the queue."""

    def __init__(self, hosts: Callable[[], Sequence[Host]], changed: threading.Condition) -> None:
        """Take a function that lists the hosts, this one first. They notify `changed` when they may have room."""
        self._hosts = hosts
        self._changed = changed
        self._waiting: dict[object, Need] = {}

    def waiting(self) -> int:
        """Return how many jobs wait for a lease."""
        return len(self._waiting)

    def screens(self) -> set[str]:
        """Return the profiles with a screen that any host has."""
        return {name for host in self._hosts() for name, has_screen in host.profiles().items() if has_screen}

    def _hosts_for(self, need: Need) -> list[Host]:
        own, *workers = self._hosts()
        if own.suits(need) and need.losses >= _LOSSES_BEFORE_STAYING:
            return [own]
        return [host for host in (own, *workers) if host.suits(need)] or [own]  # It says why it cannot run it.

    def _find(self, need: Need, earlier: Sequence[Need]) -> Lease | None:
        for host in self._hosts_for(need):
            is_spoken_for = any(host in self._hosts_for(other) for other in earlier)
            if not is_spoken_for and (lease := host.admit(need)):
                return lease
        return None

    def free_one(self) -> Lease | None:
        """Return a lease that no waiting job needs, if there is one."""
        with self._changed:
            return self._find(Need(), list(self._waiting.values()))

    def wait_for(self, need: Need, cancelled: Cancelled) -> Lease:
        """Wait for a lease. Raise CancelledError if the job is cancelled first."""
        ticket = object()
        with self._changed:
            self._waiting[ticket] = need
        try:
            while not cancelled():
                with self._changed:
                    earlier = list(self._waiting.values())[: list(self._waiting).index(ticket)]
                    if lease := self._find(need, earlier):
                        return lease
                    self._changed.wait(_LOOK_SECONDS)
            raise CancelledError
        finally:
            with self._changed:
                del self._waiting[ticket]
                self._changed.notify_all()


def run_somewhere(
    context: RunContext,
    job: Job,
    folder: Folder,
    lease: Lease,
    cancelled: Cancelled,
    next_lease: Callable[[Need], Lease],
) -> Manifest:
    """Run a job under its lease or, if that host cannot, under the next. `next_lease` also clears the folder."""
    while True:
        try:
            with contextlib.closing(lease):
                return lease.run(context, job, folder, cancelled)
        except ElsewhereError as move:
            lease = next_lease(move.need)
