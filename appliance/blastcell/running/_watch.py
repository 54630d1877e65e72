"""One run: hand the sample to a guest, record until it is over, and say how it ended."""

import os
import time
from collections.abc import Callable
from typing import BinaryIO

from msgspec import Struct

from blastcell.config._profiles import USER_ID
from blastcell.config._settings import Limits
from blastcell.evidence._folder import Folder
from blastcell.evidence._folders import Folders
from blastcell.guest._agent import Agent, ChannelClosedError, FloodError, ProtocolError
from blastcell.model import _gaps as gaps
from blastcell.model._errors import ApplianceError
from blastcell.model._evidence import Command
from blastcell.model._frames import FrameType
from blastcell.model._report import Ending, Gap
from blastcell.network._capture import Capture
from blastcell.running._launch_plan import LaunchPlan
from blastcell.running._phases import Phases
from blastcell.running._recorder import Recorder
from blastcell.running._triggers import Triggers
from blastcell.running._written_files import Sift
from blastcell.slot._faults import abrupt_gap, capture_gaps, halt_ending, slot_gaps
from blastcell.slot._slot import Slot

_QUIET_SECONDS = 0.2
# A daemon may be about to start something for the sample, and for an instant nothing of the run is alive.
_IDLE_SECONDS = 0.05
_WINE_IDLE_SECONDS = 0.5  # for the end of its log to arrive
_PUTS_AT_ONCE = 50
_FINISH_SECONDS = 120
_PATIENCE = 10
WINE_LOG = Command("sample", (), role="wine log", check="nothing")


class CancelledError(Exception):
    pass


class Outcome(Struct, frozen=True):
    ended: Ending
    command: tuple[str, ...]
    exit_code: int | None
    began_at: float  # time zero of the trace
    started_at: float  # the sample's execve
    ended_at: float
    lost_events: int
    lost_packets: int
    gaps: tuple[Gap, ...]


def follow_wine(agent: Agent, recorder: Recorder, command: str) -> int:
    """Return the stream of Wine's log, or 0 for a guest that has none."""
    if not command:
        return 0
    recorder.expect(stream := agent.run(["/bin/sh", "-c", command], {"PATH": "/usr/bin"}, hidden=True), WINE_LOG)
    return stream


