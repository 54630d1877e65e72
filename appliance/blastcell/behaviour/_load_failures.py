"""Telling a sample that never got going from one that ran and did nothing."""

import re
import signal

from blastcell.model._display import one_line
from blastcell.model._report import Gap, Run

_CRASHES = (signal.SIGSEGV, signal.SIGILL, signal.SIGBUS, signal.SIGFPE, signal.SIGABRT, signal.SIGSYS, signal.SIGTRAP)
_COULD_NOT_RUN = (126, 127)
_COMPLAINT = re.compile(
    r"^(ModuleNotFoundError|ImportError|SyntaxError|IndentationError|TabError): "
    r"|error while loading shared libraries|symbol lookup error|version `[\w.]+' not found"
    r"|^Can't (locate|load|find string)|compilation (aborted|errors)|\b[Ss]yntax error\b|unexpected EOF"
)


def load_failure(run: Run, stderr: str) -> Gap | None:
    if not run.exit_code:
        return None
    lines = [line[:1000] for line in stderr.splitlines() if line.strip()]
    complaint = next((line for line in lines[-50:] if _COMPLAINT.search(line)), None)
    if -run.exit_code in _CRASHES:
        return Gap("crashed_sample", f"The sample crashed with {signal.Signals(-run.exit_code).name}.", True)
    if complaint or run.exit_code in _COULD_NOT_RUN:
        reason = complaint or (lines[-1] if lines else f"exit code {run.exit_code}")
        return Gap("load_failed", f"The sample could not load all that it needs: {one_line(reason, 300)}", True)
    return None
