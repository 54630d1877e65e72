"""Finding a failure's cause in a command's stderr. The trace proves most failures; this only describes them."""

import re
from collections.abc import Sequence

from blastcell.behaviour._state.commands import Started
from blastcell.behaviour._state.processes import Task
from blastcell.model.display import one_line, to_text
from blastcell.model.results import gaps
from blastcell.model.results.report import Gap
from blastcell.platforms.kinds import KINDS, any_of

_LAST_LINES = 80
_CANNOT_LOAD = any_of(kind.cannot_load for kind in KINDS.values())
_UNCAUGHT = any_of(kind.uncaught for kind in KINDS.values())
_RUNTIME = any_of(f"/({kind.program})$" for kind in KINDS.values() if kind.uncaught)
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

    def uncaught(self, tasks: Sequence[Task]) -> Gap | None:
        """Return a gap if stderr shows an uncaught error, even in a child process whose parent went on."""
        has_failed = self._started.exit_code or any(task.exit_code for task in tasks if _RUNTIME.search(task.path))
        is_reported = (has_failed and self._first(_UNCAUGHT)) or self._first(_AT_EXIT)
        return gaps.UNCAUGHT_ERROR.gap(self.reason()) if is_reported else None
