"""The pipeline role of the service: the workers, their upkeep, and the answers to the web role."""

import contextlib
import os
import signal
import socket
import threading
import time
from collections.abc import Callable

import msgspec

from blastcell.config._log import log, warn
from blastcell.config._settings import Home, Settings
from blastcell.confinement._messages import ChildKind
from blastcell.guest._accelerator import can_virtualise
from blastcell.model._api import PoolState
from blastcell.model._asks import (
    Ask,
    CheckRules,
    CompileRules,
    ImportRules,
    PreviewExcuse,
    Rescore,
    ShowLive,
    ShowMetrics,
    ShowPool,
    TryRules,
    Wake,
)
from blastcell.model._errors import ApplianceError, BadInputError, TryLaterError
from blastcell.model._machine import Machine
from blastcell.model._sessions import DeleteTemplate, OpenSession
from blastcell.running._watch import CancelledError
from blastcell.service._analysis import rescore
from blastcell.service._excuse_preview import preview
from blastcell.service._hunter import Hunter
from blastcell.service._live import LiveViews
from blastcell.service._metrics import metrics_text
from blastcell.service._own_rules import compile_typed, import_rules, try_rules
from blastcell.service._pipeline import Pipeline
from blastcell.service._waiting import WarmSlots
from blastcell.service._worker import Signals, Worker
from blastcell.service.sessions._sessions import Sessions
from blastcell.slot._slot import Slot
from blastcell.store._damage import examine_database, is_marked_damaged
from blastcell.store._pipeline_socket import listen, read_ask, send_answer
from blastcell.store._queue import Queue
from blastcell.store._retention import apply_retention

_UPKEEP_SECONDS = 15
_SESSION_UPKEEP_SECONDS = 2
_KVM_LOOK_SECONDS = 300
_HOPELESS = 6
_HOST_MIB = 1024
_QEMU_MIB = 256
_MOST_BY_DEFAULT = 16


