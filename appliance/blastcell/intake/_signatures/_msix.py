"""The signature of an MSIX or APPX package. It covers the zip as that was before the signature was added."""

import hashlib
import io
import struct
import zipfile
from collections.abc import Callable

from blastcell.intake._formats.zip import Directory, directory, remainders

SIGNATURE = "AppxSignature.p7x"
_MAX_SIGNATURE_BYTES = 16 << 20
_RECORD_BYTES = 46
_END_64 = b"PK\6\6"
_LOCATOR_BYTES = 20
_UNUSED = (0xFFFF, 0xFFFFFFFF)  # in the end record, where the one for 64 bits has the value


def _replace(record: bytearray, at: int, layout: str, *values: int) -> None:
    kept = (
        old if old in _UNUSED else new for old, new in zip(struct.unpack_from(layout, record, at), values, strict=True)
    )
    struct.pack_into(layout, record, at, *kept)


def _directory_without_the_last(data: bytes, found: Directory) -> bytes:
    """Return the central directory and the end records as they were without the last member."""
    ends = [found.start]
    for _ in found.members:
        ends.append(ends[-1] + _RECORD_BYTES + sum(struct.unpack_from("<3H", data, ends[-1] + 28)))
    records = data[found.start : ends[-2]]
    count = len(found.members) - 1
    start = found.members[-1].header_offset
    tail = bytearray(data[ends[-1] :])
    end = 0
    if tail.startswith(_END_64):
        locator = 12 + struct.unpack_from("<Q", tail, 4)[0]
        struct.pack_into("<4Q", tail, 24, count, count, len(records), start)
        struct.pack_into("<Q", tail, locator + 8, start + len(records))
        end = locator + _LOCATOR_BYTES
    _replace(tail, end + 8, "<HHII", count, count, len(records), start)
    return records + tail


def signature_in(data: bytes) -> tuple[bytes, Callable[[str, bytes], bool], bytes] | None:
    """Return the fields of a SignedFile, or None if this is no signed package."""
    found = directory(data)
    if found is None or all(member.filename != SIGNATURE for member in found.members):
        return None
    last = found.members[-1]

    def has_digest(algorithm: str, signed: bytes) -> bool:
        of_members = hashlib.new(algorithm, memoryview(data)[: last.header_offset]).digest()
        of_directory = hashlib.new(algorithm, _directory_without_the_last(data, found)).digest()
        return last.filename == SIGNATURE and signed.startswith(b"APPXAXPC" + of_members + b"AXCD" + of_directory)

    with zipfile.ZipFile(io.BytesIO(data)) as package, package.open(SIGNATURE) as file:
        signature = file.read(_MAX_SIGNATURE_BYTES).removeprefix(b"PKCX")
    outside = b"".join(block for entry in remainders(data, found) for block in entry.blocks or ())
    return signature, has_digest, outside
