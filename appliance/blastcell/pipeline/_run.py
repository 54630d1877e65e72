"""One run: hand the sample to a guest, record until it is over, and say how it ended."""

import contextlib
import os
import time
from collections.abc import Callable
from typing import BinaryIO

from msgspec import Struct

from blastcell.config._profiles import USER_ID
from blastcell.config._settings import Limits
from blastcell.guest._agent import Agent, ChannelClosedError, ProtocolError
from blastcell.model._errors import ApplianceError
from blastcell.model._evidence import Command
from blastcell.model._frames import FrameType
from blastcell.model._report import Ending, Gap
from blastcell.network._capture import Capture
from blastcell.pipeline._launch_plan import LaunchPlan
from blastcell.pipeline._phases import Phases
from blastcell.pipeline._recorder import FloodError, Recorder
from blastcell.pipeline._slot import Slot
from blastcell.pipeline._triggers import Triggers
from blastcell.store._evidence import Folder
from blastcell.store._folders import Folders

_QUIET_SECONDS = 0.2
# A daemon may be about to start something for the sample, and for an instant nothing of the run is alive.
_IDLE_SECONDS = 0.05
_WINE_IDLE_SECONDS = 0.5  # for the end of its log to arrive
_PUTS_AT_ONCE = 50
_FINISH_SECONDS = 30
_PATIENCE = 10
_REBOOT_COMMANDS = (0x01234567, 0xA1B2C3D4, 0x45584543)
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


def halt_ending(command: int) -> Ending:
    return "reboot" if command in _REBOOT_COMMANDS else "poweroff"


def disk_gaps(slot: Slot) -> list[Gap]:
    with contextlib.suppress(ApplianceError):
        if slot.disk_is_full():
            message = f"The guest's disk reached its cap of {slot.machine.disk_growth_mib} MiB. Later writes failed."
            return [Gap("disk_full", message, True)]
    return []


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
            self.gaps.append(Gap("not_placed", f"{failed:,} of the files that go beside it could not be placed.", True))

    def start(self, content: BinaryIO) -> bool:
        """Return at the sample's execve. An ApplianceError means that the fault is ours."""
        agent, recorder, plan = self._agent, self._recorder, self._plan
        begun = agent.begin(self._limits, cut_sleeps=plan.cut_sleeps)
        recorder.expect(put := agent.put(plan.path, content, 0o755, USER_ID))
        if plan.beside or plan.wine_log:
            agent.confirm(begun, "arm the tracer", self._limits.restore_seconds)
            self._place_the_rest()
            follow_wine(agent, recorder, plan.wine_log)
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
        timeout = self._plan.timeout
        try:
            ended = self._wait(timeout, cancelled)
            self.gaps += self._triggers.gaps()
            self.exit_code, cut_off = self.phases.main()[1], self.phases.unfinished
            if ended != "silent":
                self._finish()
        except FloodError as error:
            return self._abrupt("flooded", str(error))
        except ProtocolError as error:
            return self._abrupt("silent", str(error))
        except ChannelClosedError:
            return self._abrupt("crashed", "The guest crashed or was stopped.")
        if ended == "silent" or not self._recorder.finished:
            return self._abrupt("silent", "The tracer went silent.")
        if ended in ("reboot", "poweroff"):
            return self._abrupt(
                ended, f"The sample asked the guest to {'reboot' if ended == 'reboot' else 'power off'}."
            )
        if ended == "timeout":
            who = "The sample" if cut_off else "The sample had exited, but something that it started"
            self.gaps.append(Gap("timeout", f"{who} was still active at the timeout of {timeout:g} s.", cut_off))
        return ended

    def _abrupt(self, ended: Ending, reason: str) -> Ending:
        self.gaps.append(Gap(ended, f"{reason} What it did before is kept; what it would have done next is not.", True))
        return ended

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
            idle = now - busy_at >= (_WINE_IDLE_SECONDS if self._plan.wine_log else _IDLE_SECONDS)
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
        deadline = time.monotonic() + min(_FINISH_SECONDS, 2 * self._limits.silence_seconds)
        while not self._recorder.finished and time.monotonic() < deadline:
            self._step(0.5)
        self.gaps += disk_gaps(self._slot)


def capture_gaps(capture: Capture, limits: Limits) -> list[Gap]:
    gaps = []
    if capture.failure:
        gaps.append(Gap("capture_failed", f"The packet capture failed: {capture.failure}.", True))
    if capture.lost:
        message = f"{capture.lost:,} packets were lost (the capture holds {limits.capture_mib} MiB)."
        gaps.append(Gap("lost_packets", message, True))
    return gaps


def run_sample(
    slot: Slot,
    plan: LaunchPlan,
    content: BinaryIO,
    folders: Folders,
    folder: Folder,
    limits: Limits,
    cancelled: Callable[[], bool],
) -> Outcome:
    with folder.new_segment("trace") as trace, folder.new_segment("pcap") as pcap:
        recorder = Recorder(folders, folder, trace, limits)
        try:
            with Capture(slot.tap, pcap, limits.capture_mib << 20) as capture:
                watch = _Watch(slot, plan, recorder, capture, limits)
                started = watch.start(content)
                started_at = time.time()
                ended = watch.until_over(cancelled) if started else "not_started"
        finally:
            losses = recorder.close()
    gaps = (*watch.gaps, *watch.phases.shortfalls(), *losses, *capture_gaps(capture, limits))
    times = (recorder.began_at, started_at, time.time())
    return Outcome(ended, watch.phases.main()[0], watch.exit_code, *times, recorder.lost_events, capture.lost, gaps)
