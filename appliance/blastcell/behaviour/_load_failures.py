"""Telling a sample that never got going from one that ran and did nothing."""

import re
import signal

from blastcell.model._display import one_line
from blastcell.model._evidence import Command
from blastcell.model._report import Gap

_CRASHES = (signal.SIGSEGV, signal.SIGILL, signal.SIGBUS, signal.SIGFPE, signal.SIGABRT, signal.SIGSYS, signal.SIGTRAP)
_COULD_NOT_RUN = (126, 127)
_COMPLAINT = re.compile(
    r"^(ModuleNotFoundError|ImportError|SyntaxError|IndentationError|TabError|ReferenceError): "
    r"|error while loading shared libraries|symbol lookup error|version `[\w.]+' not found"
    r"|^Can't (locate|load|find string)|compilation (aborted|errors)|\b[Ss]yntax error\b|unexpected EOF"
    r"|^(qemu-[\w-]+|\w+-binfmt-P): "
    r"|^Error( \[\w+\])?: Cannot find (module|package)|^Error \[ERR_\w+\]|\((Load|Name|Syntax)Error\)$"
    r"|(Parse|Fatal) error: |no main manifest attribute|^Error: (Could not find|Invalid or corrupt|Main method|Linkage)"
    r"|NoClassDefFoundError|ClassNotFoundException|UnsatisfiedLinkError|HeadlessException|err:module:"
)
_NO_LOADER = re.compile(r"^[\w-]+: Could not open '(.*)'")
_ERROR = re.compile(r"Error\b|error\b|ERROR|ERR!|Unavailable")
_FAILED = {
    "install": "Installing it failed",
    "dependencies": "Installing what was attached failed",
    "fetch": "Fetching it failed",
    "load": "The guest's kernel refused it",
    "listing": "Listing its modules and entry points failed",
}


def load_failure(command: Command, exit_code: int | None, stderr: str) -> Gap | None:
    if not exit_code or command.check == "nothing":
        return None
    lines = [line[:1000].strip() for line in stderr.splitlines() if line.strip()][-80:]
    complaint = next((line for line in lines if _COMPLAINT.search(line)), None)
    last = lines[-1] if lines else f"exit code {exit_code}"
    if command.check == "succeeds":
        reason = complaint or next((line for line in reversed(lines) if re.match(r"[\w.]+Error: ", line)), None)
        reason = reason or next((line for line in lines if _ERROR.search(line)), last)
        return Gap("load_failed", f"{_FAILED.get(command.phase, 'A step failed')}: {one_line(reason, 300)}", True)
    if -exit_code in _CRASHES:
        return Gap("crashed_sample", f"The sample crashed with {signal.Signals(-exit_code).name}.", True)
    if loader := _NO_LOADER.match(complaint or ""):
        return Gap(
            "load_failed", f"It needs the loader {one_line(loader[1], 200)}, which the guest does not have.", True
        )
    if complaint or exit_code in _COULD_NOT_RUN or command.phase == "import":
        errors = (line for line in reversed(lines) if re.match(r"[\w.]*Error\b", line))
        return Gap(
            "load_failed",
            f"The sample could not load all that it needs: {one_line(complaint or next(errors, last), 300)}",
            True,
        )
    return None
