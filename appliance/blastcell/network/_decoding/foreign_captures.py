"""Captures from other machines. Their frames are made to look like a slot's, in which clients are the guest."""

import io
import struct
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from scapy.error import Scapy_Exception
from scapy.utils import RawPcapNgReader, RawPcapReader

from blastcell.model.display import timestamp
from blastcell.model.results import gaps
from blastcell.model.results.report import Gap
from blastcell.network._decoding.packets import ACK, GATEWAY, SYN, VLAN_TAGS

_ETHERNET = 1
# The length of the header before the IP packet, for loopback, raw IP, and Linux's "any" device.
_HEADER_BYTES = {0: 4, 108: 4, 12: 0, 101: 0, 228: 0, 229: 0, 113: 16, 276: 20}
_IP_KINDS = {4: b"\x08\x00", 6: b"\x86\xdd"}
_TCP = 6
_UDP = 17
_ECHO_REQUESTS = ((1, 8), (58, 128))  # by protocol and type
_MAX_REMEMBERED = 200_000
_DAMAGED = "It is damaged or cut short, and was read only that far."
_MAX_FRAME = 1 << 18


def _ip_packet(frame: bytes, link: int) -> bytes:
    """Return the IP packet in a frame, or nothing if it holds none."""
    if link != _ETHERNET:
        return frame[_HEADER_BYTES[link] :]
    at = 12
    while frame[at : at + 2] in VLAN_TAGS:
        at += 4
    return frame[at + 2 :] if frame[at : at + 2] in _IP_KINDS.values() else b""


def _moment(facts: Any, *, in_nanoseconds: bool) -> float:
    if hasattr(facts, "sec"):
        return float(facts.sec + facts.usec / (1e9 if in_nanoseconds else 1e6))
    return float(((facts.tshigh or 0) << 32 | (facts.tslow or 0)) / facts.tsresol)


def _ends_with_a_whole_block(file: BinaryIO) -> bool:
    """Tell whether a pcapng file is whole. Each block has its length at both ends, in either byte order."""
    end = file.seek(-4, io.SEEK_END) + 4
    written = file.read(4)
    length = min(int.from_bytes(written, "little"), int.from_bytes(written, "big"), end)
    file.seek(end - length + 4)
    return file.read(4) == written


class ForeignCapture:
    def __init__(self, path: Path, deadline: float) -> None:
        self._path = path
        self._deadline = deadline
        self._servers: set[tuple[bytes, bytes]] = set()  # each address and port that a connection was opened to
        self._problems: dict[str, None] = {}
        self._packets = 0
        self._first: float | None = None
        self._last = 0.0

    def _is_from_a_client(self, packet: bytes) -> bool:
        """Tell a packet's direction. Where no handshake was seen, the side with the lower port is the server."""
        if packet[0] >> 4 == 4:
            protocol, source, destination = struct.unpack_from("!9xB2x4s4s", packet)
            segment = packet[(packet[0] & 0x0F) * 4 :][:14]
        else:
            protocol, source, destination = struct.unpack_from("!6xBx16s16s", packet)
            segment = packet[40:54]
        if protocol not in (_TCP, _UDP):
            return (protocol, segment[0]) in _ECHO_REQUESTS
        sender = (source, segment[:2])
        receiver = (destination, segment[2:4])
        if protocol == _TCP and segment[13] & SYN:
            if len(self._servers) >= _MAX_REMEMBERED:
                self._servers.clear()
            self._servers.add(sender if segment[13] & ACK else receiver)
        if sender in self._servers or receiver in self._servers:
            return receiver in self._servers
        return sender[1] >= receiver[1]

    def _records(self) -> Iterator[tuple[float, int, bytes]]:
        """Yield the time, the link type and the content of each frame."""
        with self._path.open("rb") as file:
            reader = RawPcapReader(file)  # type: ignore[arg-type]  # It reads pcapng too.
            while time.monotonic() < self._deadline:
                try:
                    frame, facts = reader._read_packet(_MAX_FRAME)
                except EOFError:
                    if file.read(1) or (isinstance(reader, RawPcapNgReader) and not _ends_with_a_whole_block(file)):
                        self._problems[_DAMAGED] = None
                    return
                if len(frame) < (facts.wirelen or 0):
                    self._problems["Some of its packets were captured only in part."] = None
                link = getattr(facts, "linktype", None) or getattr(reader, "linktype", 0)
                yield _moment(facts, in_nanoseconds=getattr(reader, "nano", False)), link, frame
        self._problems["There was no time for the rest of it (limits.stage_seconds)."] = None

    def _as_a_slots_frame(self, link: int, frame: bytes) -> bytes | None:
        if link != _ETHERNET and link not in _HEADER_BYTES:
            self._problems[f"Its link type {link} is not Ethernet, IP, loopback or Linux's own."] = None
            return None
        packet = _ip_packet(frame, link)
        try:
            sender = bytes(6) if self._is_from_a_client(packet) else GATEWAY
            return bytes(6) + sender + _IP_KINDS[packet[0] >> 4] + packet
        except (LookupError, struct.error):  # A network has much besides IP, which leads nowhere else.
            return None

    def frames(self) -> Iterator[tuple[float, bytes]]:
        """Yield the frames, each with the seconds since the first."""
        try:
            for moment, link, frame in self._records():
                self._packets += 1
                self._first = moment if self._first is None else self._first
                self._last = max(self._last, moment)
                if rewritten := self._as_a_slots_frame(link, frame):
                    yield max(0, moment - self._first), rewritten
        except (Scapy_Exception, struct.error, ValueError, LookupError, TypeError, ArithmeticError):
            self._problems[_DAMAGED] = None

    def gaps(self) -> list[Gap]:
        has_times = self._first is not None and self._last < 1 << 33
        span = f", from {timestamp(self._first or 0)} to {timestamp(self._last)}" if has_times else ""
        return [
            gaps.ONLY_A_LOG.gap(f"Packets read: {self._packets:,}{span}."),
            *map(gaps.LOG_UNREAD.gap, self._problems),
        ]
