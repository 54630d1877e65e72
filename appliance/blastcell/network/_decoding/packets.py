"""Reading a pcap into packets. scapy splits the file, and the fixed IP, TCP and UDP headers are unpacked here.

scapy's own dissection is too slow for a capture of 256 MiB. docs/performance.md has the measurement.
"""

import logging
import socket
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from scapy.error import Scapy_Exception
from scapy.utils import RawPcapReader

from blastcell.evidence.folder import readable_part
from blastcell.model.machine import GATEWAY_MAC, GUEST_ADDRESSES
from blastcell.network._decoding._fragments import Fragments

logging.getLogger("scapy").setLevel(logging.CRITICAL)
SYN = 0x02
ACK = 0x10

GATEWAY = bytes.fromhex(GATEWAY_MAC.replace(":", ""))
_IPV4_HEADER = struct.Struct("!BxHHHxB2x4s4s")
_TCP_HEADER = struct.Struct("!4xI4xBB6x")
_MORE_FRAGMENTS = 0x2000
_IPV4 = b"\x08\x00"
_IPV6 = b"\x86\xdd"
_ARP = (b"\x08\x06", b"\x80\x35")  # QEMU announces a restored guest in reverse ARP.
VLAN_TAGS = (b"\x81\x00", b"\x88\xa8", b"\x91\x00")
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
    """One packet. `address` and `port` are those of the far end, whichever way it went."""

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


class _Datagram(NamedTuple):
    address: str
    protocol: int
    segment: bytes


def _is_the_kernels_own(datagram: _Datagram) -> bool:
    """Tell whether an ICMP message is the kernel's neighbour discovery, or its error about a packet that it got."""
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
    ports = struct.unpack_from("!HH4x", segment)
    port, local_port = reversed(ports) if outbound else ports
    if protocol == _UDP:
        return Packet(time, outbound, "udp", address, port, local_port, segment[8:])
    sequence, offset_field, flags = _TCP_HEADER.unpack_from(segment)
    header_length = (offset_field >> 4) * 4
    if header_length < _TCP_HEADER.size:
        raise _UndecodableError
    return Packet(time, outbound, "tcp", address, port, local_port, segment[header_length:], sequence, flags)


def _past_options(protocol: int, segment: bytes) -> tuple[int, bytes]:
    while protocol in _IPV6_OPTIONS:
        if len(segment) < 8:
            raise _UndecodableError
        protocol = segment[0]
        segment = segment[(segment[1] + 1) * 8 :]
    return protocol, segment


class Dissector:
    """Turns frames into packets. A frame from the guest that cannot be decoded is counted in `undecoded`."""

    def __init__(self) -> None:
        self._fragments = Fragments()
        self._undecodable = 0

    @property
    def undecoded(self) -> int:
        return self._undecodable + self._fragments.unfinished

    def _ipv4(self, data: bytes, outbound: bool) -> _Datagram | None:
        first_byte, length, number, offset_field, protocol, source, destination = _IPV4_HEADER.unpack_from(data)
        header_length = (first_byte & 0x0F) * 4
        if header_length < _IPV4_HEADER.size:
            raise _UndecodableError
        segment: bytes | None = data[header_length : length or None]
        offset = (offset_field & 0x1FFF) * 8
        is_last = not offset_field & _MORE_FRAGMENTS
        if segment and (offset or not is_last):
            name = struct.pack("!HB4s4s", number, protocol, source, destination)
            segment = self._fragments.add(name, offset, segment, is_last=is_last)
        address = socket.inet_ntoa(destination if outbound else source)
        return None if segment is None else _Datagram(address, protocol, segment)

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
        protocol, offset_field = struct.unpack_from("!BxH", segment)
        whole = self._fragments.add(
            segment[4:8] + data[8:40], offset_field & 0xFFF8, segment[8:], is_last=not offset_field & 1
        )
        return None if whole is None else _Datagram(address, *_past_options(protocol, whole))

    def _datagram(self, frame: bytes, outbound: bool) -> _Datagram | None:
        at = 12
        while frame[at : at + 2] in VLAN_TAGS:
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
            outbound = frame[6:12] != GATEWAY  # The capture lets no frame from the guest keep that address.
            try:
                datagram = self._datagram(frame, outbound)
                if datagram and (packet := _packet(time, datagram, outbound=outbound)):
                    yield packet
            except (_UndecodableError, struct.error):
                if outbound:
                    self._undecodable += 1


def frames(path: Path) -> Iterator[tuple[float, bytes]]:
    """Yield each frame of a pcap with its time. A last frame that was cut short is yielded as it is."""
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
