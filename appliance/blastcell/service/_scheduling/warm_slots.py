"""The warm slots: those of the default profile, which follow demand, and those that service.warm asks for."""

import contextlib
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from blastcell.config.settings import Settings
from blastcell.model.api import SlotState
from blastcell.model.errors import ApplianceError
from blastcell.process.log import log, warn
from blastcell.running.warming import warm
from blastcell.service._scheduling.sizing import Size, has_memory_for
from blastcell.slot.guests import AnyGuest, Guest
from blastcell.slot.restorer import Restorer
from blastcell.slot.slot import Slot

_LOOK_SECONDS = 1
_BUSY_LOOK_SECONDS = 0.1
_DEMAND_SECONDS = 600  # for which the pool stays as deep as the most that ran at once
_LONGEST_BACKOFF = 30
_HOPELESS = 6
_MOST_KEEPERS = 4


class _Ready(NamedTuple):
    slot: Slot
    since: float
    is_thorough: bool


class WarmSlots:
    """Keeps slots ready. They are restored only while the host is calm, so that this slows no run."""

    def __init__(self, restorer: Restorer, settings: Settings, size: Size) -> None:
        self._restorer = restorer
        self._limits = settings.limits
        self._size = size
        self.default = settings.guest.profile
        self._further = settings.service.warm
        self._changed = threading.Condition()
        self._ready = defaultdict[str, list[_Ready]](list)
        self._restoring = Counter[str]()
        self._awaited = Counter[str]()  # of those
        self._lent = Counter[str]()
        self._peaks: dict[int, float] = {}  # when so many of the default profile's were last lent at once
        self._resting_until = defaultdict[str, float](float)
        self._short_since = time.time()
        self.fault = ""
        self.faults = 0  # of the default profile, in a row
        self.has_been_ready = False

    def is_sound(self) -> bool:
        """Tell whether the last attempt to restore a slot of the default profile succeeded."""
        return self.has_been_ready and not self.faults

    def require_restorable(self) -> None:
        """Raise ApplianceError, which ends the role, once restoring has failed too often in a row."""
        if self.faults >= _HOPELESS:
            raise ApplianceError("No slot can be restored. Starting over, which checks the snapshot.")

    def ready(self, profile: str) -> int:
        """Return how many slots of a profile are ready."""
        return len(self._ready[profile])

    def _own_depth(self) -> int:
        recent = [count for count, at in self._peaks.items() if time.monotonic() - at < _DEMAND_SECONDS]
        return max(0, min(max((self._size.depth, *recent)), self._size.most - self._lent[self.default]))

    def _wanted(self, profile: str) -> int:
        further = self._further.get(profile, 0)
        return further + self._own_depth() if profile == self.default else further - self._lent[profile]

    def counts(self) -> dict[str, int]:
        """Return how many of the slots in service.warm are ready, by profile."""
        with self._changed:
            counts = {name: len(self._ready[name]) for name in self._further}
            if self.default in counts:
                counts[self.default] = max(0, self.ready(self.default) - self._own_depth())
            return counts

    def states(self) -> list[SlotState]:
        """Return the unnumbered state of each slot of the default profile that is ready, or should be."""
        with self._changed:
            ready = [SlotState(0, "ready", one.since) for one in self._ready[self.default]]
            state: Literal["broken", "restoring"] = "broken" if self.faults else "restoring"
            lacking = SlotState(0, state, self._short_since, error=self.fault or None)
            depth = self._own_depth()
            return ready[:depth] + [lacking] * (depth - len(ready))

    def _pop(self, profile: str) -> Slot | None:
        ready = self._ready[profile]
        if not ready:
            return None
        best = next((one for one in ready if one.is_thorough), ready[0])
        ready.remove(best)
        self._short_since = time.time()
        return best.slot

    def _next(self, profile: str, *, may_wait: bool) -> Slot | None:
        def has_come_or_failed() -> bool:
            return bool(self._ready[profile]) or self._restoring[profile] < self._awaited[profile]

        with self._changed:
            is_one_on_its_way = self._restoring[profile] > self._awaited[profile]
            if may_wait and is_one_on_its_way and not self._ready[profile]:
                self._awaited[profile] += 1
                self._changed.wait_for(has_come_or_failed)
                self._awaited[profile] -= 1
            return self._pop(profile)

    def _is_outdated(self, profile: str, slot: Slot) -> bool:
        """Tell whether a slot is of an imported machine that has a newer snapshot now, or has been removed."""
        guest = self._restorer.guests.get(profile)
        return guest is None or (slot.machine.hardware is not None and slot.machine is not guest.machine)

    def take(self, profile: str, *, may_wait: bool = False) -> Slot | None:
        """Take a ready slot and resume it. With `may_wait`, wait for one that is being restored."""
        while slot := self._next(profile, may_wait=may_wait):
            if self._is_outdated(profile, slot):
                slot.close()
                continue
            try:
                slot.resume()
            except ApplianceError as error:
                warn("slot broken", profile=profile, error=str(error))
                slot.close()
            else:
                return slot
        return None

    @contextlib.contextmanager
    def lend(self, guest: AnyGuest, *, silent: bool) -> Iterator[Slot]:
        """Lend a slot for one run. If none is ready, restore one now."""
        with self._changed:
            self._lent[guest.name] += 1
            self._peaks[self._lent[self.default]] = time.monotonic()
        try:
            kept = None if silent else self.take(guest.name, may_wait=True)
            with kept or self._restore(guest, silent=silent) as slot:
                yield slot
        finally:
            with self._changed:
                self._lent[guest.name] -= 1
                self._changed.notify_all()

    def _note_fault(self, profile: str, reason: str, *, is_known: bool = True) -> None:
        warn("slot broken", traceback=not is_known, profile=profile, error=reason)
        with self._changed:
            rest = _LONGEST_BACKOFF
            if profile == self.default:
                rest = min(rest, 2 ** min(self.faults, 10) // 4)
                self.faults += 1
                self.fault = reason
            self._resting_until[profile] = time.monotonic() + rest

    def _restore(self, guest: AnyGuest, *, silent: bool = False) -> Slot:
        try:
            return self._restorer.restore(guest, silent=silent)
        except (ApplianceError, OSError) as error:
            if not self.faults:  # Several that fail together are one fault. The keepers find out whether it lasts.
                self._note_fault(guest.name, str(error))
            raise

    def _drop_the_dead_and_the_spare(self, profile: str) -> None:
        with self._changed:
            ready = self._ready[profile]
            dead = [one for one in ready if one.slot.has_died()]
            outdated = [one for one in ready if one not in dead and self._is_outdated(profile, one.slot)]
            alive = [one for one in ready if one not in dead and one not in outdated]
            keeping = self._wanted(profile) + self._lent[profile]
            self._ready[profile] = alive[:keeping]
        for one in (*dead, *outdated, *alive[keeping:]):
            one.slot.close()
        if dead:
            warn("slot broken", profile=profile, error="The slot died while it waited.")

    def _lacks_one(self, guest: AnyGuest) -> bool:
        name = guest.name
        coming = len(self._ready[name]) + self._restoring[name] - self._awaited[name]
        if name == self.default and not self.is_sound() and not self._restoring[name]:
            return time.monotonic() >= self._resting_until[name]  # Nothing is run until one has been restored.
        is_resting = time.monotonic() < self._resting_until[name] or (name == self.default and self.faults > 0)
        return coming < self._wanted(name) and not is_resting

    def _new_ready(self, guest: AnyGuest, is_stopping: Callable[[], bool]) -> _Ready:
        # Those that are being restored beside this one may be thorough too.
        thorough_ones = sum(one.is_thorough for one in self._ready[guest.name]) + self._restoring[guest.name] - 1
        is_thorough = guest.name != self.default or thorough_ones < self._size.cores

        def is_wanted() -> bool:
            return is_stopping() or self._awaited[guest.name] > 0

        with contextlib.ExitStack() as unfinished:
            slot = unfinished.enter_context(self._restorer.restore(guest))
            if isinstance(guest, Guest):
                warm(slot, guest, self._limits, is_wanted, thorough=is_thorough)
            slot.pause()
            unfinished.pop_all()
        return _Ready(slot, time.time(), is_thorough)

    def _add(self, guest: AnyGuest, is_stopping: Callable[[], bool]) -> None:
        """Restore and warm up one slot, which the caller has already counted as being restored."""
        try:
            ready = self._new_ready(guest, is_stopping)
            with self._changed:
                self._ready[guest.name].append(ready)
                if guest.name == self.default:
                    self.has_been_ready = True
                    self.faults = 0
                    self.fault = ""
        except Exception as error:  # noqa: BLE001 - a keeper outlives any one fault
            if not is_stopping():
                self._note_fault(guest.name, str(error), is_known=isinstance(error, ApplianceError | OSError))
        finally:
            with self._changed:
                self._restoring[guest.name] -= 1
                self._changed.notify_all()

    def _has_memory_for(self, guest: AnyGuest) -> bool:
        """Tell whether there is memory for another warm slot. Even a small host keeps one."""
        is_the_first = not (self._ready[guest.name] or self._restoring[guest.name] or self._lent[guest.name])
        return is_the_first or has_memory_for(guest.machine)

    def _begin_one(self, guests: list[AnyGuest], is_calm: Callable[[], bool]) -> AnyGuest | None:
        with self._changed:
            lacking = next(filter(self._lacks_one, guests), None)
            if lacking and (not self.is_sound() or (is_calm() and self._has_memory_for(lacking))):
                self._restoring[lacking.name] += 1
                return lacking
            self._changed.wait(_BUSY_LOOK_SECONDS if lacking else _LOOK_SECONDS)
            return None

    def _keep(self, is_calm: Callable[[], bool], stopping: threading.Event) -> None:
        names = list(dict.fromkeys((self.default, *self._further)))
        while not stopping.is_set():
            for name in names:
                self._drop_the_dead_and_the_spare(name)
            guests = list(filter(None, map(self._restorer.guests.get, names)))  # Imported machines come and go.
            self._restorer.release_unused([guest.name for guest in guests])
            if lacking := self._begin_one(guests, is_calm):
                self._add(lacking, stopping.is_set)

    def start_keeping(self, is_calm: Callable[[], bool], stopping: threading.Event) -> None:
        """Start the threads that keep slots ready until `stopping`. `is_calm` must not wait for a lock."""
        built = self._restorer.guests
        for name in self._further.keys() - built.keys():
            warn("not kept warm", reason=f"service.warm names {name}, which is not a built profile")
        log("keeping slots", most=self._size.most, waiting=self._size.depth)
        for _ in range(min(self._size.cores, _MOST_KEEPERS)):
            threading.Thread(target=self._keep, args=[is_calm, stopping], daemon=True).start()
