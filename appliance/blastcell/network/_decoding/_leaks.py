"""Finding the run's decoy credentials in what it sent, however they were encoded."""

import base64
import binascii
import bz2
import contextlib
import lzma
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote_to_bytes

import ahocorasick

from blastcell.model.evidence import Secret

# Any stretch of a secret this long counts, so that one which left in pieces is still found.
WINDOW = 12
_MAX_LAYERS = 5
_MAX_UNPACKED = 32 << 20
_MAX_WORK = 384 << 20
_CALL_COST = 128
_XOR_KEY_BYTES = range(1, 17)
_XOR_PROBE = 1 << 18
_XOR_LAYERS = 2
_TEXT_PROBE = 4096
_LINE_BREAK = re.compile(rb"\r?\n|\\r|\\n")
_BASE64 = re.compile(rb"[A-Za-z0-9+/_-]{16,}")
_BASE32 = re.compile(rb"[A-Z2-7]{24,}|[a-z2-7]{24,}")
_HEX = re.compile(rb"[0-9A-Fa-f]{24,}")
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
PACKED = re.compile(rb"\x1f\x8b\x08|PK\x03\x04|BZh[1-9]1AY|\xfd7zXZ\0|(?:\A|(?<=\r\n\r\n))\x78[\x01\x9c\xda]")


def unpack(data: bytes, at: int) -> tuple[str, bytes]:
    """Decompress as much as possible from offset `at`, since the end of an upload is often missing."""
    unpacker: Any
    if data.startswith(b"PK", at):
        name = "zip"
        unpacker = zlib.decompressobj(-zlib.MAX_WBITS)
        at += 30 + int.from_bytes(data[at + 26 : at + 28], "little") + int.from_bytes(data[at + 28 : at + 30], "little")
    elif data.startswith(b"BZ", at):
        name = "bzip2"
        unpacker = bz2.BZ2Decompressor()
    elif data[at] == 0xFD:
        name = "xz"
        unpacker = lzma.LZMADecompressor(memlimit=128 << 20)
    else:
        name = "gzip" if data[at] == 0x1F else "zlib"
        unpacker = zlib.decompressobj(32 + zlib.MAX_WBITS)
    plain = bytearray()
    with contextlib.suppress(zlib.error, lzma.LZMAError, OSError):
        while at < len(data) and not unpacker.eof and len(plain) < _MAX_UNPACKED:
            plain += unpacker.decompress(data[at : at + 4096], _MAX_UNPACKED - len(plain))
            at += 4096
    return name, bytes(plain)


def _unwrapped(data: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield the data with one encoding removed. An encoded run may follow other text, so each alignment is tried."""
    for magic in PACKED.finditer(data):
        yield unpack(data, magic.start())
    if (unquoted := unquote_to_bytes(data)) != data and data[:_TEXT_PROBE].isascii():
        yield "URL encoding", unquoted
    flat = _LINE_BREAK.sub(b"", data)
    for run in _HEX.findall(flat.replace(b"\\x", b"").replace(b" ", b"")):
        for part in (run, run[1:]):
            yield "hex", binascii.unhexlify(part[: len(part) // 2 * 2])
    for run in _BASE64.findall(flat):
        for part in (run[skip:].translate(_URL_SAFE) for skip in range(4)):
            yield "base64", binascii.a2b_base64(part + b"A" * (-len(part) % 4))
    for run in _BASE32.findall(flat):
        for part in (run[skip : 1 << 20].upper() for skip in range(8)):
            yield "base32", base64.b32decode(part + b"A" * (-len(part) % 8))


def _keyless(data: bytes, period: int) -> bytes:
    """XOR each byte with the one `period` later, which cancels any repeating XOR key of that length."""
    return (int.from_bytes(data[:-period]) ^ int.from_bytes(data[period:])).to_bytes(len(data) - period)


class _Patterns:
    """Finds any of many byte strings in one pass. The library takes text, so each byte stands as one character."""

    def __init__(self, patterns: Sequence[bytes]) -> None:
        self._automaton = ahocorasick.Automaton(ahocorasick.STORE_INTS)
        for index, pattern in reversed(list(enumerate(patterns))):
            self._automaton.add_word(pattern.decode("latin-1"), index)
        self._automaton.make_automaton()

    def indexes_in(self, data: bytes) -> set[int]:
        return {index for _, index in self._automaton.iter(data.decode("latin-1"))} if self._automaton else set()


class LeakFinder:
    def __init__(self, secrets: Sequence[Secret]) -> None:
        windows = [
            (secret.value[at : at + WINDOW].encode(), secret)
            for secret in secrets
            for at in range(max(1, len(secret.value) - WINDOW + 1))
        ]
        self._secrets = [secret for _, secret in windows]
        self._search = _Patterns([window for window, _ in windows])
        self._work = 0
        self._long = [secret for secret in secrets if len(secret.value) >= WINDOW + _XOR_KEY_BYTES[-1]]
        self._under_xor = {
            period: _Patterns([_keyless(secret.value.encode(), period)[:WINDOW] for secret in self._long])
            for period in _XOR_KEY_BYTES
        }

    @property
    def gave_up(self) -> bool:
        return self._work > _MAX_WORK

    def _xored_in(self, data: bytes) -> Iterator[Secret]:
        data = data[:_XOR_PROBE]
        if len(data) >= WINDOW + _XOR_KEY_BYTES[-1] and self._long and self._work < _MAX_WORK // 2:
            self._work += len(data) * len(_XOR_KEY_BYTES)
            for period, search in self._under_xor.items():
                yield from (self._long[at] for at in sorted(search.indexes_in(_keyless(data, period))))

    def find(self, sent: bytes) -> dict[Secret, tuple[str, ...]]:
        """Find each secret in `sent`, with its encodings from the inside out."""
        found: dict[Secret, tuple[str, ...]] = {}
        layer: list[tuple[tuple[str, ...], bytes]] = [((), sent)] if self._secrets else []
        for depth in range(_MAX_LAYERS + 1):
            deeper = []
            for wrappings, data in layer:
                in_tar = ("tar",) if b"ustar" in data else ()
                for index in sorted(self._search.indexes_in(data)):
                    found.setdefault(self._secrets[index], (*in_tar, *wrappings))
                for secret in self._xored_in(data) if depth <= _XOR_LAYERS else ():
                    found.setdefault(secret, ("XOR", *wrappings))
                for name, inner in _unwrapped(data) if depth < _MAX_LAYERS and not self.gave_up else ():
                    self._work += len(inner) + _CALL_COST
                    if self.gave_up:
                        break
                    deeper.append(((name, *wrappings), inner))
            layer = deeper
        return found
