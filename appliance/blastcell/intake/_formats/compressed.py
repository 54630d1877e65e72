"""gzip, bzip2, xz, LZMA and zstd. Streams that follow one another are one file."""

import bz2
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from backports import zstd

from blastcell.intake._formats import tar
from blastcell.intake._formats.entries import DamagedError, Entry, ExpansionError, remainder
from blastcell.intake._identifying.types import BZIP2, GZIP, LZMA, XZ, ZSTD

_FED_BYTES = 1 << 16
_TAR_HEADERS_BYTES = 16 << 20


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class _Method(NamedTuple):
    new: Callable[[], _Decompressor]
    next_stream: bytes  # a pattern for what precedes a further stream, if one follows


METHODS = {
    GZIP: _Method(lambda: zlib.decompressobj(zlib.MAX_WBITS | 16), rb"(?=\x1f\x8b)"),
    BZIP2: _Method(bz2.BZ2Decompressor, rb"(?=BZh\d)"),
    XZ: _Method(lzma.LZMADecompressor, rb"\0*(?=\xfd7zXZ)"),
    LZMA: _Method(lzma.LZMADecompressor, rb"(?!)"),
    ZSTD: _Method(zstd.ZstdDecompressor, rb"(?=\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"),
}


class _Expanded(NamedTuple):
    content: bytes
    end: int  # of what was read
    failure: Exception | None


def _expand(data: bytes, method: _Method, room: int) -> _Expanded:
    blocks = list[bytes]()
    at = 0
    stream = method.new()
    try:
        while True:
            if not (fed := data[at : at + _FED_BYTES]):
                raise DamagedError("it is cut short")
            at += len(fed)
            blocks.append(stream.decompress(fed, room + 1))
            if (room := room - len(blocks[-1])) < 0:
                raise ExpansionError
            if not stream.eof:
                continue
            at -= len(stream.unused_data)
            if not (further := re.compile(method.next_stream).match(data, at)):
                return _Expanded(b"".join(blocks), at, None)
            at = further.end()
            stream = method.new()
    except (zlib.error, lzma.LZMAError, zstd.ZstdError, OSError):
        return _Expanded(b"".join(blocks), len(data), DamagedError("it is corrupt"))
    except (DamagedError, ExpansionError) as error:
        return _Expanded(b"".join(blocks), len(data), error)


def holds_tar(data: bytes, kind: str) -> bool:
    return tar.begins_at(_expand(data, METHODS[kind], 1024).content)


def entries(data: bytes, kind: str, room: int) -> Iterator[Entry]:
    """Yield the entries of compressed data. Anything but a tar gives one unnamed entry, even if it is cut short."""
    expanded = _expand(data, METHODS[kind], room + _TAR_HEADERS_BYTES)
    try:
        if tar.begins_at(expanded.content):
            yield from tar.entries(expanded.content)
        elif expanded.content or not expanded.failure:
            yield Entry("", len(expanded.content), [expanded.content])
    except DamagedError:
        if not expanded.failure:
            raise
    yield from remainder(data, expanded.end, len(data))
    if expanded.failure:
        raise expanded.failure
