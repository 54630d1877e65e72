"""Packets gathered into conversations, in bounded memory."""

from dataclasses import dataclass, field

from blastcell.evidence.journal import Ends
from blastcell.network._decoding._streams import MAX_STREAM_BYTES, Stream
from blastcell.network._decoding.packets import SYN, Packet

MAX_ENTRIES = 20_000  # of each kind
_MAX_HELD_BYTES = 128 << 20
_MAX_HANDSHAKES = 50_000
_DATAGRAM_OVERHEAD = 64


@dataclass(slots=True)
class Conversation:
    """A TCP connection, or all the datagrams to one address and port."""

    first: Packet
    sent: Stream | None = None
    received: Stream | None = None
    datagrams: list[bytes] = field(default_factory=list)
    clear: bytearray = field(default_factory=bytearray)  # what was sent inside TLS
    nested: bytearray = field(default_factory=bytearray)  # and inside TLS inside that
    last_time: float = 0
    size: int = 0
    cut: bool = False


class Conversations:
    def __init__(self) -> None:
        self.all: list[Conversation] = []
        self.skipped = False
        self._open: dict[tuple[object, ...], Conversation] = {}
        self._by_ends: dict[Ends, list[Conversation]] = {}
        self._first_sequences: dict[tuple[Ends, bool], int] = {}
        self._held = 0

    def _conversation(self, key: tuple[object, ...], packet: Packet) -> Conversation | None:
        if self._held > _MAX_HELD_BYTES or (key not in self._open and len(self.all) >= MAX_ENTRIES):
            self.skipped = True
            return None
        if key not in self._open:
            self._open[key] = Conversation(packet)
            self.all.append(self._open[key])
            if isinstance(key, Ends):
                self._by_ends.setdefault(key, []).append(self._open[key])
        self._open[key].last_time = packet.time
        return self._open[key]

    def _has_room(self, conversation: Conversation, size: int) -> bool:
        conversation.size += size
        conversation.cut |= conversation.size > MAX_STREAM_BYTES
        self._held += 0 if conversation.cut else size
        return not conversation.cut

    def add_datagram(self, packet: Packet) -> None:
        key = (packet.protocol, packet.address, packet.port, None)
        conversation = self._conversation(key, packet) if packet.outbound and packet.payload else None
        if conversation and self._has_room(conversation, len(packet.payload) + _DATAGRAM_OVERHEAD):
            conversation.datagrams.append(packet.payload)

    def add_segment(self, packet: Packet) -> None:
        ends = Ends(packet.address, packet.port, packet.local_port)
        if packet.flags & SYN:
            if len(self._first_sequences) >= _MAX_HANDSHAKES:
                self._first_sequences.clear()
            self._first_sequences[ends, packet.outbound] = packet.sequence + 1
            if packet.outbound:
                self._open.pop(ends, None)
        wanted = packet.payload and (packet.outbound or packet.port == 53)
        if not wanted or not (conversation := self._conversation(ends, packet)):
            return
        stream = conversation.sent if packet.outbound else conversation.received
        if stream is None:
            stream = Stream(self._first_sequences.get((ends, packet.outbound), packet.sequence))
            if packet.outbound:
                conversation.sent = stream
            else:
                conversation.received = stream
        first_byte = packet.sequence + 1 if packet.flags & SYN else packet.sequence  # SYN takes a number itself.
        self._held += stream.add(first_byte, packet.payload)
        conversation.cut |= stream.cut

    def add_clear_text(self, ends: Ends, time: float, data: bytes, *, is_nested: bool) -> None:
        """Attach decrypted data to the latest connection between these ends, since a port may be reused."""
        begun = [one for one in self._by_ends.get(ends, ()) if one.first.time <= time]
        if begun and len(text := begun[-1].nested if is_nested else begun[-1].clear) < MAX_STREAM_BYTES:
            text += data
