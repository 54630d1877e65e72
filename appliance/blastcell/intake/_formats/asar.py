"""Electron's asar: a listing in JSON, and then the files end to end."""

import struct
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from blastcell.intake._formats.entries import DamagedError, Entry, remainder, unreadable

_HEADER = struct.Struct("<4xI4xI")  # the size of all that follows up to the files, and that of the listing


class _Node(Struct):
    files: "dict[str, _Node] | None" = None
    offset: int = 0
    size: int = 0
    unpacked: bool = False  # It lies in a folder beside the archive.
    link: str = ""


def _files(node: _Node, folder: str) -> Iterator[tuple[str, _Node]]:
    for name, child in (node.files or {}).items():
        if child.files is not None:
            yield from _files(child, f"{folder}{name}/")
        elif not child.unpacked:
            yield folder + name, child


def entries(data: bytes) -> Iterator[Entry]:
    header_bytes, listing_bytes = _HEADER.unpack_from(data)
    reached = _HEADER.size + listing_bytes
    try:
        root = msgspec.json.decode(data[_HEADER.size : reached], type=_Node, strict=False)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DamagedError("its listing is corrupt") from error
    for path, file in sorted(_files(root, ""), key=lambda named: named[1].offset):
        start = 8 + header_bytes + file.offset
        if file.link:
            yield Entry(path, 0, None)
        elif min(file.offset, file.size) < 0 or start + file.size > len(data):
            yield unreadable(path, "it is cut short")
        else:
            yield from remainder(data, reached, start)
            yield Entry(path, file.size, [data[start : start + file.size]])
            reached = max(reached, start + file.size)
    yield from remainder(data, reached, len(data))
