"""Zip. Its directory says which bytes belong to it; libarchive reads the usual methods, and 7-Zip the others."""

import contextlib
import io
import re
import struct
import zipfile
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from blastcell.intake._formats import libarchive, seven_zip
from blastcell.intake._formats.entries import DamagedError, Entry, Keys, LockedError, locked, remainder

_END = b"PK\5\6"
_END_BYTES = 22
_LOCAL_BYTES = 30
_ENDS_TRIED = 20
_HAS_DESCRIPTOR = 8
_SPLIT_MARKS = (b"PK\7\x08", b"PK00")
_AES_METHOD = re.compile(rb"\x01\x99\x07\x00.\x00AE.(..)", re.DOTALL)
_MISSES_PER_PASSWORD = 8


class Directory(NamedTuple):
    """A zip's central directory, which lies from `start` to `end`."""

    members: list[zipfile.ZipInfo]
    start: int
    end: int


def directory(data: bytes) -> Directory | None:
    """Find the central directory of the last zip in the data, wherever it is."""
    at = max(len(data) - _END_BYTES + len(_END), 0)
    for _ in range(_ENDS_TRIED):
        if (at := data.rfind(_END, 0, at)) < 0:
            break
        comment = int.from_bytes(data[at + 20 : at + _END_BYTES], "little")
        without_comment = io.BytesIO(data[: at + 20] + bytes(2))
        failures = (zipfile.BadZipFile, ValueError, NotImplementedError, OverflowError, struct.error)
        with contextlib.suppress(*failures), zipfile.ZipFile(without_comment) as archive:
            members = archive.infolist()
            is_there = all(one.header_offset >= 0 and data.startswith(b"PK\3\4", one.header_offset) for one in members)
            if is_there and (members or at == 0):
                return Directory(members, archive.start_dir, min(at + _END_BYTES + comment, len(data)))
    return None


def _descriptor_bytes(data: bytes, at: int, member: zipfile.ZipInfo) -> int:
    if not member.flag_bits & _HAS_DESCRIPTOR:
        return 0
    before_sizes = 8 if data.startswith(b"PK\7\x08", at) else 4
    is_wide = data.startswith(struct.pack("<QQ", member.compress_size, member.file_size), at + before_sizes)
    return before_sizes + (16 if is_wide else 8)


def _span(data: bytes, member: zipfile.ZipInfo) -> tuple[int, int]:
    start = member.header_offset
    name_bytes, extra_bytes = struct.unpack("<HH", data[start + 26 : start + _LOCAL_BYTES].ljust(4))
    content = start + _LOCAL_BYTES + name_bytes + extra_bytes
    if member.filename.endswith("/") and member.file_size:  # No reader gives the content of a folder.
        return start, content
    end = content + member.compress_size
    return start, end + _descriptor_bytes(data, end, member)


def remainders(data: bytes, found: Directory) -> Iterator[Entry]:
    spans = sorted((*(_span(data, member) for member in found.members), (found.start, found.end)))
    reached = 4 if data.startswith(_SPLIT_MARKS) else 0
    for start, end in spans:
        yield from remainder(data, reached, start)
        reached = max(reached, end)
    yield from remainder(data, reached, len(data))


def _has_usual_method(member: zipfile.ZipInfo) -> bool:
    inside_aes = _AES_METHOD.search(member.extra)
    method = int.from_bytes(inside_aes[1], "little") if inside_aes else member.compress_type
    return method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def _whole(blocks: Iterable[bytes], room: int) -> list[bytes]:
    """Read all blocks, but stop once they pass `room` bytes. The caller notices the excess."""
    taken = []
    for block in blocks:
        taken.append(block)
        if (room := room - len(block)) < 0:
            break
    return taken


def _opened_by(password: str, data: bytes, encrypted: dict[int, Entry], room: int) -> Iterator[Entry]:
    """Yield the entries that a password opens, and take them out of `encrypted`.

    ZipCrypto accepts one wrong password in 256, so only the checksum shows whether it was right.
    """
    misses = 0
    for number, entry in enumerate(libarchive.read(data, "zip", password=password)):
        if number not in encrypted:
            continue
        try:
            content = _whole(entry.blocks or (), room)
        except (LockedError, DamagedError):
            if (misses := misses + 1) == _MISSES_PER_PASSWORD:
                return
        else:
            del encrypted[number]
            yield entry._replace(blocks=content)


def _failing(error: DamagedError) -> Iterator[bytes]:
    yield from ()
    raise error


def _with_libarchive(data: bytes, keys: Keys) -> Iterator[Entry]:
    """Yield a zip's entries. Each may have a password of its own."""
    encrypted = dict[int, Entry]()
    for number, entry in enumerate(libarchive.read(data, "zip")):
        try:
            if entry.blocks is not None and entry.size <= keys.room:
                entry = entry._replace(blocks=_whole(entry.blocks, keys.room))
        except LockedError:
            encrypted[number] = entry
            continue
        except DamagedError as error:
            entry = entry._replace(blocks=_failing(error))
        yield entry
    for password in keys.passwords:
        if encrypted:
            yield from _opened_by(password, data, encrypted, keys.room)
    for entry in encrypted.values():
        yield locked(entry.name, entry.size)


def _alone(data: bytes, found: Directory) -> bytes:
    """Blank out what precedes a zip and cut what follows it, which would confuse readers. Offsets are kept."""
    start = min((member.header_offset for member in found.members), default=found.start)
    return bytes(start) + data[start : found.end]


def entries(data: bytes, keys: Keys) -> Iterator[Entry]:
    if (found := directory(data)) is None:
        yield from _with_libarchive(data, keys)
        raise DamagedError("its directory is missing, so it is cut short or one volume of several")
    alone = _alone(data, found)
    if all(map(_has_usual_method, found.members)):
        read = _with_libarchive(alone, keys)
    else:
        read = seven_zip.entries({".zip": alone}, keys)
    count = 0
    for entry in read:
        count += 1
        yield entry
    yield from remainders(data, found)
    if count < sum(not member.filename.endswith(("/", "\\")) for member in found.members):
        raise DamagedError("not all that its directory lists could be read")
