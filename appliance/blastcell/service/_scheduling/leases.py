"""Where each job is run: on this host or on a worker, and in what order those that wait get a place."""

import contextlib
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from blastcell.evidence.folder import Folder
from blastcell.model.evidence import Manifest
from blastcell.running.context import Equipment
from blastcell.running.inputs import Job
from blastcell.running.watch import Cancelled, CancelledError

_LOOK_SECONDS = 0.1
_LOSSES_BEFORE_STAYING = 2


class Need(Struct, frozen=True):
    """What is known of a job's needs. They show only once it has been tried somewhere."""

    profile: str | None = None
    stays_here: bool = False
    losses: int = 0  # how often a worker has failed it
    was_starved: bool = False  # It waits for a whole core, and is then run to its end.


class ElsewhereError(Exception):
    """The job is to be run again from its start, in a place that meets `need`."""

    def __init__(self, need: Need) -> None:
        self.need = need


class Place(Protocol):
    """The right to run one job. Closing it gives that back, and may be done twice."""

    def run(self, equipment: Equipment, job: Job, folder: Folder, cancelled: Cancelled) -> Manifest: ...

    def close(self) -> None: ...


class Host(Protocol):
    """This one, or a worker."""

    def profiles(self) -> Mapping[str, bool]:
        """Whether each has a screen."""

    def suits(self, need: Need) -> bool: ...

    def admit(self, need: Need) -> Place | None:
        """If it has room just now."""


class Places:
    """What has been begun, such as an archive's members, goes before what is still in the queue."""

    def __init__(self, hosts: Callable[[], Sequence[Host]], changed: threading.Condition) -> None:
        """`hosts` gives this host first. They notify `changed` when they may have room."""
        self._hosts = hosts
        self._changed = changed
        self._waiting: dict[object, Need] = {}

    def waiting(self) -> int:
        """How many jobs wait for a place."""
        return len(self._waiting)

    def desktops(self) -> set[str]:
        """The profiles with a screen that any host has."""
        return {name for host in self._hosts() for name, has_screen in host.profiles().items() if has_screen}

    def _hosts_for(self, need: Need) -> list[Host]:
        own, *workers = self._hosts()
        if own.suits(need) and need.losses >= _LOSSES_BEFORE_STAYING:
            return [own]
        return [host for host in (own, *workers) if host.suits(need)] or [own]  # It says why it cannot run it.

    def _find(self, need: Need, earlier: Sequence[Need]) -> Place | None:
        for host in self._hosts_for(need):
            is_spoken_for = any(host in self._hosts_for(other) for other in earlier)
            if not is_spoken_for and (place := host.admit(need)):
                return place
        return None

    def free_one(self) -> Place | None:
        """A place that no job waits for, if there is one."""
        with self._changed:
            return self._find(Need(), list(self._waiting.values()))

    def wait_for(self, need: Need, cancelled: Cancelled) -> Place:
        """Raises CancelledError if the job is no longer wanted first."""
        ticket = object()
        with self._changed:
            self._waiting[ticket] = need
        try:
            while not cancelled():
                with self._changed:
                    earlier = list(self._waiting.values())[: list(self._waiting).index(ticket)]
                    if place := self._find(need, earlier):
                        return place
                    self._changed.wait(_LOOK_SECONDS)
            raise CancelledError
        finally:
            with self._changed:
                del self._waiting[ticket]
                self._changed.notify_all()


def run_somewhere(
    equipment: Equipment,
    job: Job,
    folder: Folder,
    place: Place,
    cancelled: Cancelled,
    next_place: Callable[[Need], Place],
) -> Manifest:
    """Run a job in its place or, if that will not do, in the next. `next_place` also clears the folder."""
    while True:
        try:
            with contextlib.closing(place):
                return place.run(equipment, job, folder, cancelled)
        except ElsewhereError as move:
            place = next_place(move.need)
