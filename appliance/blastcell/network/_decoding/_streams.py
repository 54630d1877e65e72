"""Putting one direction of a TCP connection back in order, in bounded memory.

scapy's reassembly fills a hole with zeros and drops what lies over 64 KiB ahead, so it would hide unread data.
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
        """Add a segment, and return the memory that this took."""
        offset = (sequence - self._first) % 2**32
        if offset >= MAX_STREAM_BYTES:
            self.cut |= offset < 2**31
            return 0
        if len(self._segments.get(offset, b"")) >= len(payload):
            return 0
        self._segments[offset] = payload
        return len(payload) + _SEGMENT_OVERHEAD

    def data(self) -> bytes:
        """Return everything up to the first hole."""
        joined = bytearray()
        for offset, payload in sorted(self._segments.items()):
            if offset > len(joined):
                break
            joined += payload[len(joined) - offset :]
        return bytes(joined)

    def has_hole(self) -> bool:
        """Tell whether any data lies beyond a hole."""
        return max(self._segments, default=0) > len(self.data())
