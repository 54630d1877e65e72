"""Reading a pcap into packets. scapy dissects 10,000 a second, so plain TCP and UDP take a short cut."""

import logging
import socket
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from scapy.error import Scapy_Exception
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader

from blastcell.model._machine import GATEWAY_MAC
from blastcell.store._evidence import open_stored

logging.getLogger("scapy").setLevel(logging.CRITICAL)
_GATEWAY = bytes.fromhex(GATEWAY_MAC.replace(":", ""))
_PROTOCOLS = {1: "icmp", 6: "tcp", 17: "udp", 58: "icmp"}
_IPV6_EXTENSIONS = (0, 43, 44, 60)
_ECHO = (b"\x08", b"\x80")
SYN, ACK = 0x02, 0x10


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


def _unusual_headers(frame: bytes) -> tuple[int, bytes]:
    try:
        packet = Ether(frame)
    except Exception:  # noqa: BLE001 - scapy's dissectors raise whatever they run into
        return -1, b""
    for number, layer in ((6, TCP), (17, UDP)):
        if layer in packet and (IP in packet or IPv6 in packet):
            return number, bytes(packet[layer].original or b"")
    return -1, b""


def _parse(time: float, frame: bytes) -> Packet | None:
    outbound = frame[6:12] != _GATEWAY
    if frame[12:14] == b"\x08\x00" and len(frame) >= 34:
        length, fragment, number = struct.unpack_from("!2xH2xHxB", frame, 14)
        if fragment & 0x1FFF:
            return None
        address = socket.inet_ntoa(frame[30:34] if outbound else frame[26:30])
        segment = frame[14 + (frame[14] & 15) * 4 : 14 + length if length else None]
    elif frame[12:14] == b"\x86\xdd" and len(frame) >= 54:
        length, number = struct.unpack_from("!HB", frame, 18)
        address = socket.inet_ntop(socket.AF_INET6, frame[38:54] if outbound else frame[22:38])
        segment = frame[54 : 54 + length if length else None]
        if number in _IPV6_EXTENSIONS:
            number, segment = _unusual_headers(frame)
    else:
        return None
    if number in (1, 58):  # Neighbour discovery and errors are the guest's kernel at work, not the sample.
        return Packet(time, outbound, "icmp", address, 0, 0, segment[8:]) if segment[:1] in _ECHO else None
    if number not in (6, 17):
        return Packet(time, outbound, f"ip{number}", address, 0, 0, segment) if number > 2 else None
    if len(segment) < (20 if number == 6 else 8):
        return None
    source, destination, sequence = struct.unpack_from("!HHI", segment)
    ports = (destination, source) if outbound else (source, destination)
    if number == 17:
        return Packet(time, outbound, "udp", address, *ports, segment[8:])
    return Packet(time, outbound, "tcp", address, *ports, segment[(segment[12] >> 4) * 4 :], sequence, segment[13])


def packets(path: Path) -> Iterator[Packet]:
    """A last record that was cut short gives what it has."""
    with open_stored(path) as file:
        try:
            reader = RawPcapReader(file)  # type: ignore[arg-type]
        except Scapy_Exception:
            return
        while True:
            try:
                frame, facts = reader._read_packet(1 << 18)
            except EOFError:
                return
            if packet := _parse(facts.sec + facts.usec / 1e6, frame):
                yield packet
