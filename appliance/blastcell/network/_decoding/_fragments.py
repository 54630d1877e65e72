"""Joining the fragments of IP datagrams, in bounded memory."""

from blastcell.network._decoding._streams import Stream

_MAX_HELD_BYTES = 16 << 20


class Fragments:
    def __init__(self) -> None:
        self._pieces: dict[bytes, Stream] = {}
        self._lengths: dict[bytes, int] = {}
        self._held: dict[bytes, int] = {}
        self._held_in_all = 0
        self._dropped = 0

    @property
    def unfinished(self) -> int:
        """Return how many datagrams were never completed."""
        return len(self._pieces) + self._dropped

    def add(self, datagram: bytes, offset: int, data: bytes, *, is_last: bool) -> bytes | None:
        """Add a fragment, and return the payload once it is complete. `datagram` identifies the datagram."""
        if self._held_in_all > _MAX_HELD_BYTES:
            self._dropped += 1
            return None
        pieces = self._pieces.setdefault(datagram, Stream(0))
        taken = pieces.add(offset, data)
        self._held[datagram] = self._held.get(datagram, 0) + taken
        self._held_in_all += taken
        if is_last:
            self._lengths[datagram] = offset + len(data)
        if datagram not in self._lengths or len(payload := pieces.data()) < self._lengths[datagram]:
            return None
        del self._pieces[datagram], self._lengths[datagram]
        self._held_in_all -= self._held.pop(datagram)
        return payload
