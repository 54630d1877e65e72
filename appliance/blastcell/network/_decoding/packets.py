"""Reading a pcap into packets, with dpkt. scapy dissects thirty times slower, so it only splits the file.

The walks past VLAN tags and IPv6's extension headers are ours. dpkt raises on a fragment that has options, and reads a
later fragment as if it were the first, so a sample could hide behind either.
"""

import logging
import socket
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import dpkt
from scapy.error import Scapy_Exception
from scapy.utils import RawPcapReader

from blastcell.evidence.folder import readable_part
from blastcell.model.machine import GATEWAY_MAC, GUEST_ADDRESSES
from blastcell.network._decoding._fragments import Fragments

logging.getLogger("scapy").setLevel(logging.CRITICAL)
SYN = 0x02
ACK = 0x10

_GATEWAY = bytes.fromhex(GATEWAY_MAC.replace(":", ""))
_IPV4 = b"\x08\x00"
_IPV6 = b"\x86\xdd"
_ARP = (b"\x08\x06", b"\x80\x35")  # QEMU announces a restored guest in reverse ARP.
_VLAN_TAGS = (b"\x81\x00", b"\x88\xa8", b"\x91\x00")
_ICMP = 1
_IGMP = 2
_TCP = 6
_UDP = 17
_FRAGMENT = 44
_ICMPV6 = 58
_IPV6_OPTIONS = (0, 43, 60)
_ICMP_ERRORS = {_ICMP: (3, 11, 12), _ICMPV6: (1, 2, 3, 4)}
_ICMP_ECHO = {_ICMP: 8, _ICMPV6: 128}
_NEIGHBOURLY = (*range(130, 137), 143)  # ICMPv6 by which the guest's kernel finds its way about the link
_OWN_ADDRESSES = (socket.inet_aton(GUEST_ADDRESSES[0]), socket.inet_pton(socket.AF_INET6, GUEST_ADDRESSES[1]))


class Packet(NamedTuple):
    """`address` and `port` are the far end's, whichever way the packet went."""

    time: float
    outbound: bool
    protocol: str
    address: str
    port: int
    local_port: int
    payload: bytes
    sequence: int = 0
    flags: int = 0


class _UndecodableError(Exception):
    pass


class _Ipv4(dpkt.ip.IP):  # type: ignore[misc]
    """Leaves its payload as bytes, to be joined with the other fragments."""

    _protosw: ClassVar[dict[int, Any]] = {}


class _Datagram(NamedTuple):
    address: str
    protocol: int
    segment: bytes


def _is_the_kernels_own(datagram: _Datagram) -> bool:
    """Neighbour discovery, and errors that quote a packet which the guest was sent, are not the sample's work."""
    kind = datagram.segment[0]
    if datagram.protocol == _ICMPV6 and kind in _NEIGHBOURLY:
        return True
    quoted_header = datagram.segment[8:48]
    return kind in _ICMP_ERRORS[datagram.protocol] and any(address in quoted_header for address in _OWN_ADDRESSES)


def _packet(time: float, datagram: _Datagram, *, outbound: bool) -> Packet | None:
    address, protocol, segment = datagram
    if protocol == _IGMP:
        return None
    if protocol in (_ICMP, _ICMPV6):
        if len(segment) < 8:
            raise _UndecodableError
        is_wanted = segment[0] == _ICMP_ECHO[protocol] or (outbound and not _is_the_kernels_own(datagram))
        return Packet(time, outbound, "icmp", address, 0, 0, segment[8:]) if is_wanted else None
    if protocol not in (_TCP, _UDP):
        return Packet(time, outbound, f"ip{protocol}", address, 0, 0, segment)
    header = dpkt.tcp.TCP(segment) if protocol == _TCP else dpkt.udp.UDP(segment)
    ports = (header.dport, header.sport) if outbound else (header.sport, header.dport)
    if protocol == _UDP:
        return Packet(time, outbound, "udp", address, *ports, header.data)
    return Packet(time, outbound, "tcp", address, *ports, header.data, header.seq, header.flags)


def _past_options(protocol: int, segment: bytes) -> tuple[int, bytes]:
    while protocol in _IPV6_OPTIONS:
        if len(segment) < 8:
            raise _UndecodableError
        protocol = segment[0]
        segment = segment[(segment[1] + 1) * 8 :]
    return protocol, segment


class Dissector:
    """Every frame from the guest gives a packet, is the housekeeping of its kernel, or counts in `undecoded`."""

    def __init__(self) -> None:
        self._fragments = Fragments()
        self._undecodable = 0

    @property
    def undecoded(self) -> int:
        return self._undecodable + self._fragments.unfinished

    def _ipv4(self, data: bytes, outbound: bool) -> _Datagram | None:
        ip = _Ipv4(data)
        segment: bytes | None = ip.data
        if segment and (ip.offset or ip.mf):
            name = struct.pack("!HB4s4s", ip.id, ip.p, ip.src, ip.dst)
            segment = self._fragments.add(name, ip.offset * 8, segment, is_last=not ip.mf)
        return None if segment is None else _Datagram(socket.inet_ntoa(ip.dst if outbound else ip.src), ip.p, segment)

    def _ipv6(self, data: bytes, outbound: bool) -> _Datagram | None:
        if len(data) < 40:
            raise _UndecodableError
        length, protocol = struct.unpack_from("!4xHB", data)
        address = socket.inet_ntop(socket.AF_INET6, data[24:40] if outbound else data[8:24])
        protocol, segment = _past_options(protocol, data[40 : 40 + length if length else None])
        if protocol != _FRAGMENT:
            return _Datagram(address, protocol, segment)
        if len(segment) < 8:
            raise _UndecodableError
        protocol, endpoint = struct.unpack_from("!BxH", segment)
        whole = self._fragments.add(segment[4:8] + data[8:40], endpoint & 0xFFF8, segment[8:], is_last=not endpoint & 1)
        return None if whole is None else _Datagram(address, *_past_options(protocol, whole))

    def _datagram(self, frame: bytes, outbound: bool) -> _Datagram | None:
        at = 12
        while frame[at : at + 2] in _VLAN_TAGS:
            at += 4
        kind = frame[at : at + 2]
        if kind == _IPV4:
            return self._ipv4(frame[at + 2 :], outbound)
        if kind == _IPV6:
            return self._ipv6(frame[at + 2 :], outbound)
        if kind in _ARP and len(frame) <= 64:
            return None
        raise _UndecodableError

    def packets(self, frames: Iterable[tuple[float, bytes]]) -> Iterator[Packet]:
        for time, frame in frames:
            outbound = frame[6:12] != _GATEWAY  # The capture lets no frame from the guest keep that address.
            try:
                datagram = self._datagram(frame, outbound)
                if datagram and (packet := _packet(time, datagram, outbound=outbound)):
                    yield packet
            except (_UndecodableError, dpkt.UnpackError):
                if outbound:
                    self._undecodable += 1


def frames(path: Path) -> Iterator[tuple[float, bytes]]:
    """Each frame of a pcap, with its time. A last one that was cut short gives what it has."""
    with readable_part(path) as file:
        try:
            reader = RawPcapReader(file)  # type: ignore[arg-type]
        except Scapy_Exception:
            return
        while True:
            try:
                frame, facts = reader._read_packet(1 << 18)
            except EOFError:
                return
            yield facts.sec + facts.usec / 1e6, frame
