"""Running a plan's commands in order. A phase planner among them prints further commands, as lines of JSON."""

import errno
import os
import time
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from blastcell.guest.agent import Agent
from blastcell.guest.launch_plan import LaunchPlan
from blastcell.model.display import one_line, some_of
from blastcell.model.evidence import PHASE_PLANNER, CommandNote
from blastcell.model.guest.frames import Frame, FrameType, exit_code
from blastcell.model.results import gaps
from blastcell.model.results.report import Gap
from blastcell.platforms.images import layer_number
from blastcell.running._recorder import Recorder

_MAX_COMMANDS = 40  # besides those for an image's layers
_MAX_LAYERS = 128
_MAX_DOUBTS = 10
_PHASES = (
    "sample|unpacking|dependencies|install|listing|start-up|import|call"
    "|entry point|web request|activation|opening|hook|build|removal"
)
_MAX_LISTING = 1 << 20
_PATIENCE = 15  # An entry point may be a server, which never exits.


class Listed(Struct, frozen=True):
    """One line from a phase planner: a command, or a note of something missing, untried or substituted."""

    phase: Annotated[str, Meta(pattern=rf"^({_PHASES}|layer [1-9]\d{{0,2}})\Z")] = "import"
    argv: Annotated[
        tuple[Annotated[str, Meta(max_length=16384, pattern=r"^[^\x00]*\Z")], ...], Meta(max_length=1000)
    ] = ()
    role: Literal["sample", "tool", "lister", "starter"] = "sample"
    check: Literal["loads", "succeeds", "passes", "nothing"] = "loads"
    own_files: tuple[str, ...] = ()
    missing: str = ""  # a package
    untried: str = ""
    stood_in: str = ""

    def command(self) -> CommandNote:
        return CommandNote(self.phase, self.argv, role=self.role, check=self.check, own_files=self.own_files)


class Phases:
    """Runs the phases. A planner's output is untrusted: it goes only back to the guest, or into the report as text."""

    def __init__(self, agent: Agent, recorder: Recorder, plan: LaunchPlan) -> None:
        self._agent = agent
        self._recorder = recorder
        self._plan = plan
        self._waiting = list(plan.commands)
        self._last = plan.last_command
        self._started: dict[int, CommandNote] = {}
        self._current: tuple[int, float] | None = None
        self._listing = bytearray()
        self._missing: list[str] = []
        self._left_out = False
        self._doubts: list[Gap] = []
        self._not_started: list[Gap] = []

    def start_next(self) -> int:
        plan = self._plan
        command = self._waiting.pop(0)
        stream = self._agent.run(command.argv, plan.environment, plan.folder, plan.uid)
        self._recorder.expect(stream, command)
        self._started[stream] = command
        self._current = (stream, time.monotonic())
        return stream

    def see(self, frame: Frame) -> None:
        is_listing = (
            frame.type == FrameType.STDOUT
            and self._started.get(frame.stream, CommandNote("", ())).role == PHASE_PLANNER
        )
        if is_listing and len(self._listing) < _MAX_LISTING:
            self._listing += frame.payload

    def _status(self, stream: int) -> int | None:
        """Return a command's wait status, a negative errno if it did not start, or None while it runs."""
        pid = self._recorder.answers.get((FrameType.STARTED, stream), 0)
        return pid if pid < 0 else self._recorder.answers.get((FrameType.EXITED, stream))

    def work(self) -> bool:
        """Start the next phase when it is due, and tell whether any is still running or waiting."""
        if self._current:
            stream, since = self._current
            command = self._started[stream]
            status = self._status(stream)
            if status is not None:
                self._conclude(command, status)
            elif command.check == "loads" and time.monotonic() - since > _PATIENCE:
                self._current = None
        if self._last and not (self._waiting or self._current):
            self._waiting.append(self._last)
            self._last = None
        if self._waiting and not self._current:
            self.start_next()
        return self.unfinished

    def _conclude(self, command: CommandNote, status: int) -> None:
        self._current = None
        if status < 0:
            reason = f"{one_line(command.argv[0], 200)}: {os.strerror(-status)}."
            if -status == errno.ENOENT:
                reason += " Its loader or interpreter is missing."
            self._not_started.append(gaps.NOT_STARTED.gap(reason))
        if status and command.check == "succeeds":
            self._waiting.clear()
        elif command.role == PHASE_PLANNER:
            self._take_listing()

    def _take_listing(self) -> None:
        self._left_out |= len(self._listing) >= _MAX_LISTING
        lines = self._listing.splitlines()
        self._listing = bytearray()
        for line in lines:
            try:
                listed = msgspec.json.decode(line, type=Listed)
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                self._left_out = True
                continue
            if listed.missing:
                self._missing.append(one_line(listed.missing, 80))
            elif listed.untried or listed.stood_in:
                kind = gaps.PHASES_NOT_RUN if listed.untried else gaps.OTHER_INTERPRETER
                self._doubts.append(kind.gap(one_line(listed.untried or listed.stood_in, 300)))
            elif listed.argv and self._has_room_for(listed.phase):
                self._waiting.append(listed.command())
            else:
                self._left_out = True

    def _has_room_for(self, phase: str) -> bool:
        is_a_layer = layer_number(phase) is not None
        commands = (*self._started.values(), *self._waiting)
        alike = sum((layer_number(one.phase) is not None) == is_a_layer for one in commands)
        return alike < (_MAX_LAYERS if is_a_layer else _MAX_COMMANDS)

    def is_a_visit(self, stream: int) -> bool:
        return stream in self._started and self._started[stream].role == "visit"

    @property
    def unfinished(self) -> bool:
        return bool(self._waiting or self._current) or any(self._status(stream) is None for stream in self._started)

    def main(self) -> tuple[tuple[str, ...], int | None]:
        """Return the run's main command and its exit code."""
        chief = (stream for stream, command in self._started.items() if command.phase in ("sample", "install", "load"))
        stream = next(chief, next(reversed(self._started)))
        status = self._recorder.answers.get((FrameType.EXITED, stream))
        return self._started[stream].argv, None if status is None else exit_code(status)

    def cut_off(self) -> list[Gap]:
        """Return a gap if the timeout came before every phase had started and every tool had finished."""
        unfinished = [command for stream, command in self._started.items() if self._status(stream) is None]
        if self._waiting or any(command.role not in ("sample", "starter") for command in unfinished):
            return [gaps.TIMEOUT.gap(f"Its steps were not done after {self._plan.timeout:g} s.")]
        return []

    def listing_gaps(self) -> list[Gap]:
        found = [*self._not_started, *self._doubts[:_MAX_DOUBTS]]
        if self._missing:
            found.append(gaps.MISSING_DEPENDENCY.gap(f"It depends on {some_of(self._missing, 20)}."))
        if self._left_out:
            found.append(gaps.PHASES_NOT_RUN.gap(f"A run has at most {_MAX_COMMANDS} commands."))
        return found
