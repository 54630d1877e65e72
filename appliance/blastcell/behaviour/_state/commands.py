"""The output and the exit code of each command that the host started."""

import re
from dataclasses import dataclass, field

from blastcell.model.display import to_text
from blastcell.model.evidence import PHASE_PLANNER, CommandNote
from blastcell.model.guest.cells import MARK
from blastcell.model.guest.frames import NUMBER, Frame, FrameType, exit_code

_MAX_OUTPUT = 16 << 20  # of all commands together
_SHOWN_BY_A_CELL = re.compile(re.escape(MARK) + rb".*\n?")


@dataclass
class Started:
    command: CommandNote
    exit_code: int | None = None
    has_output: bool = False
    errors: bytearray = field(default_factory=bytearray)


class CommandResults:
    def __init__(self) -> None:
        self.by_stream: dict[int, Started] = {}
        self._stdout = bytearray()
        self._stderr = bytearray()

    @property
    def stdout(self) -> str:
        return to_text(bytes(self._stdout[:_MAX_OUTPUT]))

    @property
    def stderr(self) -> str:
        return to_text(_SHOWN_BY_A_CELL.sub(b"", self._stderr[:_MAX_OUTPUT]))

    def note(self, stream: int, command: CommandNote) -> None:
        self.by_stream[stream] = Started(command)

    def see(self, frame: Frame) -> None:
        """Record a command's output or exit code. The output of a scheduled job is not shown as the sample's."""
        started = self.by_stream.get(frame.stream)
        if started is None:
            return
        is_shown = not started.command.source
        if frame.type == FrameType.EXITED and len(frame.payload) == NUMBER.size:
            started.exit_code = exit_code(NUMBER.unpack(frame.payload)[0])
        elif frame.type == FrameType.LAST_ERRORS:
            started.errors += b"\n" + frame.payload
        elif frame.type == FrameType.STDERR:
            started.errors += frame.payload
            if is_shown:
                self._stderr += frame.payload
        elif frame.type == FrameType.STDOUT:
            started.has_output = True
            if is_shown and started.command.role != PHASE_PLANNER:
                self._stdout += frame.payload
