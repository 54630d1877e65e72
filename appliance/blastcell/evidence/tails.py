"""Reading segments that may still be growing. Each reader goes on from where it stopped."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from blastcell.evidence.folder import STORED_FRAME, Folder, readable_part
from blastcell.model.guest.frames import MAX_PAYLOAD, PAGE, Frame, FrameType

_FRAME_TYPES = frozenset(FrameType)
_GZIP = 16 + zlib.MAX_WBITS
_BLOCK = 16 << 10  # It expands a thousandfold at most.


class TraceTail:
    """The frames of a folder's trace."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._read: dict[Path, int] = {}

    def new_frames(self) -> Iterator[tuple[float, Frame]]:
        """Yield each complete frame that was not yielded before, with its time. A damaged frame ends its segment."""
        for path in self._folder.segments("trace"):
            with readable_part(path, self._read.setdefault(path, 0)) as segment:
                while len(header := segment.read(STORED_FRAME.size)) == STORED_FRAME.size:
                    kind, stream, length, seconds = STORED_FRAME.unpack(header)
                    if kind not in _FRAME_TYPES or length > MAX_PAYLOAD:
                        break
                    payload = segment.read(length)
                    if len(payload) < length:
                        break
                    self._read[path] += STORED_FRAME.size + length
                    yield seconds, Frame(FrameType(kind), stream, payload)


class Dump(NamedTuple):
    """The pages of one process's memory, end to end. With several vCPUs a dump may come in parts."""

    number: int
    content: bytes
    is_grown: bool  # It was the last to be given, and has more pages now.


class Page(NamedTuple):
    dump: int
    address: int
    content: bytes


class _Pages:
    """Reads the memory pages of one segment."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self._inflater = zlib.decompressobj(_GZIP)
        self._rest = b""

    def new(self) -> Iterator[Page]:
        with self._path.open("rb") as file:
            file.seek(self._offset)
            while not self._inflater.eof and (block := file.read(_BLOCK)):
                try:
                    data = self._rest + self._inflater.decompress(block)
                except zlib.error:  # Checking the digests tells of that.
                    return
                self._offset += len(block)
                whole = len(data) - len(data) % PAGE.size
                self._rest = data[whole:]
                yield from map(Page._make, PAGE.iter_unpack(data[:whole]))


def pages_in(folder: Folder) -> Iterator[Page]:
    """Yield all the memory pages of a folder, in the order in which they arrived."""
    for path in folder.segments("memory"):
        yield from _Pages(path).new()


class MemoryTail:
    """The dumps of a folder's memory."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._segments: dict[Path, _Pages] = {}
        self._number: int | None = None
        self._pages: list[bytes] = []
        self._given = 0  # of those pages

    def _give(self) -> Iterator[Dump]:
        if self._number is not None and len(self._pages) > self._given:
            is_grown = self._given > 0
            self._given = len(self._pages)
            yield Dump(self._number, b"".join(self._pages), is_grown)

    def new_dumps(self) -> Iterator[Dump]:
        """Yield each dump that has gained pages since the last call."""
        for path in self._folder.segments("memory"):
            for number, _, page in self._segments.setdefault(path, _Pages(path)).new():
                if number != self._number:
                    yield from self._give()
                    self._number = number
                    self._pages = []
                    self._given = 0
                self._pages.append(page)
        yield from self._give()
