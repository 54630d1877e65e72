"""Tar, of any age. Python's reader says where the members end, which libarchive does not."""

import io
import re
import tarfile
from collections.abc import Iterator

from blastcell.intake._formats.entries import DamagedError, Entry, entry_name, remainder

_BLOCK = tarfile.BLOCKSIZE
_MARK_OFFSET = 257
_CUT_SHORT = "it is cut short"
_ZEROS = re.compile(rb"\0*")
_FAILURES = (tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError)


def begins_at(data: bytes, at: int = 0) -> bool:
    try:
        tarfile.TarInfo.frombuf(data[at : at + _BLOCK], "utf-8", "surrogateescape")
    except tarfile.TarError:
        return False
    return True


def find(data: bytes) -> int | None:
    """Return the offset where a tar begins inside other data."""
    starts = (mark.start() - _MARK_OFFSET for mark in re.finditer(rb"ustar(?:\x0000|  \0)", data))
    return next((at for at in starts if at >= 0 and begins_at(data, at)), None)


def _blocks(archive: tarfile.TarFile, member: tarfile.TarInfo) -> Iterator[bytes]:
    try:
        content = archive.extractfile(member)
        while content and (block := content.read(1 << 20)):
            yield block
    except _FAILURES as error:
        raise DamagedError(_CUT_SHORT) from error


def entries(data: bytes) -> Iterator[Entry]:
    try:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:", encoding="utf-8") as archive:
            for member in archive:
                if member.isdir():
                    continue
                is_special = member.issym() or member.islnk() or member.isdev()
                yield Entry(entry_name(member.name), member.size, None if is_special else _blocks(archive, member))
            end = archive.offset
    except _FAILURES as error:
        raise DamagedError(f"{_CUT_SHORT} or corrupt") from error
    padding = _ZEROS.match(data, end)
    after_padding = padding.end() if padding else end
    yield from remainder(data, after_padding, len(data))
    if after_padding - end < _BLOCK:
        raise DamagedError(f"it has no end mark, so {_CUT_SHORT} or corrupt")
