"""One place in the pool: it keeps a slot warm, takes the next analysis from the queue, and replaces the slot."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Literal

from blastcell.config._log import log, warn
from blastcell.evidence._locks import locked
from blastcell.model._api import SlotState
from blastcell.model._errors import ApplianceError
from blastcell.running._launch import UnbuiltProfileError
from blastcell.running._warming import warm
from blastcell.running._watch import CancelledError
from blastcell.service._analysis import analyse
from blastcell.service._metrics import FAULTS
from blastcell.service._pipeline import Pipeline
from blastcell.service._waiting import WarmSlots
from blastcell.slot._guests import Guest
from blastcell.slot._slot import Slot
from blastcell.store._analyses import AnalysisRecord
from blastcell.store._queue import Queue

_LOOK_SECONDS = 1
_REST_SECONDS = 0.5  # after a failed attempt, for its cause to pass or to show
_CANCEL_CHECK_SECONDS = 0.25
_LONGEST_BACKOFF = 30


class Signals:
    """What the pipeline tells all its workers."""

    def __init__(self) -> None:
        self.draining = threading.Event()  # take nothing new
        self.stopping = threading.Event()  # put back what still runs
        self.spares_used = threading.Event()


class Worker:
    def __init__(
        self, number: int, pipeline: Pipeline, guest: Guest, queue: Queue, signals: Signals, warm_slots: WarmSlots
    ) -> None:
        self._warm_slots = warm_slots
        self._pipeline = pipeline
        self._guest = guest
        self._queue = queue
        self._signals = signals
        self._store = pipeline.store
        self._limits = pipeline.settings.limits
        self._slot: Slot | None = None
        self._paused = False
        self._at_work = threading.Lock()  # It is free only while the worker waits for something to do.
        self._checked_at = 0.0
        self._owed: tuple[AnalysisRecord, str] | None = None
        self.faults = 0
        self.wake = threading.Event()
        self.has_been_ready = False
        self.state = SlotState(number, "restoring", time.time())

    def _show(
        self,
        state: Literal["restoring", "ready", "running", "judging", "broken"],
        analysis: int | None = None,
        error: str | None = None,
    ) -> None:
        self.state = SlotState(self.state.number, state, time.time(), analysis, error)

    def give_slot(self) -> Slot | None:
        """Its warm slot, for a session, if it has nothing to do. It then restores another."""
        if self.state.state != "ready" or not self._at_work.acquire(timeout=0.02):
            return None
        try:
            slot = self._slot
            self._slot = None
            self._show("restoring")
        finally:
            self._at_work.release()
        if slot:
            try:
                slot.resume()
            except ApplianceError:
                slot.close()
                return None
        return slot

    def serve(self) -> None:
        self._at_work.acquire()
        while not self._signals.draining.is_set():
            try:
                self._step()
            except Exception as error:  # noqa: BLE001 - a worker outlives any one fault
                known = isinstance(error, ApplianceError | OSError)
                warn("slot broken", slot=self.state.number, error=str(error), traceback=not known)
                self._discard()
                self._show("broken", error=str(error))
                self._signals.draining.wait(min(_LONGEST_BACKOFF, 0.25 * 2 ** min(self.faults, 10)))
                self.faults += 1
        self._discard()

    def _settle(self) -> None:
        """A failure that could not be stored, with the disk full or the database locked, is stored now."""
        if self._owed:
            self._queue.retry(*self._owed)
        self._owed = None

    def _step(self) -> None:
        self._settle()
        if self._pipeline.spawner.has_died():  # Every attempt would fail at once, and use one up.
            raise ApplianceError("The spawner died.")
        if self._slot is None:
            self._restore()
        elif self._slot.has_died():
            raise ApplianceError("The slot died while it waited.")
        self.wake.clear()
        if self._signals.draining.is_set():
            return
        if self._queue.has_work() and self._has_disk() and (analysis := self._queue.claim()):
            self._work_on(analysis)
            return
        if self._slot and not self._paused:
            self._slot.pause()  # An idle emulated guest takes a seventh of a core.
            self._paused = True
        self._at_work.release()
        self.wake.wait(_LOOK_SECONDS)
        self._at_work.acquire()

    def _has_disk(self) -> bool:
        """Intake pauses first, so that what is already queued can usually finish."""
        return self._store.free_mib() >= self._pipeline.settings.storage.min_free_mib / 2

    def _restore(self) -> None:
        if self.state.state != "broken":
            self._show("restoring")
        self._slot = self._pipeline.restore(self._guest)
        self._paused = False
        warm(self._slot, self._guest, self._limits, lambda: self._signals.draining.is_set() or self._queue.has_work())
        self.has_been_ready = True
        self.faults = 0
        self._show("ready")

    def _discard(self) -> None:
        if self._slot:
            self._slot.close()
        self._slot = None

    def _work_on(self, analysis: AnalysisRecord) -> None:
        self._show("running", analysis.id)
        log("analysis started", analysis=analysis.id, attempt=analysis.attempts, slot=self.state.number)
        try:
            with locked(self._store.folder(analysis).path):
                self._attempt(analysis)
        except FileNotFoundError:
            self._store.analyses.end(analysis.id, "failed", "Its folder is missing from the store.")
        finally:
            self._store.remove_if_deleted(analysis)
            self._signals.spares_used.set()
        self._show("ready" if self._slot else "restoring")

    def _attempt(self, analysis: AnalysisRecord) -> None:
        store = self._store
        try:
            report = analyse(self._pipeline, analysis, self._take_slot, lambda: self._is_unwanted(analysis))
        except CancelledError:
            store.clear_run(analysis)
            self._queue.put_back(analysis)
            log("analysis stopped", analysis=analysis.id)
        except Exception as error:  # noqa: BLE001 - every failure ends in a stored reason
            known = isinstance(error, ApplianceError | OSError)
            FAULTS.inc()
            warn("attempt failed", analysis=analysis.id, error=str(error), traceback=not known)
            self._owed = analysis, str(error) if known else f"Blastcell failed: {error!r}."
            if store.folder(analysis).sound_manifest() is None and analysis.kind != "session":
                store.clear_run(analysis)
            self._settle()
            self._signals.draining.wait(_REST_SECONDS)
        else:
            log("analysis done", analysis=analysis.id, verdict=report.verdict, score=report.score)

    def _is_unwanted(self, analysis: AnalysisRecord) -> bool:
        if time.monotonic() - self._checked_at < _CANCEL_CHECK_SECONDS:
            return False
        self._checked_at = time.monotonic()
        return self._signals.stopping.is_set() or not self._queue.still_runs(analysis)

    @contextlib.contextmanager
    def _take_slot(self, profile: str, *, silent: bool) -> Iterator[tuple[Guest, Slot]]:
        """A slot that nobody has kept warm is restored when it is asked for."""
        guest = self._pipeline.guests.get(profile)
        if guest is None:
            raise UnbuiltProfileError
        if guest is self._guest and self._slot and not silent:
            slot = self._slot
            paused = self._paused
            self._slot = None
        else:
            kept = None if silent else self._warm_slots.take(profile)
            slot = kept or self._pipeline.restore(guest, silent=silent)
            paused = False
        with slot:
            if paused:
                slot.resume()
            yield guest, slot
        self._show("judging", self.state.analysis)
