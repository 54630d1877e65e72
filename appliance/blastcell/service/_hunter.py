"""Running the hunts, one analysis at a time. While samples wait, hunts use only part of one core."""

import threading
import time

from blastcell.judging.rulebook import CompiledRules
from blastcell.model.errors import ApplianceError, BadInputError
from blastcell.model.rules import Trial
from blastcell.service.own_rules import compile_typed, try_on
from blastcell.service.pipeline import Pipeline
from blastcell.store.history.hunts import HuntRecord
from blastcell.store.queue import Queue

_REST_FACTOR = 3


class Hunter:
    """Runs the hunts. Several that run at the same time take turns."""

    def __init__(self, pipeline: Pipeline, queue: Queue, stopping: threading.Event) -> None:
        self._pipeline = pipeline
        self._hunts = pipeline.store.hunts
        self._queue = queue
        self._stopping = stopping
        self._compiled: dict[int, CompiledRules] = {}

    def work(self) -> None:
        """Scan analyses until no hunt is running."""
        while not self._stopping.is_set() and (running := self._hunts.running()):
            for hunt in running:
                began = time.monotonic()
                self._step(hunt)
                if self._queue.has_work():
                    self._stopping.wait(_REST_FACTOR * (time.monotonic() - began))
        self._compiled.clear()

    def _step(self, hunt: HuntRecord) -> None:
        try:
            if hunt.id not in self._compiled:
                self._compiled[hunt.id] = compile_typed(self._pipeline, hunt.text)
            analysis = self._hunts.next_analysis(hunt)
        except BadInputError as error:
            self._hunts.end(hunt, "failed", str(error))
            return
        if analysis is None:
            self._hunts.end(hunt, "done")
            return
        try:
            trial = try_on(self._pipeline, self._compiled[hunt.id], analysis)
        except (ApplianceError, OSError) as error:
            trial = Trial(analysis.id, analysis.name, analysis.verdict, (), (f"It could not be scanned: {error}",))
        self._pipeline.jails.require_the_spawner()  # Or the failure is the appliance's, and this one is tried again.
        self._hunts.record(hunt, trial)
