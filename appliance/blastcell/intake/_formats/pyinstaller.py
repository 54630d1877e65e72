"""Unpacking a PyInstaller program: its scripts and modules as byte code, its libraries and its data."""

import marshal
import struct
import zlib
from collections.abc import Iterator

from blastcell.intake._formats.entries import DamagedError, Entry, ExpansionError, entry_name

_MARK = b"MEI\x0c\x0b\x0a\x0b\x0e"
_COOKIE = struct.Struct("!8sIIII64s")  # the mark, the package's length, where its table is and how long, the Python
_ITEM = struct.Struct("!IIIIBc")  # its own length, where the content is, its two sizes, whether packed, its kind
_COOKIE_WITHIN = 1 << 20  # A signature may follow it.
_CODE = b"smM"
_NO_FILE = b"odn"  # options, references and links
_MODULES = b"PYZ\0"


def _cookie_at(data: bytes) -> int:
    """Return the offset of the archive's trailer, or -1. The launcher holds the same mark without a trailer."""
    at = data.rfind(_MARK, max(0, len(data) - _COOKIE_WITHIN))
    if at < 0 or at + _COOKIE.size > len(data):
        return -1
    _, length, table, size, _, library = _COOKIE.unpack_from(data, at)
    return at if table + size <= length <= at + _COOKIE.size and b"python" in library.lower() else -1


def python_version(data: bytes) -> str | None:
    """Return the Python version of a PyInstaller program, or None for any other file."""
    if (at := _cookie_at(data)) < 0:
        return None
    number = _COOKIE.unpack_from(data, at)[4]
    return "{}.{}".format(*divmod(number, 100 if number >= 100 else 10))


def _expanded(packed: bytes, room: int, head: bytes = b"") -> Iterator[bytes]:
    expanding = zlib.decompressobj()
    try:
        content = expanding.decompress(packed, max(1, room))
    except zlib.error as error:
        raise DamagedError("it is damaged or encrypted") from error
    if expanding.unconsumed_tail:
        raise ExpansionError
    yield head + content


def _items(package: bytes, table: bytes) -> Iterator[tuple[str, bytes, bool, bytes]]:
    at = 0
    while at + _ITEM.size <= len(table):
        length, start, size, _, is_packed, kind = _ITEM.unpack_from(table, at)
        if length < _ITEM.size:
            raise DamagedError("its table is damaged")
        yield (
            entry_name(table[at + _ITEM.size : at + length].rstrip(b"\0")),
            kind,
            is_packed,
            package[start : start + size],
        )
        at += length


def _modules(archive: bytes, head: bytes, room: int) -> Iterator[Entry]:
    try:
        table = dict(marshal.loads(archive[int.from_bytes(archive[8:12]) :]))
        spans = [(entry_name(name), int(start), int(size)) for name, (_, start, size) in table.items()]
    except (ValueError, TypeError, EOFError, AttributeError) as error:
        raise DamagedError("the table of its modules is damaged") from error
    for name, start, size in spans:
        yield Entry(f"modules/{name}.pyc", 0, _expanded(archive[start : start + size], room, head))


def entries(data: bytes, room: int) -> Iterator[Entry]:
    """Yield a program's files. Its own scripts come first, each with the header that a decompiler needs."""
    at = _cookie_at(data)
    _, length, table, size, _, _ = _COOKIE.unpack_from(data, at)
    package = data[at + _COOKIE.size - length : at]
    found = package.find(_MODULES)
    head = package[found + 4 : found + 8] + bytes(12) if found >= 0 else b""
    for wanted in (True, False):
        for name, kind, is_packed, stored in _items(package, package[table : table + size]):
            if kind in _NO_FILE or (kind in _CODE) != wanted:
                continue
            if stored.startswith(_MODULES):
                yield from _modules(stored, head, room)
            else:
                before = head if wanted else b""
                blocks = _expanded(stored, room, before) if is_packed else [before + stored]
                yield Entry(f"{name}.pyc" if wanted else name, 0, blocks)
