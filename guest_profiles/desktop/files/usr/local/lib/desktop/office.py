"""Opening a document in the LibreOffice that is already running."""

import contextlib
import glob
import os
import re
import select
import signal
import socket
import time
from pathlib import Path

import screen
from notes import tell

_PROGRAM = "/usr/lib/libreoffice/program/soffice.bin"
_SOCKET = "/tmp/OSL_PIPE_*_SingleOfficeIPC_*"
_AUTOMATIC_MACROS = "macro:///Standard.Module1.RunAutomaticMacros"  # in victim.xba
_IN_A_DOCUMENTS_TITLE = " LibreOffice "  # between its name and that of the program, such as Writer
_MOST_DIALOGS = 10
_IDLE_SECONDS = 1.5


def _pid() -> int:
    return int(Path("/run/office/pid").read_text())


class _Office:
    def __init__(self) -> None:
        self.pid = _pid()
        self._dialogs = 0

    def _answer_dialogs(self) -> bool:
        """Answer the open dialogs, and tell whether there were any."""
        dialogs = [window for window in screen.windows() if screen.describe(window)[1]]
        if dialogs and self._dialogs >= _MOST_DIALOGS:
            raise TimeoutError(f"it showed more than {_MOST_DIALOGS} dialogs")
        for window in dialogs[-1:]:
            self._dialogs += 1
            screen.answer(window)
        return bool(dialogs)

    def open(self, address: str) -> None:
        """Ask the running program to open a document. Starting it a second time would take seconds longer."""
        escaped = re.sub(r"[\\,]", r"\\\g<0>", address)
        with socket.socket(socket.AF_UNIX) as running:
            running.connect(glob.glob(_SOCKET)[0])
            running.recv(256)
            running.sendall(os.fsencode(f"InternalIPC::Arguments0,{escaped}\0"))
            while not select.select([running], [], [], _IDLE_SECONDS)[0]:
                self._answer_dialogs()

    def await_rest(self) -> None:
        while screen.is_guest_busy(_IDLE_SECONDS) or self._answer_dialogs():
            pass


def _window_of(name: str) -> str | None:
    return next((window for window in screen.windows() if name in screen.describe(window)[0]), None)


def _read_and_close(office: _Office, path: str) -> None:
    """Page through a document and close it, since some macros wait for that."""
    office.open(Path(path).as_uri())
    office.await_rest()
    if window := _window_of(_IN_A_DOCUMENTS_TITLE):
        tell("opened", screen.describe(window)[0])
        screen.show(window)
        office.open(_AUTOMATIC_MACROS)
        office.await_rest()
        screen.close_unseen(window)
        office.await_rest()
    else:
        tell("failed", "LibreOffice did not open it")


def visit(path: str) -> None:
    office = _Office()
    tell("program", _PROGRAM, pid=office.pid)
    # The tracer follows a daemon from the moment that a process of the run may write to its memory.
    with contextlib.suppress(OSError):
        open(f"/proc/{office.pid}/mem", "rb").close()
    try:
        _read_and_close(office, path)
    except TimeoutError as error:
        tell("unfinished", str(error))
    except OSError:
        tell("failed", "LibreOffice ended by itself")
    tell("done")
    with contextlib.suppress(OSError):
        os.kill(office.pid, signal.SIGKILL)


def make_ready() -> None:
    """Have LibreOffice load Writer and Calc."""
    while not _window_of("LibreOffice"):
        time.sleep(1)
    office = _Office()
    for program in ("scalc", "swriter"):
        office.open(f"private:factory/{program}")
        office.await_rest()
        screen.press(_window_of(_IN_A_DOCUMENTS_TITLE) or "", "ctrl+w")
        office.await_rest()
