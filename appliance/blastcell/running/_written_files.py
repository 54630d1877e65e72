"""Receiving the files that a run writes. Content within the limits is stored, and the rest is only scanned."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import msgspec

from blastcell.config.settings import Limits
from blastcell.evidence.blobs import BlobWriter
from blastcell.evidence.folder import Folder
from blastcell.evidence.folders import Folders
from blastcell.guest.agent import FloodError, ProtocolError
from blastcell.model.errors import ApplianceError
from blastcell.model.evidence import KeptFile
from blastcell.model.guest.frames import FILE_BEGIN, Frame, FrameType
from blastcell.model.results import gaps
from blastcell.model.results.report import Gap

# Gives the ids of the rules that match each piece.
ScanPieces = Callable[[Sequence[bytes]], list[list[str]]]

_PIECE_BYTES = 8 << 20
_OVERLAP_BYTES = 64 << 10  # so that a match across two pieces is whole in one
_BATCH_BYTES = 32 << 20
_BATCH_PIECES = 2000
_MAX_MATCHED_PIECES = 64
_LARGEST_SIZE = 2**53


@dataclass
class _Arriving:
    """A file that is arriving. Its start goes into `blob` if there is room, and the rest into `passing`."""

    device: int
    inode: int
    size: int
    blob: BlobWriter | None
    received: int = 0
    passing: bytearray = field(default_factory=bytearray)
    has_new_bytes: bool = False


class WrittenFiles:
    """Stores or scans written files. A scanned piece is stored too if it is the first to match some rule."""

    def __init__(
        self, folders: Folders, folder: Folder, limits: Limits, scan_pieces: ScanPieces, note: Callable[[Frame], None]
    ) -> None:
        self._folders = folders
        self._folder = folder
        self._limits = limits
        self._scan_pieces = scan_pieces
        self._note = note
        self._file: _Arriving | None = None
        self._waiting: list[bytes] = []
        self._waiting_bytes = 0
        self._matched_rules: set[str] = set()
        self._matched_pieces = 0
        self._sent_files = 0
        self._sent_bytes = 0
        self._kept_files = 0
        self._kept_bytes = 0
        self._cut_files = 0
        self._has_failed_to_scan = False
        self._passed_of_the_sample = 0
        self.come_out_of_the_sample = False  # Those that arrive now do, and the sample itself is kept.

    def take(self, frame: Frame) -> None:
        """Take one frame of a file. Raise ProtocolError if frames are out of order, or exceed the limits."""
        if (frame.type == FrameType.FILE_BEGIN) != (self._file is None):
            raise ProtocolError("The guest sent a file's frames out of order.")
        if self._file is None:
            self._file = self._begin(frame.payload)
        elif frame.type == FrameType.FILE_DATA:
            self._add(self._file, frame.payload)
        else:
            self._end(self._file)
            self._file = None

    def _begin(self, payload: bytes) -> _Arriving:
        limits = self._limits
        inode, size, device, _ = FILE_BEGIN.unpack(payload)
        self._sent_files += 1
        if self._sent_files > limits.sent_files:
            raise FloodError("The guest sent more files than it was allowed to.")
        to_keep = min(size, limits.kept_file_mib << 20)
        fits = self._kept_files < limits.kept_files and self._kept_bytes + to_keep <= limits.kept_total_mib << 20
        if self.come_out_of_the_sample and not self._leaves_room(size):
            self._passed_of_the_sample += 1
            return _Arriving(device, inode, size, None)
        if not fits:
            return _Arriving(device, inode, size, None)
        self._kept_files += 1
        self._kept_bytes += to_keep
        return _Arriving(device, inode, size, self._folders.writer(self._folder))

    def _leaves_room(self, size: int) -> bool:
        """Tell whether storing this file whole leaves half of each limit for what the run will write."""
        limits = self._limits
        has_bytes_left = 2 * (self._kept_bytes + size) <= limits.kept_total_mib << 20
        return has_bytes_left and size <= limits.kept_file_mib << 20 and 2 * self._kept_files < limits.kept_files

    def _add(self, file: _Arriving, data: bytes) -> None:
        file.received += len(data)
        self._sent_bytes += len(data)
        if file.received > file.size or self._sent_bytes > self._limits.sent_total_mib << 20:
            raise FloodError("The guest sent more file content than it was allowed to.")
        if file.blob:
            kept = data[: (self._limits.kept_file_mib << 20) - file.blob.size]
            data = data[len(kept) :]
            if kept:
                file.blob.write(kept)
                file.passing[:] = kept[-_OVERLAP_BYTES:]
        if data:
            file.passing += data
            file.has_new_bytes = True
        if len(file.passing) >= _PIECE_BYTES:
            self._pass_on(file)

    def _end(self, file: _Arriving) -> None:
        if file.has_new_bytes:
            self._pass_on(file)
        if file.blob:
            if file.blob.size < file.size:
                self._cut_files += 1
            self._tell(FrameType.KEPT, file, file.blob.size, file.blob.keep())

    def _tell(self, kind: FrameType, file: _Arriving, length: int, digest: str) -> None:
        facts = KeptFile(file.device, file.inode, min(file.size, _LARGEST_SIZE), length, digest)
        self._note(Frame(kind, 0, msgspec.json.encode(facts)))

    def _pass_on(self, file: _Arriving) -> None:
        piece = bytes(file.passing)
        del file.passing[:-_OVERLAP_BYTES]
        file.has_new_bytes = False
        self._tell(FrameType.PASSED, file, len(piece), hashlib.sha256(piece).hexdigest())
        self._waiting.append(piece)
        self._waiting_bytes += len(piece)
        if self._waiting_bytes >= _BATCH_BYTES or len(self._waiting) >= _BATCH_PIECES:
            self.scan_waiting()

    def scan_waiting(self) -> None:
        """Scan the pieces that have gathered."""
        pieces = self._waiting
        self._waiting = []
        self._waiting_bytes = 0
        try:
            matches = self._scan_pieces(pieces) if pieces else []
        except ApplianceError:
            self._has_failed_to_scan = True
            return
        for piece, rules in zip(pieces, matches, strict=False):
            if not self._matched_rules.issuperset(rules) and self._matched_pieces < _MAX_MATCHED_PIECES:
                self._matched_rules.update(rules)
                self._matched_pieces += 1
                self._folders.keep(self._folder, piece)

    def close(self) -> None:
        """Scan what remains, and drop any file that the guest did not finish sending."""
        if self._file and self._file.blob:
            self._file.blob.discard()
        try:
            self.scan_waiting()
        except OSError:  # A piece that matched could not be kept.
            self._has_failed_to_scan = True

    def gaps(self, never_sent: int) -> list[Gap]:
        """Return the gaps for files that were not stored. `never_sent` counts those that the agent could not send."""
        limits = self._limits
        scanned = "Scanning the rest failed." if self._has_failed_to_scan else "The rest was scanned as it passed."
        found = []
        if self._passed_of_the_sample and self._has_failed_to_scan:
            found.append(gaps.SCAN_FAILED.gap("Not all of the image's files were scanned."))
        elif self._passed_of_the_sample:
            found.append(gaps.LAYERS_NOT_KEPT.gap(f"This affects {self._passed_of_the_sample:,} files."))
        if passed := self._sent_files - self._kept_files - self._passed_of_the_sample:
            caps = f"{limits.kept_files:,} files and {limits.kept_total_mib} MiB"
            found.append(gaps.FILES_NOT_KEPT.gap(f"{passed:,} came after the first {caps}. {scanned}"))
        if never_sent:
            found.append(gaps.FILES_NOT_KEPT.gap(f"{never_sent:,} were not scanned either."))
        if self._cut_files:
            found.append(gaps.FILES_CUT.gap(f"{self._cut_files:,} had over {limits.kept_file_mib} MiB. {scanned}"))
        return found
