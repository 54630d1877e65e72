"""Choosing the reader for an archive, and finding an archive that is embedded in other data."""

import io
import re
from collections.abc import Iterator
from itertools import islice

from blastcell.intake._formats import asar, compressed, disks, installers, rar, seven_zip, tar, zip
from blastcell.intake._formats.entries import DamagedError, Entry, ExpansionError, Keys, LockedError, Volumes, remainder
from blastcell.intake._identifying.types import ASAR, DISKS, DMG, RAR, RAR_5, TAR, ZIP, known_type

_SELF_EXTRACTING = re.compile(rb"7z\xbc\xaf\x27\x1c\0|Rar!\x1a\x07(?:\0|\x01\0)")
_COMPRESSED = re.compile(rb"\x1f\x8b\x08[\0-\x1f]|BZh\d1AY&SY|\xfd7zXZ\0|\x28\xb5\x2f\xfd")
_MARKS_TRIED = 20
_ENTRIES_TRIED = 3
_FIRST_BLOCK_BYTES = 1 << 20  # bzip2 gives nothing until it has a whole block.


def holds_tar(data: bytes, kind: str) -> bool:
    return kind == TAR or (kind in compressed.METHODS and compressed.holds_tar(data, kind))


def _compressed_tar_start(data: bytes) -> int | None:
    for mark in islice(_COMPRESSED.finditer(data), _MARKS_TRIED):
        stream = data[mark.start() : mark.start() + _FIRST_BLOCK_BYTES]
        if holds_tar(stream, known_type(stream) or ""):
            return mark.start()
    return None


def carried_start(data: bytes) -> int | None:
    """Return the offset of the first tar, 7z or RAR archive inside the data."""
    marked = _SELF_EXTRACTING.search(data)
    starts = (tar.find(data), _compressed_tar_start(data), marked and marked.start())
    return min((at for at in starts if at is not None), default=None)


def before_the_archive(data: bytes) -> bytes:
    """Return the bytes before the first archive that is embedded in the data."""
    found = zip.directory(data)
    starts = [carried_start(data), *(member.header_offset for member in (found.members if found else ()))]
    return data[: min((at for at in starts if at is not None), default=len(data))]


def carried_type(data: bytes) -> str | None:
    """Return the type of an archive that is embedded in other data, if there is one."""
    if (start := carried_start(data)) is not None and not _zip_begins_before(data, start):
        return TAR if tar.begins_at(data, start) else known_type(data[start:])
    return ZIP if zip.directory(data) else None


def _zip_begins_before(data: bytes, at: int) -> bool:
    found = zip.directory(data)
    return bool(found and any(member.header_offset < at for member in found.members))


def _by_type(data: bytes, kind: str, keys: Keys) -> Iterator[Entry]:
    if kind == ZIP:
        return zip.entries(data, keys)
    if kind == TAR:
        return tar.entries(data)
    if kind in compressed.METHODS:
        return compressed.entries(data, kind, keys.room)
    if kind in (RAR, RAR_5):
        return rar.entries({".rar": data}, keys)
    if kind in DISKS:
        return disks.entries(io.BytesIO(data), kind)
    if kind == ASAR:
        return asar.entries(data)
    return seven_zip.entries({"": data}, keys, descend=kind == DMG)


def entries(data: bytes, kind: str, keys: Keys) -> Iterator[Entry]:
    """Yield an archive's members and remainders. After the last readable one, it may raise DamagedError."""
    if kind in installers.TYPES:
        yield from installers.entries(data, kind, keys)
        return
    is_carried = kind != ZIP and known_type(data) != kind
    start = (carried_start(data) or 0) if is_carried else 0
    yield from remainder(data, 0, start)
    yield from _by_type(data[start:], kind, keys)


def is_locked(data: bytes, kind: str, room: int) -> bool:
    """Tell whether an archive needs a password."""
    if kind == ZIP:
        found = zip.directory(data)
        return bool(found and any(member.flag_bits & 1 for member in found.members))
    if kind == TAR or kind in compressed.METHODS:
        return False
    try:
        for entry in islice(entries(data, kind, Keys((), room)), _ENTRIES_TRIED):
            next(iter(entry.blocks or ()), None)
    except LockedError:
        return True
    except (DamagedError, ExpansionError):
        return False
    return False


def _is_zip(volumes: Volumes) -> bool:
    return ".zip" in volumes


def are_one_archive(volumes: Volumes) -> bool:
    """Tell whether the volumes of a zip or a RAR belong together, as their names say."""
    return seven_zip.uses_all(volumes) if _is_zip(volumes) else rar.uses_all(volumes)


def entries_of_volumes(volumes: Volumes, keys: Keys) -> Iterator[Entry]:
    return seven_zip.entries(volumes, keys) if _is_zip(volumes) else rar.entries(volumes, keys)
