"""A run's capture as pcapng, with the keys of its TLS in it, so that Wireshark shows that in clear."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path

from blastcell.evidence.folder import Folder, readable_part
from blastcell.evidence.journal import Note, read_entries

_SECTION = 0x0A0D0D0A
_INTERFACE = 1
_PACKET = 6
_SECRETS = 10
_BYTE_ORDER = 0x1A2B3C4D
_TLS_KEY_LOG = 0x544C534B
_ETHERNET = 1
_PCAP_HEADER_BYTES = 24
_PCAP_RECORD = struct.Struct("<IIII")  # seconds, microseconds, bytes kept, bytes seen
_MAX_FRAME = 1 << 18
_KEY_LINE = re.compile(rb"^[A-Z0-9_]{1,64} [0-9a-f]{1,64} [0-9a-f]{1,128}\n", re.MULTILINE)


def _block(kind: int, body: bytes) -> bytes:
    padded = body + bytes(-len(body) % 4)
    length = struct.pack("<I", len(padded) + 12)
    return struct.pack("<I", kind) + length + padded + length


def _secrets(journal: Path) -> Iterator[bytes]:
    for entry in read_entries(journal):
        if entry.note == Note.KEYS and (keys := b"".join(_KEY_LINE.findall(entry.data))):
            yield _block(_SECRETS, struct.pack("<II", _TLS_KEY_LOG, len(keys)) + keys)


def _packets(pcap: Path) -> Iterator[bytes]:
    with readable_part(pcap) as file:
        file.read(_PCAP_HEADER_BYTES)
        while len(head := file.read(_PCAP_RECORD.size)) == _PCAP_RECORD.size:
            seconds, microseconds, kept, seen = _PCAP_RECORD.unpack(head)
            frame = file.read(min(kept, _MAX_FRAME))
            high, low = divmod(seconds * 10**6 + microseconds, 1 << 32)
            yield _block(_PACKET, struct.pack("<5I", 0, high, low, len(frame), seen) + frame)


def pcapng_blocks(folder: Folder) -> Iterator[bytes]:
    """Yield the pcapng file in pieces. The TLS keys come first, because Wireshark needs them before the packets."""
    yield _block(_SECTION, struct.pack("<IHHq", _BYTE_ORDER, 1, 0, -1))
    yield _block(_INTERFACE, struct.pack("<HHI", _ETHERNET, 0, _MAX_FRAME))
    for journal in folder.segments("journal"):
        yield from _secrets(journal)
    for pcap in folder.segments("pcap"):
        yield from _packets(pcap)
