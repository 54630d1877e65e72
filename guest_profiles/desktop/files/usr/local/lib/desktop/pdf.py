"""Showing a PDF in MuPDF. The browser's own viewer takes minutes to start under emulation."""

import subprocess

import screen
from notes import tell

_PROGRAM = "/usr/lib/mupdf/mupdf-x11"
_IDLE_SECONDS = 1.5


def visit(path: str) -> None:
    known = set(screen.windows())
    with subprocess.Popen([_PROGRAM, "-r", "68", path], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as viewer:
        tell("program", _PROGRAM, pid=viewer.pid)
        while viewer.poll() is None and (screen.is_guest_busy(_IDLE_SECONDS) or set(screen.windows()) <= known):
            pass
        if viewer.poll() is None:
            tell("opened", screen.describe(max(set(screen.windows()) - known))[0])
        else:
            tell("failed", "MuPDF did not open it")
        tell("done")
        viewer.kill()
