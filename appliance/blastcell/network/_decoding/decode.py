"""The traffic stage: from a run's capture and the simulated internet's journal to what was sent, and to whom."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from blastcell.evidence.journal import JournalEntry, Note
from blastcell.model.display import defang, one_line, shorten, some_of, to_text
from blastcell.model.evidence import Secret, Traffic
from blastcell.model.machine import FTP_DATA_PORTS
from blastcell.model.results import gaps
from blastcell.model.results import report as model
from blastcell.model.results.proofs import Whole
from blastcell.network import _signatures as signatures
from blastcell.network._decoding._client_data import read_client_data
from blastcell.network._decoding._conversations import MAX_ENTRIES, Conversation, Conversations
from blastcell.network._decoding._endpoints import Endpoints
from blastcell.network._decoding._leaks import LeakFinder
from blastcell.network._decoding._protocols import DnsMessage, ParsedRequest, dns_message, dns_messages
from blastcell.network._decoding._quic import quic_hellos
from blastcell.network._decoding._unreadable import unreadable_bytes
from blastcell.network._decoding.dns_over_https import asked_in
from blastcell.network._decoding.foreign_captures import ForeignCapture
from blastcell.network._decoding.packets import Dissector, Packet
from blastcell.network.internet.names import address_for

_MAX_SHOWN = 16384
_NTP = 123
_LONG_LABEL = 8
_MAX_FAULTS = 3


def _shown(data: bytes) -> str:
    return shorten(to_text(data[: _MAX_SHOWN + 1]), _MAX_SHOWN)


def _tftp_transcript(datagrams: list[bytes]) -> bytes:
    def part(datagram: bytes) -> bytes:
        if request := signatures.TFTP_REQUEST.match(datagram):
            return (b"GET %s\n" if request[1] == b"\1" else b"PUT %s\n") % request[2]
        return datagram[4:] if datagram.startswith(b"\0\3") else b""

    return b"".join(map(part, dict.fromkeys(datagrams)))


class _Decoder:
    def __init__(self, secrets: Sequence[Secret], identity: Sequence[Secret], endpoints: Endpoints) -> None:
        self.endpoints = endpoints
        self.conversations = Conversations()
        self.finder = LeakFinder((*secrets, *identity))
        self.unreadable: dict[tuple[str, int, int], model.Unreadable] = {}
        self.queries: dict[tuple[str, str], model.DnsQuery] = {}
        self.requests: list[model.HttpRequest] = []
        self.hellos: list[model.TlsHello] = []
        self.messages: list[model.Message] = []
        self.downloads: dict[str, model.Download] = {}
        self.leaks: dict[tuple[Secret, str, int], model.Leak] = {}
        self.hosts: dict[str, str] = {}
        self.skipped = False
        self._datagrams: set[bytes] = set()
        self._dns_servers: set[tuple[str, int]] = set()
        self._ftp_servers: set[str] = set()
        self._latest_url = ""
        self._faults: list[str] = []
        self._not_fetched: dict[str, None] = {}
        self._refusing: list[str] = []
        self._unread_streams = 0

    def _has_room(self, entries: int) -> bool:
        self.skipped |= entries >= MAX_ENTRIES
        return entries < MAX_ENTRIES

    def add_packet(self, packet: Packet) -> None:
        self.endpoints.add(packet)
        if packet.protocol == "tcp":
            self.conversations.add_segment(packet)
        elif not (packet.protocol == "udp" and self._take_as_dns(packet)):
            self.conversations.add_datagram(packet)

    def _take_as_dns(self, packet: Packet) -> bool:
        server = (packet.address, packet.port)
        if not (signatures.DNS_QUERY.match(packet.payload) or packet.port == 53 or server in self._dns_servers):
            return False
        without_id = packet.payload[2:600]
        if without_id in self._datagrams or not self._has_room(len(self._datagrams) // 2):
            return True
        if not (message := dns_message(packet.payload)):
            return False
        self._datagrams.add(without_id)
        self._dns_servers.add(server)
        self._add_dns(message, packet)
        return True

    def _add_dns(self, message: DnsMessage, packet: Packet) -> None:
        key = (message.name, message.type)
        self.hosts |= dict.fromkeys(message.answers, message.name)
        if key in self.queries:
            self.queries[key] = replace(self.queries[key], answers=self.queries[key].answers or message.answers)
        elif self._has_room(len(self.queries)):
            self.queries[key] = model.DnsQuery(
                *key, message.answers, packet.address, packet.time, packet.local_port, port=packet.port
            )

    def add_entry(self, entry: JournalEntry) -> None:
        if entry.note in (Note.CLEAR, Note.NESTED):
            self.conversations.add_clear_text(entry.ends, entry.time, entry.data, is_nested=entry.note == Note.NESTED)
        elif entry.note == Note.FAULT:
            self._faults.append(one_line(to_text(entry.data), 300))
        elif entry.note == Note.REFUSED:
            self._refusing.append(to_text(entry.data))
        elif entry.note == Note.NOT_FETCHED:
            self._not_fetched[defang(one_line(to_text(entry.data), 400))] = None
        elif entry.note == Note.DIGEST:
            if latest := self.downloads.get(self._latest_url):
                self.downloads[latest.url] = replace(latest, sha256=entry.data[:32].hex())
        elif entry.note != Note.KEYS and self._has_room(len(self.downloads)):
            url = _shown(entry.data)
            (address, port, local_port) = entry.ends
            self._latest_url = url
            is_live = entry.note == Note.LIVE
            is_real = is_live or entry.note == Note.STAGED
            self.downloads.setdefault(
                url, model.Download(url, is_real, address, port, entry.time, local_port, live=is_live)
            )

    def _add_request(self, request: ParsedRequest, packet: Packet, scheme: str, target: str) -> None:
        address = f"[{packet.address}]" if ":" in packet.address else packet.address
        host = request.header("host") or target or (address if packet.port in (80, 443) else f"{address}:{packet.port}")
        url = f"{scheme}://{host}{request.target}" if request.target.startswith("/") else request.target
        if self._has_room(len(self.requests)):
            self.requests.append(
                model.HttpRequest(request.method, url, _shown(request.body), request.headers, *_where(packet))
            )
        if (asked := asked_in(url, request.body)) and (message := dns_message(asked.message)):
            self._add_hidden_dns(message, packet)
        if request.header("transfer-encoding"):
            self._look_for_leaks(request.body, packet, target)

    def _add_hidden_dns(self, message: DnsMessage, packet: Packet) -> None:
        """Record a query that was sent inside TLS. Its answer was not captured, but is the same for every run."""
        self._add_dns(message._replace(answers=(address_for(message.name),) if message.type == "A" else ()), packet)

    def _add_message(self, protocol: str, sent: bytes, packet: Packet, target: str = "") -> None:
        host = target or self.hosts.get(packet.address, packet.address)
        self.messages.append(model.Message(protocol, host, _shown(sent).replace("\r\n", "\n"), *_where(packet)))

    def _look_for_leaks(self, sent: bytes, packet: Packet, host: str = "", *outer: str) -> None:
        host = host or self.hosts.get(packet.address, packet.address)
        for secret, wrappings in self.finder.find(sent).items():
            leak = model.Leak(secret.kind, secret.path, host, (*wrappings, *outer), packet.protocol, *_where(packet))
            if self._has_room(len(self.leaks)):
                self.leaks.setdefault((secret, host, packet.local_port), leak)

    def _add_unreadable(self, payloads: Iterable[bytes], conversation: Conversation, target: str = "") -> None:
        first = conversation.first
        if size := sum(unreadable_bytes(payload) for payload in payloads if not signatures.DNS_QUERY.match(payload)):
            host = target or self.hosts.get(first.address, first.address)
            where = (first.address, first.port, conversation.last_time, first.local_port)
            self.unreadable[first.address, first.port, first.local_port] = model.Unreadable(size, host, *where)

    def read_datagrams(self, conversation: Conversation) -> None:
        first = conversation.first
        sent = b"".join(conversation.datagrams)
        hellos = list(quic_hellos(conversation.datagrams)) if first.protocol == "udp" else []
        self.hellos += (model.TlsHello(hello.sni, hello.ja3, hello.ja4, *_where(first)) for hello in hellos)
        if first.protocol == "udp" and signatures.TFTP_REQUEST.match(sent):
            self._add_message("tftp", sent := _tftp_transcript(conversation.datagrams), first)
        if not hellos and first.port != _NTP:
            self._add_unreadable([sent], conversation)
        self._look_for_leaks(sent, first)

    def read_connection(self, conversation: Conversation) -> None:
        first = conversation.first
        sent, received = (side.data() if side else b"" for side in (conversation.sent, conversation.received))
        client = read_client_data(sent, (bytes(conversation.clear), bytes(conversation.nested)))
        self.hellos += (model.TlsHello(hello.sni, hello.ja3, hello.ja4, *_where(first)) for hello in client.hellos)
        self.endpoints.show_in_clear(first, client.clear)
        self._unread_streams += not client.is_whole
        if first.port == 53 or signatures.DNS_QUERY.match(client.clear, 2):
            for message in (*dns_messages(client.clear), *dns_messages(received)):
                (self._add_hidden_dns if client.hellos else self._add_dns)(message, first)
        else:
            self._add_unreadable(client.payloads, conversation, client.target)
        for request, scheme in client.requests:
            self._add_request(request, first, scheme, client.target)
        is_ftp_data = first.address in self._ftp_servers and first.port in FTP_DATA_PORTS
        for protocol, sent_data in [("ftp-data", client.clear)] if is_ftp_data else client.messages:
            self._add_message(protocol, sent_data, first, client.target)
            if protocol == "ftp":
                self._ftp_servers.add(first.address)
        self._look_for_leaks(client.handshakes + client.clear, first, client.target)

    def read_names(self) -> None:
        """Look for leaks in DNS labels, which are joined both with and without the short counters between them."""
        by_domain = defaultdict[str, dict[str, model.DnsQuery]](dict)
        for query in self.queries.values():
            by_domain[".".join(query.name.split(".")[-2:])].setdefault(query.name, query)
        for domain, queries in by_domain.items():
            names = [name.split(".")[:-2] for name in queries]
            first = next(iter(queries.values()))
            packet = Packet(
                first.time,
                outbound=True,
                protocol="udp",
                address=first.server,
                port=first.port,
                local_port=first.local_port,
                payload=b"",
            )
            constant = set(names[0]).intersection(*names) if len(names) > 1 else set()
            labels = [label for name in names for label in name if label not in constant]
            for chosen in (labels, [label for label in labels if len(label) >= _LONG_LABEL], sorted(constant)):
                self._look_for_leaks("".join(chosen).encode(), packet, domain, "DNS labels")

    def _only_over_quic(self) -> list[str]:
        over_tcp = {hello.sni or hello.address for hello in self.hellos if hello.ja4.startswith("t")}
        return sorted({hello.sni or hello.address for hello in self.hellos} - over_tcp)

    def gaps(self, undecoded: int) -> list[model.Gap]:
        conversations = self.conversations.all
        found = [gaps.INTERNET_FAILED.gap(fault) for fault in self._faults[:_MAX_FAULTS]]
        if self.skipped or self.conversations.skipped or self.finder.gave_up:
            found.append(gaps.TRAFFIC_SKIPPED.gap())
        if any(conversation.cut for conversation in conversations):
            found.append(gaps.STREAM_CUT.gap())
        if undecoded:
            found.append(gaps.UNDECODED_PACKETS.gap(f"{undecoded:,} are malformed, incomplete or not IP."))
        if any(one.sent and one.sent.has_hole() for one in conversations):
            found.append(gaps.UNDECODED_PACKETS.gap("A connection has data beyond a stretch that was never sent."))
        if self._unread_streams:
            found.append(gaps.UNDECODED_PACKETS.gap("A connection breaks off HTTP/2 or WebSocket, and goes on."))
        if only_quic := self._only_over_quic():
            found.append(gaps.QUIC_UNANSWERED.gap(f"It contacted {some_of(only_quic)}."))
        if self._refusing:
            found.append(gaps.TLS_REFUSED.gap(f"It contacted {some_of(self._refusing)}."))
        if self._not_fetched:
            found.append(gaps.NOT_FETCHED.gap(f"The live web did not give {some_of(list(self._not_fetched))}."))
        if faked := sum(not download.staged for download in self.downloads.values()):
            found.append(
                gaps.FAKED_DOWNLOAD.gap(
                    f"Placeholders: {faked:,} of {len(self.downloads):,}." if len(self.downloads) > 1 else ""
                )
            )
        return found


def _where(packet: Packet) -> tuple[str, int, float, int]:
    return packet.address, packet.port, packet.time, packet.local_port


def decode_traffic(
    frames: Iterable[tuple[float, bytes]],
    journal: Iterable[JournalEntry] = (),
    secrets: Sequence[Secret] = (),
    identity: Sequence[Secret] = (),
    endpoints: Endpoints | None = None,
) -> Traffic:
    """Decode a run's traffic. `frames` are the captured frames, each with its time."""
    decoder = _Decoder(secrets, identity, endpoints or Endpoints())
    dissector = Dissector()
    for packet in dissector.packets(frames):
        decoder.add_packet(packet)
    for entry in journal:
        decoder.add_entry(entry)
    for conversation in decoder.conversations.all:
        (decoder.read_datagrams if conversation.datagrams else decoder.read_connection)(conversation)
    decoder.read_names()
    network = model.Network(
        dns=tuple(decoder.queries.values()),
        connections=tuple(decoder.endpoints.connections(decoder.hosts)),
        http=tuple(decoder.requests),
        tls=tuple(decoder.hellos),
        messages=tuple(decoder.messages),
        downloads=tuple(decoder.downloads.values()),
        leaks=tuple(leak for (secret, *_), leak in decoder.leaks.items() if secret not in identity),
        disclosures=tuple(leak for (secret, *_), leak in decoder.leaks.items() if secret in identity),
        unreadable=tuple(decoder.unreadable.values()),
    )
    return Traffic(network, tuple(decoder.gaps(dissector.undecoded)), Whole("the traffic was decoded to its end"))


def decode_capture(capture: ForeignCapture) -> Traffic:
    """Decode a capture from another machine. Real servers answered it, so QUIC leaves no gap."""
    traffic = decode_traffic(capture.frames(), endpoints=Endpoints(are_real=True))
    found = (gap for gap in traffic.gaps if gap.kind != gaps.QUIC_UNANSWERED.name)
    return replace(traffic, gaps=(*capture.gaps(), *found))
