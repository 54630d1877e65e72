"""The pipeline's side of a confined job. Everything that parses a sample's bytes runs this way."""

import contextlib
import os
import socket
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import BinaryIO, TypeVar

import msgspec

from blastcell.confinement._messages import ChildKind, Request, await_reply, has_hung_up, send
from blastcell.confinement._spawner import Spawner
from blastcell.evidence._folder import Folder
from blastcell.model._errors import ApplianceError
from blastcell.service._metrics import STAGE_SECONDS

T = TypeVar("T")
_MAX_RESULT_BYTES = 256 << 20


def memory_file(data: bytes = b"") -> BinaryIO:
    file = open(os.memfd_create("job"), "w+b")  # noqa: SIM115 - the caller closes it
    file.write(data)
    file.seek(0)
    return file


class Jails:
    """Each child does one job and dies."""

    def __init__(self, launcher: Spawner, seconds: float) -> None:
        self._launcher, self._seconds = launcher, seconds
        self._spares: defaultdict[ChildKind, list[socket.socket]] = defaultdict(list)
        self._lock = threading.Lock()

    def launcher_has_died(self) -> bool:
        return self._launcher.has_died()

    def prepare(self, wanted: Mapping[ChildKind, int]) -> None:
        """Have this many of each kind confined and waiting."""
        with self._lock:
            for kind, count in wanted.items():
                while len(self._spares[kind]) < count:
                    self._spares[kind].append(self._launcher.spawn(Request(kind)))

    def _take(self, kind: ChildKind) -> socket.socket:
        with self._lock:
            while self._spares[kind]:
                if not has_hung_up(spare := self._spares[kind].pop(0)):
                    return spare
                spare.close()
        return self._launcher.spawn(Request(kind))

    def run(
        self, kind: ChildKind, job: object, shape: type[T], folder: Folder | None, files: Sequence[BinaryIO] = ()
    ) -> T:
        """Raises ApplianceError if the child fails, dies, or outlives its time."""
        with contextlib.ExitStack() as opened:
            opened.enter_context(STAGE_SECONDS.labels(kind).time())
            child = opened.enter_context(self._take(kind))
            request = opened.enter_context(memory_file(msgspec.json.encode(job)))
            result = opened.enter_context(memory_file())
            folder_fd = os.open(folder.path if folder else os.devnull, os.O_RDONLY)
            opened.callback(os.close, folder_fd)
            with contextlib.suppress(OSError):  # If the child is dead, waiting for its reply says why.
                send(child, "job", [request.fileno(), result.fileno(), folder_fd, *(file.fileno() for file in files)])
            await_reply(child, f"The {kind} process", self._seconds)
            answer = os.pread(result.fileno(), min(os.fstat(result.fileno()).st_size, _MAX_RESULT_BYTES), 0)
        try:
            return msgspec.json.decode(answer, type=shape)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise ApplianceError(f"The {kind} process gave an invalid answer: {error}") from error
