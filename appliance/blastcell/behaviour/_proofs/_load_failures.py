"""Finding a failure's cause in a command's stderr. The trace proves most failures; this only describes them."""

import re
from collections.abc import Sequence

from blastcell.behaviour._state.commands import Started
from blastcell.behaviour._state.processes import Task
from blastcell.model.display import one_line, program_name, to_text
from blastcell.model.results import gaps
from blastcell.model.results.report import Gap
from blastcell.platforms.kinds import KINDS, any_of

_LAST_LINES = 80
_CANNOT_LOAD = any_of(kind.cannot_load for kind in KINDS.values())
_UNCAUGHT = any_of(kind.uncaught for kind in KINDS.values())
_RUNTIME = any_of(f"/({kind.program})$" for kind in KINDS.values() if kind.uncaught)
_WITH_A_CODE = [(kind, re.compile(f"/({kind.program})$")) for kind in KINDS.values() if kind.uncaught_code]
_GO_PANIC = 2
_RUST_PANIC = 101
_AT_EXIT = re.compile(r"^Exception ignored in atexit callback")
_NO_LOADER = re.compile(r"^[\w-]+: Could not open '(.*)'")
_EXCEPTION = re.compile(r"[\w.]*(Error|Exception)\b")
_ERROR = re.compile(r"Error\b|error\b|ERROR|ERR!|Unavailable")
_FAILED = {
    "install": "Installing it failed",
    "dependencies": "Installing what it depends on failed",
    "fetch": "Fetching it failed",
    "load": "The guest's kernel refused it",
    "activation": "Not all of it worked in the stand-in for the editor",
    "unpacking": "Unpacking it failed",
    "build": "Building it failed",
    "listing": "Listing its modules and entry points failed",
}


def _has_panicked(task: Task) -> bool:
    """Tell whether a program ended as Go or Rust does in a panic.

    Both set up a stack for signals, and Go has threads.
    """
    has_threads = task.calls["clone"] or task.calls["clone3"]
    is_the_code = task.exit_code == _RUST_PANIC or (task.exit_code == _GO_PANIC and has_threads)
    return bool(task.origin != "system" and task.calls["sigaltstack"] and is_the_code)


def _has_lost_stderr(task: Task) -> bool:
    """Tell whether a process closed or redirected its error output, or inherited that from one of the run."""
    ancestor: Task | None = task
    while ancestor and not (ancestor.outcome.has_lost_stderr or ancestor.is_first):
        ancestor = ancestor.parent
    return bool(ancestor and ancestor.outcome.has_lost_stderr and not ancestor.is_tool)


class Errors:
    """The end of one command's stderr."""

    def __init__(self, started: Started) -> None:
        self._started = started
        lines = [line[:1000].strip() for line in to_text(bytes(started.errors)).splitlines()]
        self._lines = [line for line in lines if line][-_LAST_LINES:]

    def _first(self, pattern: re.Pattern[str]) -> str:
        return next((line for line in self._lines if pattern.search(line)), "")

    def reason(self) -> str:
        """Return the line that most likely names the failure, or else the exit code."""
        exception = next((line for line in reversed(self._lines) if _EXCEPTION.match(line)), "")
        last = self._lines[-1] if self._lines else f"exit code {self._started.exit_code}"
        return one_line(self._first(_CANNOT_LOAD) or exception or self._first(_ERROR) or last, 300)

    def failed_step(self) -> Gap | None:
        """Return a gap if this command had to succeed and did not."""
        command = self._started.command
        must_succeed = command.check in ("succeeds", "passes") or command.phase == "import"
        if not (must_succeed and self._started.exit_code):
            return None
        step = "Importing it failed" if command.phase == "import" else _FAILED.get(command.phase, "A step failed")
        return gaps.LOAD_FAILED.gap(f"{step}: {self.reason()}")

    def could_not_load(self) -> Gap | None:
        complaint = self._first(_CANNOT_LOAD)
        if not (complaint and self._started.exit_code):
            return None
        if loader := _NO_LOADER.match(complaint):
            return gaps.LOAD_FAILED.gap(f"It needs the loader {one_line(loader[1], 200)}, which the guest lacks.")
        return gaps.LOAD_FAILED.gap(one_line(complaint, 300))

    def silenced(self, tasks: Sequence[Task]) -> Gap | None:
        """Return a gap if a runtime ended as it does after an uncaught error, and could not have said so."""
        for task in tasks:
            kind = next((kind for kind, program in _WITH_A_CODE if program.search(task.path)), None)
            has_failed = task.exit_code == kind.uncaught_code if kind else _has_panicked(task)
            is_mute = _has_lost_stderr(task) or bool(
                kind and kind.can_mute_errors and not (self._lines or self._started.has_output)
            )
            if task.has_execed and has_failed and is_mute:
                name = one_line(program_name(task.path), 60)
                return gaps.UNCAUGHT_ERROR.gap(
                    f"{name} ended with exit code {task.exit_code}, with its error output turned off."
                )
        return None

    def uncaught(self, tasks: Sequence[Task]) -> Gap | None:
        """Return a gap if stderr shows an uncaught error, even in a child process whose parent went on."""
        has_failed = self._started.exit_code or any(task.exit_code for task in tasks if _RUNTIME.search(task.path))
        is_reported = (has_failed and self._first(_UNCAUGHT)) or self._first(_AT_EXIT)
        return gaps.UNCAUGHT_ERROR.gap(self.reason()) if is_reported else None
