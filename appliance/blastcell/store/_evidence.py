"""An analysis's folder: the evidence of its run, and the reports made from it."""

import gzip
import itertools
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

from blastcell.model._errors import ApplianceError
from blastcell.model._evidence import EVIDENCE_VERSION, Bait, Event, Manifest
from blastcell.model._frames import MAX_PAYLOAD, Frame, FrameType
from blastcell.model._report import Report
from blastcell.model._trace import PAGE

_STORED = struct.Struct("<IIId")  # type, stream, length, seconds since the run began by the host's clock
_MANY_FILES = 32


def sync(path: Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def write_whole(path: Path, data: bytes) -> None:
    partial = path.with_name(f".partial-{os.urandom(8).hex()}")
    try:
        partial.write_bytes(data)
        sync(partial)
        partial.rename(path)
    finally:
        partial.unlink(missing_ok=True)
    sync(path.parent)


def append_frame(segment: BinaryIO, frame: Frame, seconds: float) -> None:
    segment.write(_STORED.pack(frame.type, frame.stream, len(frame.payload), seconds) + frame.payload)


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = path / "files"

    def segments(self, kind: str) -> list[Path]:
        """`kind` is "trace", "pcap", "journal", "memory" or "bait"."""
        return sorted(self.path.glob(f"segment-*.{kind}"))

    def new_segment(self, kind: str) -> BinaryIO:
        return (self.path / f"segment-{len(self.segments(kind)):04}.{kind}").open("xb")

    def frames(self) -> Iterator[tuple[float, Frame]]:
        """Every whole frame so far. The last segment may still be growing."""
        for path in self.segments("trace"):
            with path.open("rb") as segment:
                while len(header := segment.read(_STORED.size)) == _STORED.size:
                    kind, stream, length, seconds = _STORED.unpack(header)
                    if length > MAX_PAYLOAD or len(payload := segment.read(length)) < length:
                        break
                    yield seconds, Frame(FrameType(kind), stream, payload)

    def bait(self) -> Bait:
        path = self.path / "segment-0000.bait"
        return msgspec.json.decode(path.read_bytes(), type=Bait) if path.exists() else Bait()

    def memory_dumps(self) -> Iterator[tuple[int, bytes]]:
        """Each dump's number, and its pages end to end. With several vCPUs a dump may come in parts."""
        for number, pages in itertools.groupby(self._pages(), lambda page: page[0]):
            yield number, b"".join(content for _, _, content in pages)

    def _pages(self) -> Iterator[tuple[int, int, bytes]]:
        for path in self.segments("memory"):
            with gzip.open(path) as file:
                while len(page := file.read(PAGE.size)) == PAGE.size:
                    yield PAGE.unpack(page)

    def seal(self, manifest: Manifest) -> None:
        written = [*self.files.iterdir(), self.files, *self.path.glob("segment-*")]
        if len(written) > _MANY_FILES:
            os.sync()
        else:
            for path in written:
                sync(path)
        write_whole(self.path / "manifest.json", msgspec.json.encode(manifest))

    def manifest(self) -> Manifest | None:
        """None until the evidence is sealed."""
        try:
            document = msgspec.json.decode((self.path / "manifest.json").read_bytes())
        except FileNotFoundError:
            return None
        if document["version"] > EVIDENCE_VERSION:
            raise ApplianceError(f"This evidence has version {document['version']}. Upgrade Blastcell to read it.")
        return msgspec.convert(document, Manifest)

    def events_path(self, revision: int) -> Path:
        return self.path / f"events-{revision}.jsonl"

    def report_path(self, revision: int) -> Path:
        return self.path / f"report-{revision}.json"

    def whole_report_path(self, revision: int) -> Path:
        """Exists only when one of the report's lists was capped."""
        return self.path / f"whole-{revision}.json"

    def report(self, revision: int, *, whole: bool = False) -> Report:
        uncapped = self.whole_report_path(revision)
        path = uncapped if whole and uncapped.exists() else self.report_path(revision)
        return msgspec.json.decode(path.read_bytes(), type=Report)

    def events(self, revision: int, after: int = 0) -> Iterator[Event]:
        """An event's id is its line number."""
        with self.events_path(revision).open("rb") as lines:
            # A stage that failed may have left half a line. The report has a gap for that.
            whole = (line for line in itertools.islice(lines, after, None) if line.endswith(b"\n"))
            yield from map(msgspec.json.Decoder(Event).decode, whole)
