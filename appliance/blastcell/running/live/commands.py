"""A session's commands and their output, which goes to files that the web role reads."""

import os
import signal
import threading
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from blastcell.guest.agent import number
from blastcell.model.display import shorten
from blastcell.model.errors import ConflictError, NotFoundError
from blastcell.model.guest.frames import Frame, FrameType, exit_code
from blastcell.model.sessions import CommandState, RunningCommand
from blastcell.running.live.state import Tracked

MAX_COMMANDS = 10_000
_COULD_NOT_START = 126
_TRANSFERS_KEPT = 200
_STREAMS = {FrameType.STDOUT: "stdout", FrameType.STDERR: "stderr"}


class SessionCommands:
    """A session's commands. The user's are numbered from 1 upwards, and file transfers from -1 downwards."""

    def __init__(self, tracked: dict[int, Tracked], path_of: Callable[[int, str], Path], limit_bytes: int) -> None:
        self._tracked = tracked
        self._path_of = path_of
        self._limit = limit_bytes
        self._by_stream = {one.stream: one for one in tracked.values()}
        self._last_transfer = min([0, *tracked])
        self._changed = threading.Condition()

    def all(self) -> list[CommandState]:
        """Return the state of each of the user's commands."""
        with self._changed:
            return [one.state for one in self._tracked.values() if one.state.id > 0]

    def running(self) -> list[RunningCommand]:
        """Return the user's commands that have started and not ended."""
        with self._changed:
            return [RunningCommand(one.state, one.what) for one in self._tracked.values() if one.what and one.state.pid]

    def is_running(self, command: int | None) -> bool:
        """Tell whether a command is running. One that is no longer tracked is not."""
        return command in self._tracked and self._tracked[command].state.exit_code is None

    def get(self, command: int) -> Tracked:
        """Return a command. Raise NotFoundError if there is none with this number."""
        if command not in self._tracked:
            raise NotFoundError(f"The session has no command {command}.")
        return self._tracked[command]

    def add(
        self, text: str, stream: int, timeout: float | None, *, is_transfer: bool, is_recorded: bool
    ) -> CommandState:
        """Number a command that is about to be sent. Raises ConflictError if the session has had too many."""
        with self._changed:
            if is_transfer:
                self._last_transfer = command = self._last_transfer - 1
                self._forget_old_transfers()
            elif (command := max([0, *self._tracked]) + 1) > MAX_COMMANDS:
                raise ConflictError(f"A session runs at most {MAX_COMMANDS:,} commands. Close it and open another.")
            tracked = Tracked(CommandState(command, shorten(text, 2000)), stream, timeout, is_recorded)
            self._tracked[command] = self._by_stream[stream] = tracked
            return tracked.state

    def _forget_old_transfers(self) -> None:
        ended = [command for command in self._tracked if command < 0 and not self.is_running(command)]
        for command in ended[:-_TRANSFERS_KEPT]:
            self._by_stream.pop(self._tracked.pop(command).stream, None)
            for stream in _STREAMS.values():
                self._path_of(command, stream).unlink(missing_ok=True)

    def see(self, frame: Frame) -> None:
        with self._changed:
            if (tracked := self._by_stream.get(frame.stream)) is None:
                return
            if frame.type in _STREAMS:
                self._spool(tracked, _STREAMS[frame.type], frame.payload)
            elif frame.type == FrameType.STARTED and (error := -number(frame)) > 0:
                self._spool(
                    tracked, "stderr", f"The command could not be started: {os.strerror(error & 0xFFFF)}\n".encode()
                )
                tracked.state = replace(tracked.state, exit_code=_COULD_NOT_START)
            elif frame.type == FrameType.STARTED:
                tracked.state = replace(tracked.state, pid=number(frame))
            elif frame.type == FrameType.EXITED:
                tracked.state = replace(tracked.state, exit_code=exit_code(number(frame)))
            if tracked.state.exit_code is not None:
                tracked.what = None
            self._changed.notify_all()

    def _spool(self, tracked: Tracked, stream: str, data: bytes) -> None:
        size = getattr(tracked.state, f"{stream}_bytes")
        if kept := data[: self._limit - size]:
            with self._path_of(tracked.state.id, stream).open("ab") as file:
                file.write(kept)
        truncated = tracked.state.truncated or len(kept) < len(data)
        tracked.state = replace(tracked.state, truncated=truncated, **{f"{stream}_bytes": size + len(kept)})

    def wait(self, command: int, seen: int, seconds: float) -> CommandState:
        """Wait until a command has ended, or has put out more than `seen` bytes, or `seconds` have passed."""

        def has_news() -> bool:
            return tracked.state.exit_code is not None or tracked.state.stdout_bytes + tracked.state.stderr_bytes > seen

        with self._changed:
            tracked = self.get(command)
            self._changed.wait_for(has_news, seconds)
            return tracked.state

    def wait_for_start(self, command: int, seconds: float) -> CommandState:
        """Wait until a command has its pid, or has failed to start."""
        with self._changed:
            tracked = self.get(command)
            self._changed.wait_for(lambda: tracked.state.pid or tracked.state.exit_code is not None, seconds)
            return tracked.state

    def awaited(self) -> list[Tracked]:
        """Return the running commands that have a timeout."""
        with self._changed:
            return [
                one for one in self._tracked.values() if one.seconds_left is not None and one.state.exit_code is None
            ]

    def overdue(self, elapsed: float) -> list[tuple[int, int]]:
        """Count the timeouts down.

        Return the stream of each command that has just expired, and the signal to send it.
        """
        streams: list[tuple[int, int]] = []
        with self._changed:
            for one in self.awaited():
                one.seconds_left = (one.seconds_left or 0) - elapsed
                if one.seconds_left <= 0:
                    one.state = replace(one.state, timed_out=True)
                    one.seconds_left = None
                    streams.append((one.stream, signal.SIGINT if one.is_a_cell else signal.SIGKILL))
        return streams

    def end_all(self) -> None:
        """Mark all running commands as killed, because the guest has gone."""
        with self._changed:
            for one in self._tracked.values():
                if one.state.exit_code is None:
                    one.state = replace(one.state, exit_code=-9)
            self._changed.notify_all()
