"""Detecting code that a shell skipped because of an error. This needs the script's text as well as the trace."""

import re
from collections.abc import Mapping
from pathlib import Path

from blastcell.behaviour._proofs import _shell_errors as shell
from blastcell.behaviour._state.processes import Task
from blastcell.model.display import one_line, program_name, to_text

_MAX_SCRIPT_BYTES = 1 << 20
_STOPS_ON_ERROR = re.compile(r"(^|;)\s*set( +[-+]\w+| +\w+)*? +-(\w*e\w*|o +errexit)\b")
_GOES_ON = re.compile(r"\bset +\+(\w*e\w*|o +errexit)\b")
_FLAG = re.compile(r"-[a-zA-Z]*e[a-zA-Z]*|errexit")
_SOURCES = re.compile(r"(^|[;&|({]|\b(then|do|else))\s*(source|\.)\s")
_CHOOSES = re.compile(r"\b(exit|return|if|elif|exec)\b|\|\|")


class Scripts:
    """The shell scripts of a run. `stored` maps each path in the guest to the file that holds its content."""

    def __init__(self, stored: Mapping[str, Path]) -> None:
        self._stored = stored

    def _lines(self, task: Task) -> list[str]:
        is_a_shell = task.has_execed and program_name(task.path) in ("bash", "dash", "busybox")
        named = (task.script or "", *task.argv[:8])
        path = next((self._stored[word] for word in named if word in self._stored), None)
        if not (is_a_shell and path and path.exists()):
            return []
        with path.open("rb") as file:
            return to_text(file.read(_MAX_SCRIPT_BYTES)).splitlines()

    def unread_source(self, task: Task) -> str | None:
        """Return bash's message if a `source` command failed. bash words that exactly like a failed redirection."""
        if not (failures := shell.unopened_files(task)):
            return None
        sourcing = {number for number, line in enumerate(self._lines(task), 1) if _SOURCES.search(line)}
        return next((message for number, message in failures if number in sourcing), None)

    def stop_on_error(self, task: Task) -> str | None:
        """Say why `set -e` ended the script before its last command, if it did."""
        if not task.exit_code or task.exit_code < 0:
            return None
        lines = [line for line in self._lines(task) if line.strip() and not line.lstrip().startswith("#")]
        is_set = any(map(_FLAG.fullmatch, task.argv[1:-1])) or any(map(_STOPS_ON_ERROR.search, lines))
        if not (lines and is_set) or any(map(_GOES_ON.search, lines)):
            return None
        last_child = task.last_child
        if last_child is None or last_child.exit_code != task.exit_code or not last_child.has_execed:
            exits_by_choice = any(re.search(rf'\b(exit|return) +("?\$|{task.exit_code}\b)', line) for line in lines)
            return None if exits_by_choice else "A command failed under set -e, which ended the script."
        name = program_name(last_child.argv[0] if last_child.argv else last_child.path)
        last_command = lines[-1].rpartition(";")[2]
        unchecked = [line for line in lines if name in line and not _CHOOSES.search(line)]
        if name in last_command or not unchecked:
            return None
        return f"{one_line(name, 60)} failed under set -e, which ended the script."
