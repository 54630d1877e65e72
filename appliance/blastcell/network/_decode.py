"""The traffic stage: from a run's capture to its DNS queries, connections and HTTP requests."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from blastcell.model._display import shorten, to_text
from blastcell.model._evidence import Traffic
from blastcell.model._report import DnsQuery, Gap, HttpRequest, Network
from blastcell.network._endpoints import Endpoints
from blastcell.network._packets import SYN, Packet
from blastcell.network._protocols import DnsMessage, Request, dns_message, dns_messages, http_requests
from blastcell.network._streams import Stream

_MAX_ENTRIES = 20_000  # of each kind
_MAX_HELD_BYTES = 128 << 20
_MAX_BODY_SHOWN = 16384
_MAX_HANDSHAKES = 50_000


@dataclass(slots=True)
class _Conversation:
    first: Packet
    sent: Stream | None = None
    received: Stream | None = None


class _Decoder:
    def __init__(self) -> None:
        self.endpoints = Endpoints()
        self.queries: dict[tuple[str, str], DnsQuery] = {}
        self.requests: list[HttpRequest] = []
        self.conversations: list[_Conversation] = []
        self.skipped = False
        self._open: dict[tuple[str, int, int], _Conversation] = {}
        self._first_sequences: dict[tuple[str, int, int, bool], int] = {}
        self._held = 0
        self._datagrams: set[bytes] = set()

    def _has_room(self, entries: int) -> bool:
        self.skipped |= entries >= _MAX_ENTRIES
        return entries < _MAX_ENTRIES

    def add(self, packet: Packet) -> None:
        self.endpoints.add(packet)
        if packet.protocol == "tcp":
            self._add_segment(packet)
        elif packet.protocol == "udp" and packet.port == 53:
            without_id = packet.payload[2:600]
            if without_id not in self._datagrams and self._has_room(len(self._datagrams) // 2):
                self._datagrams.add(without_id)
                if message := dns_message(packet.payload):
                    self.add_dns(message, packet)

    def _add_segment(self, packet: Packet) -> None:
        key = (packet.address, packet.port, packet.local_port)
        if packet.flags & SYN:
            if len(self._first_sequences) >= _MAX_HANDSHAKES:
                self._first_sequences.clear()
            self._first_sequences[*key, packet.outbound] = packet.sequence + 1
            if packet.outbound:
                self._open.pop(key, None)
        if not packet.payload or not (packet.outbound or packet.port == 53):
            return
        if self._held > _MAX_HELD_BYTES or not (key in self._open or self._has_room(len(self.conversations))):
            self.skipped = True
            return
        if key not in self._open:
            self._open[key] = _Conversation(packet)
            self.conversations.append(self._open[key])
        conversation, side = self._open[key], "sent" if packet.outbound else "received"
        if getattr(conversation, side) is None:
            setattr(conversation, side, Stream(self._first_sequences.get((*key, packet.outbound), packet.sequence)))
        self._held += getattr(conversation, side).add(packet.sequence + (packet.flags & SYN > 0), packet.payload)

    def add_dns(self, message: DnsMessage, packet: Packet) -> None:
        key = (message.name, message.type)
        if key in self.queries:
            self.queries[key] = replace(self.queries[key], answers=self.queries[key].answers or message.answers)
        elif self._has_room(len(self.queries)):
            self.queries[key] = DnsQuery(*key, message.answers, packet.address, packet.time, packet.local_port)

    def add_request(self, request: Request, packet: Packet) -> None:
        if not self._has_room(len(self.requests)):
            return
        address = f"[{packet.address}]" if ":" in packet.address else packet.address
        host = request.header("host") or (address if packet.port == 80 else f"{address}:{packet.port}")
        url = f"http://{host}{request.target}" if request.target.startswith("/") else request.target
        body = shorten(to_text(request.body[: _MAX_BODY_SHOWN + 1]), _MAX_BODY_SHOWN)
        where = (packet.address, packet.port, packet.time, packet.local_port)
        self.requests.append(HttpRequest(request.method, url, body, request.headers, *where))


def decode_traffic(packets: Iterable[Packet]) -> Traffic:
    decoder = _Decoder()
    for packet in packets:
        decoder.add(packet)
    for conversation in decoder.conversations:
        sent, received = (side.data() if side else b"" for side in (conversation.sent, conversation.received))
        if conversation.first.port == 53:
            for message in (*dns_messages(sent), *dns_messages(received)):
                decoder.add_dns(message, conversation.first)
        for request in http_requests(sent):
            decoder.add_request(request, conversation.first)
    hosts = {answer: query.name for query in decoder.queries.values() for answer in query.answers}
    network = Network(
        tuple(decoder.queries.values()), tuple(decoder.endpoints.connections(hosts)), tuple(decoder.requests)
    )
    gaps = []
    if decoder.skipped:
        gaps.append(Gap("traffic_skipped", "There was too much traffic to decode it all. The pcap has the rest.", True))
    if any(conversation.sent and conversation.sent.cut for conversation in decoder.conversations):
        gaps.append(Gap("stream_cut", "Only the first 8 MiB of each connection was decoded.", False))
    return Traffic(network, tuple(gaps))