class _Watch:
    def __init__(self, slot: Slot, plan: LaunchPlan, recorder: Recorder, capture: Capture, limits: Limits) -> None:
        self._slot, self._agent, self._plan = slot, slot.agent, plan
        self._recorder, self._capture, self._limits = recorder, capture, limits
        home = "/".join(plan.folder.split("/")[:3])
        self._triggers = Triggers(slot.agent, recorder, home, min(_PATIENCE, plan.timeout / 2))
        self.phases = Phases(slot.agent, recorder, plan)
        self.gaps: list[Gap] = []
        self.exit_code: int | None = None

    def _step(self, seconds: float) -> None:
        if frame := self._agent.receive(seconds):
            self._recorder.record(frame)
            self._triggers.see(frame)
            self.phases.see(frame)

    def _answer(self, kind: FrameType, stream: int) -> int:
        deadline = time.monotonic() + self._limits.restore_seconds
        while (kind, stream) not in self._recorder.answers:
            if time.monotonic() > deadline:
                raise ApplianceError("The guest's agent did not take the sample.")
            self._step(1)
        return self._recorder.answers[kind, stream]

    def _place_the_rest(self) -> None:
        """A few at a time: the agent stops taking files while its answers lie unread."""
        files, failed = list(self._plan.beside.items()), 0
        for first in range(0, len(files), _PUTS_AT_ONCE):
            streams = []
            for path, source in files[first : first + _PUTS_AT_ONCE]:
                with source.open("rb") as content:
                    streams.append(self._agent.put(path, content, 0o755, USER_ID))
                self._recorder.expect(streams[-1])
            failed += sum(bool(self._answer(FrameType.RESULT, stream)) for stream in streams)
        if failed:
            self.gaps.append(gaps.NOT_PLACED.gap(f"That is {failed:,} of {len(files):,}."))

    def start(self, content: BinaryIO) -> bool:
        """Return at the sample's execve. An ApplianceError means that the fault is ours."""
        agent, recorder, plan = self._agent, self._recorder, self._plan
        begun = agent.begin(self._limits, cut_sleeps=plan.cut_sleeps)
        recorder.expect(put := agent.put(plan.path, content, 0o755, USER_ID))
        if plan.beside or plan.log_command:
            agent.confirm(begun, "arm the tracer", self._limits.restore_seconds)
            self._place_the_rest()
            follow_wine(agent, recorder, plan.log_command)
            first = self.phases.start_next()
        else:  # All in one trip into the guest.
            first = self.phases.start_next()
            agent.confirm(begun, "arm the tracer", self._limits.restore_seconds)
        if error := self._answer(FrameType.RESULT, put):
            raise ApplianceError(f"Could not copy the sample into the guest: {os.strerror(error)}.")
        if (pid := self._answer(FrameType.STARTED, first)) < 0:
            self.phases.work()
        recorder.last_sign_of_life = time.monotonic()
        return pid > 0

    def until_over(self, cancelled: Callable[[], bool]) -> Ending:
        """Whether what still runs at a timeout is a gap is decided later, from the trace."""
        try:
            ended = self._wait(self._plan.timeout, cancelled)
            self.exit_code = self.phases.main()[1]
            if ended == "timeout":
                self._list_the_last_jobs()
                self.gaps += self.phases.cut_off()
            if ended in ("exited", "timeout"):
                self.gaps += self._triggers.gaps()
            if ended != "silent":
                self._finish()
        except FloodError as error:
            return self._abrupt("flooded", str(error))
        except ProtocolError as error:
            return self._abrupt("silent", str(error))
        except ChannelClosedError:
            return self._abrupt("crashed")
        if ended == "silent" or not self._recorder.finished:
            return self._abrupt("silent")
        if self._recorder.halt_command is not None:  # It may have come while the run was being ended.
            return self._abrupt(halt_ending(self._recorder.halt_command))
        self.gaps += self._triggers.shutdown_gaps()
        return ended

    def _abrupt(self, ended: Ending, detail: str = "") -> Ending:
        self.gaps.append(abrupt_gap(ended, detail))
        return ended

    def _list_the_last_jobs(self) -> None:
        while self._triggers.list_once_more():
            self._step(0.1)

    def _wait(self, timeout: float, cancelled: Callable[[], bool]) -> Ending:
        recorder = self._recorder
        busy_at = time.monotonic()
        deadline = busy_at + timeout
        while True:
            self._step(0.1 if recorder.live_threads else 0.01)
            now = time.monotonic()
            if self.phases.work() or recorder.live_threads > 0:
                busy_at = now
            if cancelled():
                raise CancelledError
            if recorder.halt_command is not None:
                return halt_ending(recorder.halt_command)
            idle = now - busy_at >= (_WINE_IDLE_SECONDS if self._plan.log_command else _IDLE_SECONDS)
            if self._triggers.work(idle=idle) and idle:
                busy_at = now
            elif idle and now - self._capture.last_packet >= _QUIET_SECONDS:
                return "exited"
            if now - recorder.last_sign_of_life > self._limits.silence_seconds:
                return "silent"
            if now >= deadline:
                return "timeout"

    def _finish(self) -> None:
        self._recorder.expect(self._agent.finish())
        deadline = time.monotonic() + _FINISH_SECONDS
        while not self._recorder.finished and time.monotonic() < deadline:
            self._step(0.5)
            if time.monotonic() - self._recorder.last_sign_of_life > 2 * self._limits.silence_seconds:
                return
        self.gaps += slot_gaps(self._slot, self._limits)


def run_sample(
    slot: Slot,
    plan: LaunchPlan,
    content: BinaryIO,
    folders: Folders,
    folder: Folder,
    limits: Limits,
    sift: Sift,
    cancelled: Callable[[], bool],
) -> Outcome:
    with folder.new_segment("trace") as trace, folder.new_segment("pcap") as pcap:
        recorder = Recorder(folders, folder, trace, limits, sift)
        try:
            with Capture(slot.tap, pcap, limits.capture_mib << 20) as capture:
                watch = _Watch(slot, plan, recorder, capture, limits)
                started = watch.start(content)
                started_at = time.time()
                ended = watch.until_over(cancelled) if started else "not_started"
        finally:
            recorder.close()
    found = (*watch.gaps, *watch.phases.shortfalls(), *recorder.gaps(), *capture_gaps(capture, limits))
    times = (recorder.began_at, started_at, time.time())
    return Outcome(ended, watch.phases.main()[0], watch.exit_code, *times, recorder.lost_events, capture.lost, found)
