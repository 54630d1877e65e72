"""Taking each check from its files to its end. All that it has done is in the database, so a restart loses nothing."""

import threading
import time

from blastcell.evidence.folders import Upload
from blastcell.model.errors import BadInputError, NotFoundError
from blastcell.model.job import Options
from blastcell.service._checks.large_files import Steps, may_need_streaming, stream_file
from blastcell.service.pipeline import Pipeline
from blastcell.store.checks import policy as policies
from blastcell.store.checks.checks import CheckRecord
from blastcell.store.checks.files import FileRecord, Outcome
from blastcell.store.submissions import Order, Submissions

_REST_SECONDS = 0.1
_FILES_A_STEP = 50
_SECONDS_FOR_SENDING = 6 * 3600  # for one file. A check that gets none for longer is given up.


class Checker:
    """Works on all checks in turn. Each has at most `at_once` analyses in the queue, behind those of analysts."""

    def __init__(self, pipeline: Pipeline, at_once: int, stopping: threading.Event) -> None:
        self._pipeline = pipeline
        self._store = pipeline.store
        self._checks = pipeline.store.checks
        self._files = pipeline.store.checks.files
        self._policy = pipeline.settings.check
        self._submissions = Submissions(pipeline.store, pipeline.settings, lambda: pipeline.rulebook.current().digest)
        self._at_once = at_once
        self._stopping = stopping
        self._streams: dict[int, tuple[FileRecord, Steps]] = {}  # by check
        self._ordinary = set[int]()  # the files that turned out to need no streaming

    def work(self) -> None:
        """Work until no check is active."""
        while not self._stopping.is_set():
            folders = self._checks.content.folders()  # Listed first, so that none is of a check that begins now.
            active = self._checks.active()
            self._checks.content.remove(folders, unless_of=[check.id for check in active])
            for number in self._streams.keys() - {check.id for check in active}:
                self._streams.pop(number)[1].close()
            if not active:
                self._ordinary.clear()
                return
            progress = [self._step(check) for check in active]
            if not any(progress):
                self._stopping.wait(_REST_SECONDS)

    def _step(self, check: CheckRecord) -> bool:
        """Do a little of a check, and tell whether there is more to do at once."""
        running = self._settle(check)
        waiting = self._files.waiting(check.id, _FILES_A_STEP)
        if check.status == "running" and not (running or waiting):
            self._checks.end(check.id, rules_digest=self._pipeline.rulebook.current().digest)
        elif check.status == "receiving" and time.time() - check.active_at > _SECONDS_FOR_SENDING:
            self._checks.end(check.id, "Not all of its files were sent.")
        has_progressed = False
        for file in waiting:
            if self._follow_twin(file):
                has_progressed = True
            elif self._needs_streaming(check, file):
                self._streams.setdefault(check.id, (file, stream_file(self._pipeline, file)))
            elif running < self._at_once:
                self._submit(check, file)
                running += 1
            else:
                break
        return self._step_stream(check) or has_progressed

    def _outcome_of(self, number: int) -> Outcome | None:
        try:
            analysis = self._store.analyses.get(number)
            return policies.of_report(self._policy, self._store.analyses.report(analysis)) if analysis.ended else None
        except (NotFoundError, FileNotFoundError) as error:
            return policies.not_analysed(self._policy, "unread", str(error))

    def _settle(self, check: CheckRecord) -> int:
        """Note the results of the analyses that have ended, and return how many have not."""
        outcomes = {number: self._outcome_of(number) for number in self._files.being_analysed(check.id)}
        for number, outcome in outcomes.items():
            if outcome:
                self._files.conclude_analysed(check.id, number, outcome)
        return sum(outcome is None for outcome in outcomes.values())

    def _follow_twin(self, file: FileRecord) -> bool:
        """Give a file the analysis or the result of an identical one, if there is any."""
        if twin := self._files.twin_of(file):
            with self._store.db.transaction():
                self._files.set_analysis(file, twin.analysis)
                if twin.result:
                    self._files.conclude(file, Outcome(twin.result, twin.reason, twin.accepted))
        return twin is not None

    def _needs_streaming(self, check: CheckRecord, file: FileRecord) -> bool:
        sample_mib = self._pipeline.settings.limits.sample_mib
        is_alone = file.inside == 0 and "/" not in file.path and self._files.page(check.id, 1, None)[0] == [file]
        return file.id not in self._ordinary and may_need_streaming(file, sample_mib, is_alone=is_alone)

    def _step_stream(self, check: CheckRecord) -> bool:
        if check.id not in self._streams:
            return False
        file, steps = self._streams.pop(check.id)
        try:
            next(steps)
        except StopIteration as end:
            if end.value:
                self._files.conclude(file, end.value)
            else:
                self._ordinary.add(file.id)
        else:
            self._streams[check.id] = file, steps
        return True

    def _submit(self, check: CheckRecord, file: FileRecord) -> None:
        order = Order(check.actor, "check", Options(), priority="low")
        try:
            with self._checks.content.path(check.id, file.sha256 or "").open("rb") as content:
                (taken,) = self._submissions.submit([Upload(file.name, content)], order)
        except (BadInputError, FileNotFoundError) as error:
            self._files.conclude(file, policies.not_analysed(self._policy, "unread", f"It was not analysed: {error}"))
        else:
            self._files.set_analysis(file, taken.analysis.id)
