"""Watching one run of a sample: hand it to the guest, record until it is over, and say how it ended."""

import contextlib
import os
import time
from collections.abc import Callable
from typing import BinaryIO

from msgspec import Struct

from blastcell.config.profiles import USER_ID
from blastcell.config.settings import Limits
from blastcell.evidence.folder import Folder
from blastcell.guest.launch_plan import LaunchPlan
from blastcell.model.errors import ApplianceError
from blastcell.model.guest.frames import FrameType
from blastcell.model.guest.visit import VisitNote
from blastcell.model.results import gaps
from blastcell.model.results.report import Ending, Gap
from blastcell.running._artifacts import VisitNotes
from blastcell.running._port_probes import PortProbes
from blastcell.running._triggers import Triggers
from blastcell.running.context import RunContext
from blastcell.running.phases import Phases
from blastcell.running.recording import GUEST_FAULTS, Failure, Losses, Recording
from blastcell.slot.faults import slot_gaps
from blastcell.slot.slot import Slot

_QUIET_SECONDS = 0.2
# A daemon may be about to start something for the sample, and for an instant nothing of the run is alive.
_IDLE_SECONDS = 0.05
_IDLE_SECONDS_WITH_A_LOG = 0.5  # for the end of a server's log to arrive
_PUTS_AT_ONCE = 50
_FINISH_SECONDS = 120
_PATIENCE = 10

Cancelled = Callable[[], bool]


class CancelledError(Exception):
    """Nobody wants the analysis any more, or the appliance is stopping."""


class Outcome(Struct, frozen=True):
    ended: Ending
    command: tuple[str, ...]
    exit_code: int | None
    began_at: float  # time zero of the trace
    started_at: float  # the sample's execve
    ended_at: float
    losses: Losses
    gaps: tuple[Gap, ...]
    notes: tuple[VisitNote, ...] = ()


class _Started(Struct, frozen=True):
    is_running: bool
    gaps: tuple[Gap, ...]


class _Over(Struct, frozen=True):
    ended: Ending
    exit_code: int | None = None
    gaps: tuple[Gap, ...] = ()


