"""Traffic by destination. A scan or a flood becomes one line."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from blastcell.model.display import to_text
from blastcell.model.results.report import Connection
from blastcell.network._decoding.packets import ACK, SYN, Packet
from blastcell.network._signatures import HTTP2_PREFACE

_MAX_ENDPOINTS = 20_000
_SCAN_WIDTH = 25
_SCATTERED_SCAN = 200
_FLOOD = 500
_BEACON_TIMES = 64
_MIN_BEACONS = 5
_FIRST_BYTES = 256


@dataclass(slots=True)
class _Endpoint:
    first: Packet
    count: int = 0
    sent: int = 0
    received: int = 0
    first_bytes: bytes = b""
    times: list[float] = field(default_factory=list)

    def summary(self, *, may_be_a_flood: bool) -> str | None:
        unit = "connections" if self.first.protocol == "tcp" else "packets"
        if may_be_a_flood and self.count >= _FLOOD and not (self.first.port == 69 and self.received):
            return f"flood of {self.count:,} {unit}"
        pauses = [later - earlier for earlier, later in pairwise(self.times)]
        if len(self.times) >= _MIN_BEACONS and self.first.protocol != "icmp" and self.first.port != 53:
            usual = statistics.median(pauses)
            if usual >= 0.5 and sum(abs(pause - usual) <= usual / 4 for pause in pauses) >= 0.75 * len(pauses):
                return f"beacon of {self.count:,} {unit}, about {usual:.1f} s apart"
        return None


class Endpoints:
    """The destinations of a capture. If they `are_real`, one that answers is in ordinary use, however much."""

    def __init__(self, *, are_real: bool = False) -> None:
        self._are_real = are_real
        self._all: dict[tuple[str, str, int], _Endpoint] = {}
        self._beyond: Counter[str] = Counter()  # attempts past the cap, by protocol

    def add(self, packet: Packet) -> None:
        key = (packet.protocol, packet.address, packet.port)
        attempt = packet.outbound and (packet.protocol != "tcp" or packet.flags & (SYN | ACK) == SYN)
        endpoint = self._all.get(key)
        if endpoint is None:
            if len(self._all) >= _MAX_ENDPOINTS or not packet.outbound:
                self._beyond[packet.protocol] += attempt
                return
            endpoint = self._all[key] = _Endpoint(packet)
        if not packet.outbound:
            endpoint.received += len(packet.payload)
            return
        endpoint.count += attempt
        endpoint.sent += len(packet.payload)
        if packet.payload and len(endpoint.first_bytes) < _FIRST_BYTES and packet.port != 53:
            endpoint.first_bytes += packet.payload[: _FIRST_BYTES - len(endpoint.first_bytes)]
        if attempt and len(endpoint.times) < _BEACON_TIMES:
            endpoint.times.append(packet.time)

    def show_in_clear(self, first: Packet, sent: bytes) -> None:
        """Replace the first bytes shown for a TLS or HTTP/2 connection by what that connection carried."""
        endpoint = self._all.get((first.protocol, first.address, first.port))
        if endpoint and endpoint.first_bytes.startswith((b"\x16", HTTP2_PREFACE)):
            endpoint.first_bytes = sent[:_FIRST_BYTES]

    def connections(self, hosts: dict[str, str]) -> list[Connection]:
        doubted = {key for key, endpoint in self._all.items() if not (self._are_real and endpoint.received)}
        by_port = Counter((protocol, port) for protocol, address, port in doubted if address not in hosts)
        by_address = Counter((protocol, address) for protocol, address, _ in doubted)
        scattered = sum(not endpoint.sent for endpoint in self._all.values()) >= _SCATTERED_SCAN
        listed = []
        scans = defaultdict(list)
        for (protocol, address, port), endpoint in self._all.items():
            is_one_of_many_addresses = address not in hosts and by_port[protocol, port] >= _SCAN_WIDTH
            is_one_of_many_ports = by_address[protocol, address] >= _SCAN_WIDTH
            is_doubted = (protocol, address, port) in doubted
            if is_doubted and (is_one_of_many_addresses or is_one_of_many_ports or (scattered and not endpoint.sent)):
                scans[protocol].append(endpoint)
            else:
                listed.append(_connection([endpoint], hosts.get(address), endpoint.summary(may_be_a_flood=is_doubted)))
        for protocol, endpoints in scans.items():
            more = "over " if self._beyond[protocol] else ""
            addresses, ports = ({getattr(e.first, part) for e in endpoints} for part in ("address", "port"))
            attempts = sum(endpoint.count or 1 for endpoint in endpoints) + self._beyond[protocol]
            summary = (
                f"scan of {more}{len(endpoints):,} targets on {len(addresses):,} addresses and {len(ports):,} ports"
            )
            listed.append(_connection(endpoints, None, f"{summary}, in {attempts:,} attempts"))
        return sorted(listed, key=lambda connection: connection.time)


def _connection(endpoints: list[_Endpoint], host: str | None, summary: str | None) -> Connection:
    first = endpoints[0].first
    return Connection(
        first.protocol,
        first.address,
        first.port,
        host,
        count=sum(endpoint.count or 1 for endpoint in endpoints),
        sent=sum(endpoint.sent for endpoint in endpoints),
        received=sum(endpoint.received for endpoint in endpoints),
        first_bytes=to_text(endpoints[0].first_bytes),
        summary=summary,
        time=first.time,
        local_port=first.local_port,
    )
