"""What the simulated internet adds to the capture: what was sent inside TLS, the downloads, and its own faults."""

import ipaddress
import struct
import time
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import BinaryIO, NamedTuple

from blastcell.evidence.folder import readable_part

_HEAD = struct.Struct("<Bd16sHHI")  # note, time, address, port, the guest's port, length
_MAX_DATA = 1 << 20

# FAKED, STAGED and LIVE hold a URL. A DIGEST follows each, with the SHA-256 of what was served.
# FAULT says how the simulated internet itself failed, and REFUSED why the guest broke off TLS.
# NOT_FETCHED has a URL that the live web did not give, and why.
# NESTED is as CLEAR, for TLS inside a proxy's TLS. KEYS has lines of a TLS key log.
Note = IntEnum("Note", "CLEAR FAKED STAGED DIGEST FAULT REFUSED LIVE NOT_FETCHED NESTED KEYS")


class Ends(NamedTuple):
    """The addresses of a connection, as the guest sees them."""

    address: str
    port: int
    local_port: int


class JournalEntry(NamedTuple):
    note: int
    time: float
    ends: Ends
    data: bytes


def write_entry(file: BinaryIO, note: Note, ends: Ends, data: bytes) -> None:
    address = ipaddress.IPv6Address(ends.address if ":" in ends.address else f"::ffff:{ends.address}").packed
    file.write(_HEAD.pack(note, time.time(), address, ends.port, ends.local_port, len(data)) + data)
    file.flush()


def read_entries(path: Path) -> Iterator[JournalEntry]:
    with readable_part(path) as file:
        while len(head := file.read(_HEAD.size)) == _HEAD.size:
            note, at, packed, port, local_port, length = _HEAD.unpack(head)
            address = ipaddress.IPv6Address(packed)
            ends = Ends(str(address.ipv4_mapped or address), port, local_port)
            yield JournalEntry(note, at if 0 < at < 2**40 else 0, ends, file.read(min(length, _MAX_DATA)))
