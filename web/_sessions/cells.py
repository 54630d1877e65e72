"""Running a code cell, and separating its output from its interpreter's messages."""

import codecs
import signal
from collections.abc import Iterator
from typing import Literal, NamedTuple

import msgspec

from blastcell.model.guest.cells import KERNEL_GONE, MARK, Cell, CellError, CellResult, Shown
from blastcell.model.sessions import CommandOutput, CommandState, RunCell

from . import actions as sessions

MAX_RESULT_BYTES = 32 << 20


class Printed(NamedTuple):
    stream: Literal["stdout", "stderr"]
    text: str


class Errors:
    """A parser that splits a cell's standard error into text and messages. The data comes in pieces of any size."""

    def __init__(self) -> None:
        self._unread = bytearray()
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")

    def _text(self, length: int, *, final: bool = False) -> Iterator[Printed]:
        text = self._decoder.decode(bytes(self._unread[:length]), final)
        del self._unread[:length]
        if text:
            yield Printed("stderr", text)

    def _shown(self, end: int) -> Iterator[Printed | Shown]:
        try:
            shown = msgspec.json.decode(self._unread[len(MARK) : end], type=Shown)
        except (msgspec.DecodeError, UnicodeError, RecursionError):  # The cell's own code may have written it.
            yield from self._text(end + 1)
        else:
            del self._unread[: end + 1]
            yield shown

    def feed(self, data: bytes, *, is_the_last: bool) -> Iterator[Printed | Shown]:
        self._unread += data
        while (start := self._unread.find(MARK)) >= 0 and (end := self._unread.find(b"\n", start)) >= 0:
            yield from self._text(start)
            yield from self._shown(end - start)
        if is_the_last:
            yield from self._text(len(self._unread), final=True)
        elif start >= 0:
            yield from self._text(start)
        else:
            begun = next(size for size in reversed(range(len(MARK))) if self._unread.endswith(MARK[:size]))
            yield from self._text(len(self._unread) - begun)


def _failure(last: CommandOutput) -> CellError | None:
    """Return the error of a cell that failed without its interpreter reporting one."""
    if last.timed_out:
        return CellError("TimeoutError", "It was interrupted at its timeout.")
    if last.exit_code == KERNEL_GONE:
        return CellError("InterpreterEnded", "The interpreter ended, so its variables are lost.")
    return CellError("ExitCode", str(last.exit_code)) if last.exit_code else None


def start(number: int, cell: Cell) -> int:
    return sessions.request(RunCell(number, cell), CommandState).id


def follow(number: int, command: int) -> Iterator[Printed | Shown | CommandOutput]:
    """Yield a cell's output in order, with each raw piece after what was in it. Closing this interrupts the cell."""
    errors = Errors()
    decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
    has_failed = False
    try:
        for piece in sessions.follow(number, command):
            is_the_last = piece.exit_code is not None
            if text := decoder.decode(piece.stdout, is_the_last):
                yield Printed("stdout", text)
            for output in errors.feed(piece.stderr, is_the_last=is_the_last):
                has_failed |= isinstance(output, Shown) and output.error is not None
                yield output
            if is_the_last and not has_failed and (failure := _failure(piece)):
                yield Shown(error=failure)
            yield piece
    except GeneratorExit:
        sessions.signal_if_running(number, command, signal.SIGINT)
        raise


def run(number: int, cell: Cell) -> CellResult:
    """Run a cell to its end. Output after the first MAX_RESULT_BYTES is dropped, except for an error."""
    command = start(number, cell)
    printed: dict[str, list[str]] = {"stdout": [], "stderr": []}
    shown: list[Shown] = []
    room = MAX_RESULT_BYTES
    for output in follow(number, command):
        if isinstance(output, CommandOutput):
            last = output
            room -= len(output.stdout) + len(output.stderr)
        elif isinstance(output, Shown) and (room >= 0 or output.error):
            shown.append(output)
        elif isinstance(output, Printed) and room >= 0:
            printed[output.stream].append(output.text)
    return CellResult(
        id=command,
        stdout="".join(printed["stdout"]),
        stderr="".join(printed["stderr"]),
        results=tuple(one.value for one in shown if one.value),
        error=next((one.error for one in shown if one.error), None),
        timed_out=last.timed_out,
        truncated=last.truncated or room < 0,
    )
