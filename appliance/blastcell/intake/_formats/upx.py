"""The program inside one that UPX has packed. Debian 12 has no UPX, only the library for three of its methods.

An ELF file is found by its blocks and not by UPX's mark, which samples overwrite so that `upx -d` refuses them. Of a PE
file comes the image of its sections, without rebuilt headers.
"""

import ctypes
import io
import lzma
import re
import struct
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from elftools.elf.structs import ELFStructs

from blastcell.intake._formats.entries import DamagedError, Entry

_NRV = {2: "2b_%s_le32", 3: "2b_%s_8", 5: "2d_%s_le32", 6: "2d_%s_8", 8: "2e_%s_le32", 9: "2e_%s_8"}
_LZMA = 14
_BLOCK_HEADER = 12  # the size when unpacked and when packed, the method, the filter, its mark, and a spare byte
_MAYBE_A_BLOCK = re.compile(rb"(?=.{8}[\x02\x03\x05\x06\x08\x09\x0e]\0\0\0)", re.DOTALL)
_FIRST_BLOCK_WITHIN = 4096
_MAX_HEADERS_BYTES = 1 << 16
_MAX_TRIES = 4096
_PE_HEADER = struct.Struct("<4s2xB9xII8x")  # the mark, the method and the two sizes
_CALL_FILTERS = {0x26: rb"[\xe8\xe9]", 0x46: rb"[\xe8\xe9]", 0x49: rb"(?:[\xe8\xe9]|\x0f[\x80-\x8f])"}


class _Block(NamedTuple):
    content: bytes
    start: int
    end: int


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libucl.so.1")


def _expand(packed: bytes, size: int, method: int) -> bytes | None:
    if method == _LZMA and len(packed) > 2:
        shape = {"pb": packed[0] & 7, "lp": packed[1] >> 4, "lc": packed[1] & 15, "dict_size": max(size, 4096)}
        try:
            expanding = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA1, **shape}])
            content = expanding.decompress(packed[2:], size)
        except lzma.LZMAError:
            return None
        return content if len(content) == size else None
    if method not in _NRV:
        return None
    output = ctypes.create_string_buffer(size)
    length = ctypes.c_uint(size)
    expand = getattr(_library(), f"ucl_nrv{_NRV[method] % 'decompress_safe'}")
    has_failed = expand(packed, len(packed), output, ctypes.byref(length), None)
    return None if has_failed or length.value != size else output.raw


def _unfiltered(code: bytes, kind: int, mark: int) -> bytes:
    """Undo UPX's filter, which makes x86 calls and jumps absolute. The code of other CPUs stays filtered."""
    if kind not in _CALL_FILTERS:
        return code

    def relative(call: re.Match[bytes]) -> bytes:
        distance = int.from_bytes(call[2]) - (call.end() - 4)
        return call[1] + (distance % 2**32).to_bytes(4, "little")

    return re.sub(b"(%s)\\x%02x(...)(?=.)" % (_CALL_FILTERS[kind], mark), relative, code, flags=re.DOTALL)


def _block_at(data: bytes, at: int, room: int) -> _Block | None:
    if at + _BLOCK_HEADER > len(data):
        return None
    order = ">" if data[5] == 2 else "<"
    size, packed_size, method, kind, mark = struct.unpack_from(f"{order}IIBBB", data, at)
    end = at + _BLOCK_HEADER + packed_size
    if not 0 < packed_size <= size <= room or end > len(data):
        return None
    packed = data[at + _BLOCK_HEADER : end]
    content = packed if packed_size == size else _expand(packed, size, method)
    return None if content is None else _Block(_unfiltered(content, kind, mark), at, end)


def _first_block(data: bytes) -> _Block | None:
    candidates = _MAYBE_A_BLOCK.finditer(data, 0, _FIRST_BLOCK_WITHIN)
    blocks = filter(None, (_block_at(data, candidate.start(), _MAX_HEADERS_BYTES) for candidate in candidates))
    return next((block for block in blocks if block.content.startswith(b"\x7fELF")), None)


def _runs(data: bytes, block: _Block | None, room: int) -> Iterator[list[_Block]]:
    """Yield each run of blocks that follow one another."""
    tries = _MAX_TRIES
    while block:
        run = []
        while block:
            run.append(block)
            room -= len(block.content)
            block = _block_at(data, block.end, room)
        yield run
        at = run[-1].end
        while not block and tries and (candidate := _MAYBE_A_BLOCK.search(data, at + 1)):
            tries -= 1
            at = candidate.start()
            block = _block_at(data, at, room)


def _contents(data: bytes, room: int) -> list[bytes]:
    """Return the program's blocks.

    They lie in two runs with UPX's own code between, and an empty block ends the last.
    """
    loaded, *later = _runs(data, _first_block(data), room)
    rest = later[-1] if later and data[later[-1][-1].end :].startswith(bytes(4)) else []
    stated_size = data[loaded[0].start - 8 : loaded[0].start - 4]  # Samples may have overwritten it.
    without_its_first = sum(len(block.content) for block in (*loaded, *rest[1:]))
    if without_its_first == int.from_bytes(stated_size, "big" if data[5] == 2 else "little"):
        rest = rest[1:]
    return [block.content for block in (*loaded, *rest)]


def _segments(headers: bytes) -> list[range]:
    structs = ELFStructs(little_endian=headers[5] != 2, elfclass=64 if headers[4] == 2 else 32)
    structs.create_basic_structs()
    structs.create_advanced_structs()
    stream = io.BytesIO(headers)
    first = structs.Elf_Ehdr.parse_stream(stream)
    stream.seek(first["e_phoff"])
    listed = [structs.Elf_Phdr.parse_stream(stream) for _ in range(first["e_phnum"])]
    return [range(one["p_offset"], one["p_offset"] + one["p_filesz"]) for one in listed if one["p_type"] == "PT_LOAD"]


def _in_file_order(contents: list[bytes]) -> bytes:
    """Put the blocks back in file order. UPX stores the loaded segments first, and then what lay between them."""
    whole = b"".join(contents)
    try:
        segments = _segments(contents[0])
    except Exception:  # noqa: BLE001 - construct raises its own errors on crafted headers
        return whole
    rest = sum(map(len, segments))
    pieces: list[bytes] = []
    at = 0
    for segment, following in zip(segments, [*segments[1:], None], strict=True):
        between = max(0, following.start - segment.stop) if following else len(whole)
        pieces += (whole[at : at + len(segment)], whole[rest : rest + between])
        at += len(segment)
        rest += between
    return b"".join(pieces) or whole


def _of_pe(data: bytes, room: int) -> bytes | None:
    at = data.find(b"UPX!", 0, _FIRST_BLOCK_WITHIN)
    if at < 0 or at + _PE_HEADER.size > len(data):
        return None
    _, method, size, packed_size = _PE_HEADER.unpack_from(data, at)
    after = at + _PE_HEADER.size
    for start in (after, -(-after // 512) * 512) if 0 < size <= room else ():
        if content := _expand(data[start : start + packed_size], size, method):
            return content
    return None


def is_packed(data: bytes) -> bool:
    """Tell whether a program is packed with UPX."""
    if data.startswith(b"\x7fELF"):
        return len(data) > 64 and _first_block(data) is not None
    return data.startswith(b"MZ") and b"UPX!" in data[:_FIRST_BLOCK_WITHIN]


def entries(data: bytes, room: int) -> Iterator[Entry]:
    content = _of_pe(data, room) if data.startswith(b"MZ") else _in_file_order(_contents(data, room))
    if not content:
        raise DamagedError("its method is not known, or its data is damaged")
    yield Entry("unpacked", len(content), [content])
