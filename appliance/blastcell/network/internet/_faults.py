"""Recording the simulated internet's own faults, so that a sample which got no answer is not taken for clean."""

import asyncio
import contextlib
import errno
import logging
import socket
import ssl
import time

from blastcell.evidence.journal import Ends, Note
from blastcell.network.internet.world import World

NOWHERE = Ends("0.0.0.0", 0, 0)
_TICK_SECONDS = 0.5
_STALL_SECONDS = 3
# How connections end when the guest hangs up or falls silent.
_ORDINARY = (ConnectionError, TimeoutError, ssl.SSLZeroReturnError, ssl.SSLEOFError, asyncio.CancelledError)
_MAX_NOTES = 100


class Faults(logging.Handler):
    """Records faults. It is also a log handler, because asyncio and the mail and FTP servers only log theirs."""

    def __init__(self, world: World) -> None:
        super().__init__(logging.ERROR)
        self._world = world
        self._noted: set[tuple[Note, str]] = set()

    def _note(self, note: Note, ends: Ends, text: str) -> None:
        if (note, text) not in self._noted and len(self._noted) < _MAX_NOTES:
            self._noted.add((note, text))
            self._world.note(note, ends, text[:300].encode(errors="replace"))

    def raised(self, error: BaseException, ends: Ends) -> None:
        """Note what ended a connection, unless that was the guest's own doing."""
        if isinstance(error, BaseExceptionGroup):
            for inner in error.exceptions:
                self.raised(inner, ends)
        elif isinstance(error, _ORDINARY) or getattr(error, "errno", None) == errno.ENOTCONN:
            return
        elif isinstance(error, ssl.SSLError):
            self._note(Note.REFUSED, ends, self._world.host(ends, 443))
        else:
            self._note(Note.FAULT, ends, f"A handler raised {error!r}.")

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            self.raised(record.exc_info[1], NOWHERE)

    async def watch_for_stalls(self) -> None:
        while True:
            before = time.monotonic()
            await asyncio.sleep(_TICK_SECONDS)
            if (stalled := time.monotonic() - before) > _STALL_SECONDS * self._world.time_scale:
                self._note(Note.FAULT, NOWHERE, f"It stalled for {stalled:.0f} s.")


def answer_pings(pipeline: socket.socket) -> None:
    """Echo what the pipeline sends, from the loop that serves the guest. An echo shows that the loop still turns."""
    loop = asyncio.get_running_loop()

    def echo() -> None:
        with contextlib.suppress(OSError):
            if ping := pipeline.recv(256):
                pipeline.send(ping)
                return
        loop.remove_reader(pipeline)

    loop.add_reader(pipeline, echo)
