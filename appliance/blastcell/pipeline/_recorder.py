"""Writing the agent's frames into the evidence, within limits, and keeping track of what they say about the run."""

import contextlib
import gzip
import time
from collections import Counter
from typing import BinaryIO

import msgspec

from blastcell.config._settings import Limits
from blastcell.guest._agent import ProtocolError, number
from blastcell.model._evidence import Command, KeptFile
from blastcell.model._frames import FILE_BEGIN, HEARTBEAT, Frame, FrameType
from blastcell.model._report import Gap
from blastcell.model._trace import PAGE, QUOTA_BYTES
from blastcell.store._blobs import BlobWriter
from blastcell.store._evidence import Folder, append_frame
from blastcell.store._folders import Folders

# The tracer keeps to its quotas. This is the backstop against a guest that does not.
_MAX_TRACE_BYTES = sum(QUOTA_BYTES.values()) * 5 // 4
_FRAME_OVERHEAD = 64
_LARGEST_COUNT = 2**53


class FloodError(ProtocolError):
    pass


class Recorder:
    def __init__(self, folders: Folders, folder: Folder, segment: BinaryIO, limits: Limits) -> None:
        self._folders, self._folder, self._segment, self._limits = folders, folder, segment, limits
        self._began = time.monotonic()
        self._room = _MAX_TRACE_BYTES
        self._memory_room = (limits.memory_scan_mib + 1) << 20
        self._memory: gzip.GzipFile | None = None
        self._opened = contextlib.ExitStack()
        self._output: Counter[tuple[FrameType, int]] = Counter()
        self._file: tuple[BlobWriter, bytes] | None = None
        self._kept_files = self._kept_bytes = self._cut_files = self._missed_files = self._pulse = 0
        self.began_at = time.time()
        self.last_sign_of_life = self._began
        self.lost_events = 0
        self.live_threads = 1
        self.answers: dict[tuple[FrameType, int], int] = {}  # by type and stream; only for commands that were noted
        self._streams: set[int] = set()
        self._unrecorded: set[int] = set()
        self._logs: set[int] = set()  # streams whose output is evidence of its own, under the trace's limit
        self.halt_command: int | None = None
        self.finished = False

    def expect(self, stream: int, command: Command | None = None, *, output: bool = True) -> None:
        self._streams.add(stream)
        if not output:
            self._unrecorded.add(stream)
        if command and command.role == "wine log":
            self._logs.add(stream)
        if command:
            self._write(Frame(FrameType.COMMAND, stream, msgspec.json.encode(command)))

    def _write(self, frame: Frame) -> None:
        self._room -= len(frame.payload) + _FRAME_OVERHEAD
        if self._room < 0:
            raise FloodError(f"The guest sent more than {_MAX_TRACE_BYTES >> 20} MiB of events.")
        append_frame(self._segment, frame, time.monotonic() - self._began)

    def record(self, frame: Frame) -> None:
        match frame.type:
            case FrameType.EVENTS:
                self._write(frame)
            case FrameType.STDOUT if frame.stream in self._logs:
                self._write(frame)
            case FrameType.STDOUT | FrameType.STDERR if frame.stream in self._unrecorded:
                pass
            case FrameType.MEMORY:
                self._record_memory(frame.payload)
            case FrameType.STDOUT | FrameType.STDERR if frame.stream in self._streams:
                room = (self._limits.output_kib << 10) - self._output[frame.type, frame.stream]
                self._output[frame.type, frame.stream] += len(frame.payload)
                if room > 0:
                    self._write(Frame(frame.type, frame.stream, frame.payload[:room]))
            case FrameType.FILE_BEGIN | FrameType.FILE_DATA | FrameType.FILE_END:
                self._record_file(frame)
            case FrameType.HEARTBEAT | FrameType.FINISHED:
                self._record_heartbeat(frame)
            case FrameType.HALT:
                self.halt_command = number(frame) & 0xFFFFFFFF
                self._write(frame)
            case _ if frame.stream in self._streams:
                self.answers[frame.type, frame.stream] = number(frame)
                self._write(frame)

    def _record_memory(self, pages: bytes) -> None:
        self.last_sign_of_life = time.monotonic()
        self._memory_room -= len(pages)
        if self._memory_room < 0 or len(pages) % PAGE.size:
            raise FloodError("The guest sent more memory than it was allowed to, or not in whole pages.")
        if self._memory is None:
            segment = self._opened.enter_context(self._folder.new_segment("memory"))
            self._memory = self._opened.enter_context(gzip.GzipFile("", "wb", 1, segment, 0))
        self._memory.write(pages)

    def _record_heartbeat(self, frame: Frame) -> None:
        _, pulse, lost, missed, self.live_threads = HEARTBEAT.unpack(frame.payload)
        # The agent's own system calls drive the pulse, so a heartbeat without it means a tracer that has stopped.
        if pulse != self._pulse:
            self._pulse, self.last_sign_of_life = pulse, time.monotonic()
        self.lost_events = min(max(self.lost_events, lost), _LARGEST_COUNT)
        self._missed_files = max(self._missed_files, missed)
        self.finished |= frame.type == FrameType.FINISHED and frame.stream in self._streams
        self._write(frame)
        self._segment.flush()

    def _record_file(self, frame: Frame) -> None:
        limits = self._limits
        self.last_sign_of_life = time.monotonic()  # Large files keep the agent too busy for heartbeats.
        if (frame.type == FrameType.FILE_BEGIN) != (self._file is None):
            raise ProtocolError("The guest sent a file's frames out of order.")
        if self._file is None:
            self._kept_files += 1
            self._file = self._folders.writer(self._folder), frame.payload
        blob, begin = self._file
        if frame.type == FrameType.FILE_DATA:
            self._kept_bytes += len(frame.payload)
            blob.write(frame.payload)
        if (
            self._kept_files > limits.kept_files
            or self._kept_bytes > limits.kept_total_mib << 20
            or blob.size > limits.kept_file_mib << 20
        ):
            raise FloodError("The guest sent more file content than it was allowed to.")
        if frame.type == FrameType.FILE_END:
            inode, size, device, _ = FILE_BEGIN.unpack(begin)
            self._cut_files += blob.size < size
            kept = KeptFile(device, inode, min(size, _LARGEST_COUNT), blob.size, blob.keep())
            self._file = None
            self._write(Frame(FrameType.KEPT, 0, msgspec.json.encode(kept)))

    def flush(self) -> None:
        """For readers of evidence that is still growing."""
        self._segment.flush()
        if self._memory:
            self._memory.flush()

    def close(self) -> list[Gap]:
        self._opened.close()
        if self._file:
            self._file[0].discard()
        return self.gaps()

    def gaps(self) -> list[Gap]:
        """What was lost or cut."""
        limits, gaps = self._limits, []
        if self.lost_events:
            gaps.append(Gap("lost_events", f"{self.lost_events:,} events were lost: the sample made too many.", True))
        if self._missed_files:
            most = f"{limits.kept_files:,} files and {limits.kept_total_mib} MiB"
            gaps.append(Gap("files_not_kept", f"{self._missed_files:,} written files were not kept ({most}).", False))
        if self._cut_files:
            message = f"Only the first {limits.kept_file_mib} MiB of {self._cut_files:,} written files was kept."
            gaps.append(Gap("files_cut", message, False))
        if max(self._output.values(), default=0) > limits.output_kib << 10:
            gaps.append(Gap("output_cut", f"Only the first {limits.output_kib} KiB of output was kept.", False))
        return gaps