def default_pool_size(machine: Machine, cores: int, memory_mib: int) -> int:
    """As many guests as can all be busy, with full disks, at once."""
    by_memory = (memory_mib - _HOST_MIB) // (machine.memory_mib + machine.disk_growth_mib + _QEMU_MIB)
    return max(1, min(cores // machine.vcpus, by_memory, _MOST_BY_DEFAULT))


class Pool:
    def __init__(self, pipeline: Pipeline, home: Home, settings: Settings) -> None:
        self._pipeline = pipeline
        self._home = home
        self._settings = settings
        self._guest = guest = pipeline.guests[settings.guest.profile]
        self._queue = Queue(pipeline.store.db, settings)
        self._signals = Signals()
        self._live = LiveViews(pipeline)
        self._warm = WarmSlots(pipeline)
        self._sessions = Sessions(pipeline, self._spare_slot)
        memory_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
        size = settings.service.slots or default_pool_size(guest.machine, len(os.sched_getaffinity(0)), memory_mib)
        self._workers = [
            Worker(number + 1, pipeline, guest, self._queue, self._signals, self._warm) for number in range(size)
        ]

    def serve(self) -> None:
        """Until SIGTERM, or until the spawner dies."""
        signals = self._signals
        store = self._pipeline.store
        signal.signal(signal.SIGTERM, lambda *_: signals.draining.set())
        if is_marked_damaged(self._home.store):
            examine_database(self._home.store)  # It may have been mended.
        self._queue.recover()
        self._sessions.recover()
        for gap in self._pipeline.rulebook.current().gaps():
            warn("rules", problem=gap.message)
        store.db.set_fact("refusal", refusal := self._pipeline.refusal())
        if refusal:
            warn("refusing samples", reason=refusal)
            self._workers = []
        workers = [_start(worker.serve) for worker in self._workers]
        if workers:
            _start(lambda: self._warm.keep(signals.draining))
        _start(self._listen)
        _start(self._keep_spares)
        _start(lambda: self._every(1, self._expire))
        _start(lambda: self._every(_UPKEEP_SECONDS, self._tidy))
        _start(lambda: self._every(_SESSION_UPKEEP_SECONDS, self._sessions.tend))
        _start(lambda: self._every(1, Hunter(self._pipeline, self._queue, signals.draining).work))
        _start(lambda: self._every(600, store.sweep))
        _start(lambda: self._every(3600, store.folders.collect_blobs))
        log("pipeline started", slots=len(workers), accelerator=self._guest.machine.accelerator)
        kvm_may_come = bool(refusal) and self._settings.guest.accelerator == "auto" and can_virtualise()
        look_again_at = time.monotonic() + _KVM_LOOK_SECONDS
        while not signals.draining.is_set():
            time.sleep(0.1)
            if kvm_may_come and time.monotonic() > look_again_at:
                raise ApplianceError("Samples are refused without KVM. Starting over, which looks for it again.")
            if self._pipeline.spawner.has_died():
                raise ApplianceError("The spawner died.")
            if workers and all(worker.faults >= _HOPELESS for worker in self._workers):
                raise ApplianceError("No slot can be restored. Starting over, which checks the snapshot.")
        self._wake()
        saving = _start(self._sessions.stop)
        for seconds in (self._settings.service.drain_seconds, 10):
            deadline = time.monotonic() + seconds
            for worker in workers:
                worker.join(max(0, deadline - time.monotonic()))
            signals.stopping.set()
        saving.join()

    def _spare_slot(self, profile: str) -> Slot | None:
        if self._queue.has_work():
            return None
        workers = self._workers if profile == self._guest.name else []
        return self._warm.take(profile, for_long=True) or next(filter(None, map(Worker.give_slot, workers)), None)

    def _wake(self) -> None:
        for worker in self._workers:
            worker.wake.set()

    def _every(self, seconds: float, chore: Callable[[], object]) -> None:
        while not self._signals.draining.wait(seconds):
            try:
                chore()
            except Exception as error:  # noqa: BLE001 - a full disk or a locked database passes
                warn("upkeep failed", error=str(error), traceback=not isinstance(error, ApplianceError | OSError))

    def _expire(self) -> None:
        for number in self._queue.expire():
            warn("deadline passed", analysis=number)

    def _tidy(self) -> None:
        store = self._pipeline.store
        for number in apply_retention(store, self._settings.storage):
            log("analysis expired", analysis=number)
        store.purge_deleted()

    def _keep_spares(self) -> None:
        """Confining a child takes longer than most of its jobs, so it is done ahead."""
        size = len(self._workers)
        wanted: dict[ChildKind, int] = {
            "intake": size,
            "behaviour": 1,
            "scoring": 2,
            "traffic": 1,
            "opening": 1,
            "facts": 1,
            "screen": 1 if self._pipeline.equipment.desktops else 0,
        }
        while True:
            self._signals.spares_used.clear()
            with contextlib.suppress(ApplianceError):
                self._pipeline.jails.prepare(wanted)
            self._signals.spares_used.wait()

    def _listen(self) -> None:
        with listen(self._home) as listener:
            while True:
                with contextlib.suppress(OSError):
                    threading.Thread(target=self._converse, args=[listener.accept()[0]], daemon=True).start()

    def _converse(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError, msgspec.DecodeError):
            connection.settimeout(10)
            question = read_ask(connection)
            try:
                answer = self._answer(question)
            except (ApplianceError, BadInputError, CancelledError, OSError, TryLaterError) as error:
                answer = error
            send_answer(connection, answer)

    def _answer(self, question: Ask) -> object:
        pipeline = self._pipeline
        match question:
            case Wake():
                self._wake()
                return None
            case ShowPool():
                workers = self._workers
                accepting = any(worker.has_been_ready for worker in workers) and not self._signals.draining.is_set()
                return PoolState(
                    self._guest.machine.accelerator,
                    accepting,
                    tuple(worker.state for worker in workers),
                    tuple(self._pipeline.guests),
                    self._warm.counts(),
                )
            case ShowMetrics():
                return metrics_text()
            case CompileRules():
                return pipeline.rulebook.current().digest
            case Rescore():
                return rescore(pipeline, question.analysis).revision
            case ImportRules():
                with (pipeline.store.folders.get(question.folder).files / question.sha256).open("rb") as content:
                    return import_rules(
                        pipeline, content, question.file_name, question.set, question.level, is_named=question.is_named
                    )
            case TryRules():
                return list(try_rules(pipeline, question.text, question.analyses))
            case CheckRules():
                return compile_typed(pipeline, question.text).catalogue.rules
            case PreviewExcuse():
                return list(preview(pipeline.store.analyses, question.excuse, question.analyses))
            case ShowLive():
                return self._live.show(question.analysis)
            case OpenSession():
                number = self._sessions.open(question)
                self._wake()  # Only now, so that restoring another slot does not hold the session up.
                return number
            case DeleteTemplate():
                self._sessions.templates.delete(question.owner_id, question.name)
                return None
        return self._sessions.answer(question)


def _start(main: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=main, daemon=True)
    thread.start()
    return thread
