"""Text that was only ever in a pipe: what a decoder put out, and what an interpreter was given to run."""

import re
from dataclasses import dataclass, field

from blastcell.behaviour._state.events import EventLog
from blastcell.behaviour._state.processes import Task
from blastcell.behaviour._text_files import is_text
from blastcell.model.display import to_text
from blastcell.model.results.report import Decoded

_DECODER = re.compile(
    r"(busybox )?(base(32|64) (\S+ )*(-\w*[dD]|--dec)|xxd (\S+ )*-\w*r|openssl .* -d\b|rev$|uudecode)"
)
_MAX_BYTES = 256 << 10
_MAX_PIPES = 50_000
_MAX_SHOWN = 100


@dataclass(slots=True)
class _Pipe:
    writer: Task
    time: float
    decoded: bool
    data: bytearray = field(default_factory=bytearray)


def _decodes(task: Task) -> bool:
    return bool(task.argv and _DECODER.match(" ".join((task.argv[0].rpartition("/")[2], *task.argv[1:16]))[:500]))


class Pipes:
    def __init__(self) -> None:
        self._pipes: dict[int, _Pipe] = {}
        self._readers: dict[int, Task] = {}
        self._writers: dict[int, Task] = {}

    def opened_to_write(self, inode: int, task: Task) -> None:
        if len(self._writers) < _MAX_PIPES:
            self._writers[inode] = task

    def read(self, inode: int, time: float, data: bytes) -> None:
        """Record data read from a pipe. What splice or writev put in is visible only at this end."""
        if writer := self._writers.get(inode):
            self.written(inode, writer, time, data)

    def written(self, inode: int, task: Task, time: float, data: bytes) -> None:
        if inode not in self._pipes and len(self._pipes) < _MAX_PIPES:
            self._pipes[inode] = _Pipe(task, time, decoded=False)
        if (pipe := self._pipes.get(inode)) and len(pipe.data) < _MAX_BYTES:
            # As in `base64 -d | gunzip | sh`, where the decoder is not the last.
            source = self._pipes.get(task.stdin.inode) if task.stdin and task.stdin.path == "pipe" else None
            pipe.decoded |= _decodes(task) or bool(source and source.decoded and not task.is_interpreter)
            pipe.data += data

    def read_as_code(self, inode: int, interpreter: Task) -> None:
        self._readers.setdefault(inode, interpreter)

    def report(self, log: EventLog) -> tuple[Decoded, ...]:
        shown = []
        for inode, pipe in self._pipes.items():
            reader = self._readers.get(inode)
            if not (reader or pipe.decoded) or not is_text(bytes(pipe.data[:4096])):
                continue
            text = to_text(bytes(pipe.data))
            writer = pipe.writer.path.rpartition("/")[2]
            if reader and pipe.decoded:
                log.add(pipe.time, reader, "script", "standard input", "ok", {"origin": "decoded"})
            task, action = (reader, "piped") if reader else (pipe.writer, "decode")
            event = log.add(pipe.time, task, action, "a pipe", "ok", {"text": text})
            source = f"{writer}, into {reader.path.rpartition('/')[2]}" if reader else writer
            shown.append(Decoded(source, text, task.id, event.id if event else None))
        return tuple(shown[:_MAX_SHOWN])
