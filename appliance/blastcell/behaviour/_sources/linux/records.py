"""Splitting the tracer's ring-buffer bytes into records and fields. The bytes may be anything."""

import socket
import stat
import struct
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from blastcell.behaviour._sources.source import MalformedError
from blastcell.model.display import to_text
from blastcell.model.linux.trace import CALLS, FILE_FACTS, RECORD, SOCKET_FACTS, Tag, call_names
from blastcell.model.steps import File, Socket, address_text

_RING_HEADER = struct.Struct("<I4x")
_FIELD_HEADER = struct.Struct("<HH")
_COUNT_BLOCK = struct.Struct("<17I")
_PROTOCOLS = {1: "icmp", 6: "tcp", 17: "udp", 58: "icmp", 132: "sctp", 262: "tcp"}
FAMILIES = {1: "unix", 2: "inet", 10: "inet6", 16: "netlink", 17: "packet"}


class Record(NamedTuple):
    kind: int
    call: int
    pid: int
    tid: int
    uid: int
    time: int
    result: int
    args: tuple[int, ...]
    body: bytes


Field = str | bytes | File | Socket | None


def records(payload: bytes) -> Iterator[Record]:
    at = 0
    end = len(payload)
    while at < end:
        if end - at < _RING_HEADER.size + RECORD.size:
            raise MalformedError
        (length,) = _RING_HEADER.unpack_from(payload, at)
        at += _RING_HEADER.size
        if not RECORD.size <= length <= end - at:
            raise MalformedError
        head = RECORD.unpack_from(payload, at)
        yield Record._make((*head[:7], head[7:], payload[at + RECORD.size : at + length]))
        at += (length + 7) & ~7


def _path(data: bytes) -> str:
    names = data.split(b"\0")[-2::-1]
    if names[:1] == [b""]:
        names[0] = "…".encode()
    return "/" if names == [b"/"] else "/" + to_text(b"/".join(names))


def _socket(data: bytes) -> Socket:
    family, kind, protocol, local_port, port, address = SOCKET_FACTS.unpack(data)
    if family not in (socket.AF_INET, socket.AF_INET6):
        return Socket(family, FAMILIES.get(family, f"family {family}"), 0, "", 0)
    name = _PROTOCOLS.get(protocol, "raw" if kind == socket.SOCK_RAW else f"protocol {protocol}")
    return Socket(family, name, local_port, address_text(family, address), port)


def _parse_fields(body: bytes) -> tuple[Field, ...]:
    found: list[Field] = []
    facts = None
    at = 0
    while at < len(body):
        tag, length = _FIELD_HEADER.unpack_from(body, at)
        at += _FIELD_HEADER.size + length
        data = body[at - length : at]
        if tag == Tag.FILE:
            facts = FILE_FACTS.unpack(data)
        elif tag == Tag.PATH and facts:
            inode, device, flags, mode, links, created = facts
            unnamed_pipe = stat.S_ISFIFO(mode) and data == b"\0"
            found.append(
                File("pipe" if unnamed_pipe else _path(data), device, inode, flags, mode, links, bool(created))
            )
            facts = None
        elif tag == Tag.PATH:
            found.append(File(_path(data)))
        elif tag == Tag.SOCKET:
            found.append(_socket(data))
        else:
            found.append(to_text(data) if tag == Tag.TEXT else data if tag == Tag.DATA else None)
    return tuple(found)


_parse_common_fields = lru_cache(maxsize=4096)(_parse_fields)


class Fields:
    """A record's fields by position. One that is missing, or of another type, reads as empty."""

    __slots__ = ("_fields",)

    def __init__(self, body: bytes) -> None:
        try:
            self._fields = _parse_common_fields(body) if len(body) < 512 else _parse_fields(body)
        except struct.error as error:
            raise MalformedError from error

    def get(self, position: int) -> Field:
        return self._fields[position] if -len(self._fields) <= position < len(self._fields) else None

    def text(self, position: int) -> str:
        return field if isinstance(field := self.get(position), str) else ""

    def data(self, position: int = -1) -> bytes:
        return field if isinstance(field := self.get(position), bytes) else b""

    def file(self, position: int) -> File:
        return field if isinstance(field := self.get(position), File) else File("")

    def socket(self, position: int) -> Socket:
        return field if isinstance(field := self.get(position), Socket) else Socket(0, "none", 0, "", 0)


def rooted_at(record: Record, folder: str) -> Record:
    """Return a copy of the record whose paths are relative to the given chroot."""
    tail = b"".join(name + b"\0" for name in reversed(folder.strip("/").encode().split(b"/")))
    if tail not in record.body:
        return record
    body = bytearray()
    at = 0
    while at + _FIELD_HEADER.size <= len(record.body):
        tag, length = _FIELD_HEADER.unpack_from(record.body, at)
        at += _FIELD_HEADER.size + length
        data = record.body[at - length : at]
        if tag == Tag.PATH and (b"\0" + data).endswith(b"\0" + tail):
            data = data.removesuffix(tail) or b"/\0"
        body += _FIELD_HEADER.pack(tag, len(data)) + data
    return record._replace(body=bytes(body))


def call_counts(data: bytes) -> Counter[str]:
    """Unpack how often a thread made each system call."""
    names = call_names()
    calls = Counter[str]()
    for first, *counts in _COUNT_BLOCK.iter_unpack(data[: len(data) - len(data) % _COUNT_BLOCK.size]):
        for number, count in enumerate(counts, first):
            if count:
                calls[names[number % CALLS]] += count
    return calls
