"""A session's guest while it runs: one segment of evidence, and the thread that records it."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import BinaryIO

from blastcell.config._settings import Limits
from blastcell.evidence._folder import Folder
from blastcell.evidence._folders import Folders
from blastcell.guest._agent import ChannelClosedError, FloodError, ProtocolError, number
from blastcell.model._errors import ApplianceError
from blastcell.model._evidence import Command
from blastcell.model._frames import Frame, FrameType
from blastcell.model._report import Ending, Gap
from blastcell.network._capture import Capture
from blastcell.running._recorder import Recorder
from blastcell.running._watch import WINE_LOG, follow_wine
from blastcell.running._written_files import Sift
from blastcell.running.live._commands import Commands
from blastcell.running.live._state import State
from blastcell.slot._faults import abrupt_gap, capture_gaps, halt_ending, slot_gaps
from blastcell.slot._slot import Slot

_TICK_SECONDS = 0.1
_MAX_UNCLAIMED = 1000


class RunningGuest:
    """Owns the slot. If the guest fails, `failure` says how, and `on_failure` is called from the recording thread."""

    def __init__(
        self,
        slot: Slot,
        folders: Folders,
        folder: Folder,
        commands: Commands,
        limits: Limits,
        sift: Sift,
        on_failure: Callable[[], None],
    ) -> None:
        self.slot, self.agent, self._commands, self._limits = slot, slot.agent, commands, limits
        self._on_failure = on_failure
        self._changed = threading.Condition()
        self._results: dict[int, int] = {}
        self._last_stream: int | None = None  # Recording stops at the answer to this.
        self.failure: tuple[Ending, str] | None = None
        self.activity = 0  # frames other than heartbeats
        with contextlib.ExitStack() as opened:
            opened.enter_context(slot)
            trace, pcap = (opened.enter_context(folder.new_segment(kind)) for kind in ("trace", "pcap"))
            self.recorder = Recorder(folders, folder, trace, limits, sift)
            opened.callback(self.recorder.close)
            self.capture = opened.enter_context(Capture(slot.tap, pcap, limits.capture_mib << 20))
            self._opened = opened.pop_all()
        self._thread = threading.Thread(target=self._record, daemon=True)
        self._thread.start()

    def _see(self, frame: Frame) -> None:
        with self._changed:
            self.recorder.record(frame)
            if frame.type in (FrameType.RESULT, FrameType.FINISHED):
                if len(self._results) >= _MAX_UNCLAIMED:
                    self._results.clear()
                self._results[frame.stream] = number(frame) if frame.type == FrameType.RESULT else 0
                self._changed.notify_all()
            elif frame.type != FrameType.HEARTBEAT:
                self.activity += 1
        self._commands.see(frame)

    def _follow(self) -> tuple[Ending, str] | None:
        ticked = time.monotonic()
        while self._last_stream not in self._results:
            if frame := self.agent.receive(_TICK_SECONDS):
                self._see(frame)
            if (now := time.monotonic()) - ticked >= _TICK_SECONDS:
                for stream in self._commands.overdue(now - ticked):  # Not from here: sending may have to wait.
                    threading.Thread(target=self._kill, args=[stream], daemon=True).start()
                ticked = now
            if self.recorder.halt_command is not None:
                return halt_ending(self.recorder.halt_command), "Something asked the guest to reboot or power off."
            if now - self.recorder.last_sign_of_life > self._limits.silence_seconds:
                return "silent", "The tracer went silent."
        return None

    def _kill(self, stream: int) -> None:
        with contextlib.suppress(ApplianceError):
            self.agent.signal(stream, signal.SIGKILL)
            self.agent.flush()

    def _record(self) -> None:
        try:
            failure = self._follow()
        except ProtocolError as error:
            failure = "flooded" if isinstance(error, FloodError) else "silent", str(error)
        except ChannelClosedError:
            failure = "crashed", "The guest crashed or was stopped."
        except (ApplianceError, OSError, ValueError) as error:
            failure = "crashed", f"Recording failed: {error}."
        if failure:
            with self._changed:
                self.failure = failure
                self._changed.notify_all()
            self._on_failure()

    def result(self, stream: int) -> int:
        """Wait for the answer to a request: 0, or an errno."""
        self.agent.flush()
        with self._changed:
            self._changed.wait_for(lambda: stream in self._results or self.failure, self._limits.restore_seconds)
            if stream not in self._results:
                raise ApplianceError(self.failure[1] if self.failure else "The guest's agent did not answer.")
            return self._results[stream] if stream == self._last_stream else self._results.pop(stream)

    def begin(self, state: State, *, resumed: bool) -> None:
        with self._changed:
            for one in state.commands.values():
                self.recorder.expect(one.stream, output=one.is_recorded)
            if state.log_stream:
                self.recorder.expect(state.log_stream, WINE_LOG)
        if resumed:  # Beginning drops the files that wait to be sent.
            self.agent.drain()
        if self.result(self.agent.begin(self._limits)):
            raise ApplianceError("The guest's agent could not arm the tracer.")
        if not resumed:
            with self._changed:
                state.log_stream = follow_wine(self.agent, self.recorder, state.profile.wine_log)

    def run(
        self, stream: int, note: Command, environment: Mapping[str, str], folder: str, uid: int, **how: bool
    ) -> None:
        with self._changed:
            self.recorder.expect(stream, note, output=note.role == "sample")
        self.agent.run(note.argv, environment, folder, uid, stream=stream, **how)

    def put(self, path: str, content: BinaryIO, mode: int, uid: int, *, is_sample: bool) -> int:
        if not (error := self.result(stream := self.agent.put(path, content, mode, uid))):
            with self._changed:
                self.recorder.expect(stream, Command("upload", (), path, check="nothing", must_start=is_sample))
        return error

    def drain(self) -> list[Gap]:
        """Have all that was done so far in the evidence, and return what is missing from it."""
        asked_at = time.monotonic()
        self.result(self.agent.drain())
        with self._changed:
            self.recorder.flush()
        found = [*slot_gaps(self.slot, self._limits), *self._losses()]
        if self.recorder.last_sign_of_life < asked_at:
            found.append(abrupt_gap("silent"))
        return found

    def _losses(self) -> list[Gap]:
        return [*self.recorder.gaps(), *capture_gaps(self.capture, self._limits)]

    def stop(self, save_to: Path | None) -> list[Gap]:
        """Save the guest, or else end its processes; then discard the slot. If that fails, `failure` is set."""
        gaps = []
        try:
            if not self.failure:
                self._last_stream = stream = self.agent.new_stream()
                if save_to:
                    self.agent.drain(hold=True, stream=stream)
                else:
                    with self._changed:
                        self.recorder.expect(stream)
                    self.agent.finish(stream)
                self.result(stream)
                gaps = slot_gaps(self.slot, self._limits)
                if save_to:
                    self.slot.save(save_to, self._limits.restore_seconds)
        except (ApplianceError, OSError) as error:
            self.failure = self.failure or (
                "crashed",
                f"The guest could not be {'saved' if save_to else 'ended'}: {error}",
            )
        with self._changed:
            self._last_stream, self._results[-1] = -1, 0
        self._thread.join()
        with contextlib.suppress(OSError):
            self._opened.close()
        return [*gaps, *self._losses()]