class _Watch:
    def __init__(self, slot: Slot, plan: LaunchPlan, recording: Recording, limits: Limits) -> None:
        self._slot = slot
        self._agent = slot.agent
        self._plan = plan
        self._recording = recording
        self._recorder = recording.recorder
        self._limits = limits
        home = "/".join(plan.folder.split("/")[:3])
        self._triggers = Triggers(slot.agent, self._recorder, home, min(_PATIENCE, plan.timeout / 2), limits)
        self._port_probes = PortProbes(slot.agent, self._recorder, plan, limits)
        self.phases = Phases(slot.agent, self._recorder, plan)
        self.notes = VisitNotes(self.phases.is_a_visit)

    def _step(self, seconds: float) -> None:
        if frame := self._agent.receive(seconds):
            self._recorder.record(frame)
            self._triggers.see(frame)
            self._port_probes.see(frame)
            self.phases.see(frame)
            self.notes.see(frame)

    def _answer(self, kind: FrameType, stream: int) -> int:
        deadline = time.monotonic() + self._limits.restore_seconds
        while (kind, stream) not in self._recorder.answers:
            if time.monotonic() > deadline:
                raise ApplianceError("The guest's agent did not take the sample.")
            self._step(1)
        return self._recorder.answers[kind, stream]

    def _put(self, path: str, content: BinaryIO) -> int:
        stream = self._agent.put(path, content, 0o755, USER_ID)
        self._recorder.expect(stream)
        return stream

    def _copy_the_rest(self) -> tuple[Gap, ...]:
        """Copy the further files in batches, because the agent stops taking files while its answers are unread."""
        files = list(self._plan.beside.items())
        failed = 0
        for first in range(0, len(files), _PUTS_AT_ONCE):
            streams = []
            for path, source in files[first : first + _PUTS_AT_ONCE]:
                with source.open("rb") as content:
                    streams.append(self._put(path, content))
            failed += sum(1 for stream in streams if self._answer(FrameType.RESULT, stream))
        return (gaps.NOT_COPIED.gap(f"This affects {failed:,} of {len(files):,} files."),) if failed else ()

    def _start_companion(self) -> None:
        if command := self._plan.companion:
            stream = self._agent.run(command.argv, self._plan.environment, "/", USER_ID, hidden=True)
            self._recorder.expect(stream, command)

    def start(self, content: BinaryIO) -> _Started:
        """Return at the sample's execve. An ApplianceError means that the fault is ours."""
        plan = self._plan
        self._recording.look()
        begun = self._agent.begin(self._limits, plan.trigger_flags, plan.time)
        put = self._put(plan.path, content)
        if plan.beside or plan.log_command:
            self._agent.confirm(begun, "arm the tracer", self._limits.restore_seconds)
            copy_gaps = self._copy_the_rest()
            self._recording.follow_server_log(plan.log_command)
            self._start_companion()
            first = self.phases.start_next()
        else:  # All in one trip into the guest.
            copy_gaps = ()
            first = self.phases.start_next()
            self._agent.confirm(begun, "arm the tracer", self._limits.restore_seconds)
        if error := self._answer(FrameType.RESULT, put):
            raise ApplianceError(f"Could not copy the sample into the guest: {os.strerror(error)}.")
        pid = self._answer(FrameType.STARTED, first)
        if pid < 0:
            self.phases.work()
        self._recorder.last_sign_of_life = time.monotonic()
        return _Started(is_running=pid > 0, gaps=copy_gaps)

    def until_over(self, cancelled: Cancelled) -> _Over:
        """Record until the run ends. Judging decides later whether processes left at a timeout are a gap."""
        exit_code = None
        found: list[Gap] = []
        try:
            ended = self._wait(cancelled)
            exit_code = self.phases.main()[1]  # Finishing kills whatever still runs.
            self._recording.look(is_the_last=True)
            found += self._left_undone(ended)
            if ended != "silent":
                found += self._finish()
        except GUEST_FAULTS as fault:
            failure: Failure | None = Failure.of(fault)
        else:
            # A halt may have come while the run was being ended.
            failure = self._recording.halting() if self._recorder.finished else Failure("silent")
        if failure:
            return _Over(failure.ended, exit_code, (*found, failure.gap()))
        return _Over(ended, exit_code, (*found, *self._triggers.shutdown_gaps()))

    def _wait(self, cancelled: Cancelled) -> Ending:
        idle_seconds = self._limits.scaled(_IDLE_SECONDS_WITH_A_LOG if self._plan.log_command else _IDLE_SECONDS)
        busy_at = time.monotonic()
        deadline = busy_at + self._plan.timeout
        while True:
            self._step(0.1 if self._recorder.live_threads else 0.01)
            self._recording.look()
            self._port_probes.work()
            now = time.monotonic()
            if self.phases.work() or self._recorder.live_threads > 0:
                busy_at = now
            if cancelled():
                raise CancelledError
            if halting := self._recording.halting():
                return halting.ended
            is_idle = now - busy_at >= idle_seconds
            has_jobs_to_come = self._triggers.work(idle=is_idle)
            is_quiet = now - self._recording.capture.last_packet >= self._limits.scaled(_QUIET_SECONDS)
            if is_idle and has_jobs_to_come:
                busy_at = now
            elif is_idle and is_quiet:
                return "exited"
            if failure := self._recording.failure():
                return failure.ended
            if now >= deadline:
                return "timeout"

    def _left_undone(self, ended: Ending) -> list[Gap]:
        if ended == "timeout":
            while self._triggers.list_once_more():
                self._step(0.1)
            return [*self.phases.cut_off(), *self._triggers.gaps()]
        return self._triggers.gaps() if ended == "exited" else []

    def _finish(self) -> list[Gap]:
        self._recorder.expect(self._agent.finish())
        deadline = time.monotonic() + self._limits.scaled(_FINISH_SECONDS)
        while not self._recorder.finished and time.monotonic() < deadline:
            self._step(0.5)
            if time.monotonic() - self._recorder.last_sign_of_life > 2 * self._limits.silence_seconds:
                return []
        return slot_gaps(self._slot, self._limits)


def watch_run(
    context: RunContext, slot: Slot, plan: LaunchPlan, content: BinaryIO, folder: Folder, cancelled: Cancelled
) -> Outcome:
    """Carry out a plan in a slot, and record it in the folder."""
    with contextlib.closing(Recording(context, slot, folder)) as recording:
        watch = _Watch(slot, plan, recording, context.limits)
        started = watch.start(content)
        started_at = time.time()
        over = watch.until_over(cancelled) if started.is_running else _Over("not_started")
    losses = recording.losses()
    return Outcome(
        ended=over.ended,
        command=watch.phases.main()[0],
        exit_code=over.exit_code,
        began_at=recording.recorder.began_at,
        started_at=started_at,
        ended_at=time.time(),
        losses=losses,
        gaps=(*started.gaps, *over.gaps, *watch.phases.listing_gaps(), *losses.gaps),
        notes=watch.notes.all(),
    )
