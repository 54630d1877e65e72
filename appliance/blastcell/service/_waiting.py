"""Slots of any profile that are kept warm, besides the workers' own (service.warm)."""

import contextlib
import threading

from blastcell.config._log import log, warn
from blastcell.model._errors import ApplianceError
from blastcell.running._warming import warm
from blastcell.service._pipeline import Pipeline
from blastcell.slot._slot import Slot

_LOOK_SECONDS = 1
_REST_SECONDS = 10


class WarmSlots:
    """Analyses and sessions take them. One is replaced when it has been used, so as not to slow its own run."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._wanted = pipeline.settings.service.warm
        self._waiting: dict[str, list[Slot]] = {name: [] for name in self._wanted if name in pipeline.guests}
        self._lent: dict[str, list[Slot]] = {name: [] for name in self._waiting}
        self._lock = threading.Lock()

    def counts(self) -> dict[str, int]:
        """How many are ready, by profile."""
        return {name: len(self._waiting.get(name, ())) for name in self._wanted}

    def take(self, profile: str, *, for_long: bool = False) -> Slot | None:
        """A slot that runs, if one is ready. One that is taken `for_long` is replaced at once."""
        with self._lock:
            if not self._waiting.get(profile):
                return None
            slot = self._waiting[profile].pop(0)
            if not for_long:
                self._lent[profile].append(slot)
        try:
            slot.resume()
        except ApplianceError:
            slot.close()
            return None
        return slot

    def _lacks_one(self, profile: str) -> bool:
        with self._lock:
            for dead in [slot for slot in self._waiting[profile] if slot.has_died()]:
                self._waiting[profile].remove(dead)
                dead.close()
            self._lent[profile] = [slot for slot in self._lent[profile] if not slot.is_closed]
            return len(self._waiting[profile]) + len(self._lent[profile]) < self._wanted[profile]

    def _add(self, profile: str, stopping: threading.Event) -> None:
        guest = self._pipeline.guests[profile]
        with contextlib.ExitStack() as unfinished:
            slot = unfinished.enter_context(self._pipeline.restore(guest))
            warm(slot, guest, self._pipeline.settings.limits, stopping.is_set)
            slot.pause()
            unfinished.pop_all()
        with self._lock:
            self._waiting[profile].append(slot)
        log("slot warm", profile=profile)

    def keep(self, stopping: threading.Event) -> None:
        """Until the service stops."""
        for name in self._wanted.keys() - self._waiting.keys():
            warn("not kept warm", traceback=False, reason=f"service.warm names {name}, which is not a built profile")
        while self._waiting and not stopping.wait(_LOOK_SECONDS):
            for profile in filter(self._lacks_one, self._waiting):
                try:
                    self._add(profile, stopping)
                except (ApplianceError, OSError) as error:
                    warn("slot broken", traceback=False, profile=profile, error=str(error))
                    stopping.wait(_REST_SECONDS)
