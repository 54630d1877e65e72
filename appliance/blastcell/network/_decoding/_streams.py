"""Putting one direction of a TCP connection back in order, in bounded memory.

dpkt has no reassembly. scapy's fills a hole with zeros, and drops what lies more than 64 KiB ahead: neither would tell
us that some of what was sent has not been read.
"""

MAX_STREAM_BYTES = 8 << 20
_SEGMENT_OVERHEAD = 128


class Stream:
    __slots__ = ("_first", "_segments", "cut")

    def __init__(self, first_sequence: int) -> None:
        self._first = first_sequence
        self._segments: dict[int, bytes] = {}
        self.cut = False

    def add(self, sequence: int, payload: bytes) -> int:
        """Return the memory that this took."""
        offset = (sequence - self._first) % 2**32
        if offset >= MAX_STREAM_BYTES:
            self.cut |= offset < 2**31
            return 0
        if len(self._segments.get(offset, b"")) >= len(payload):
            return 0
        self._segments[offset] = payload
        return len(payload) + _SEGMENT_OVERHEAD

    def data(self) -> bytes:
        """Everything up to the first hole."""
        joined = bytearray()
        for offset, payload in sorted(self._segments.items()):
            if offset > len(joined):
                break
            joined += payload[len(joined) - offset :]
        return bytes(joined)

    def has_hole(self) -> bool:
        """Whether something lies beyond what `data` gives."""
        return max(self._segments, default=0) > len(self.data())
