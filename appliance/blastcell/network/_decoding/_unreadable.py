"""Counting the sent bytes that are neither text, nor text in an encoding that the leak finder removes."""

import binascii
import re

from blastcell.network._decoding._leaks import PACKED, unpack

_PROBE_BYTES = 1 << 16
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f\ufffd]")
_ENCODED = re.compile(rb"[A-Za-z0-9+/_-]{88,}")  # longer than the digests that ordinary requests carry
_HEX = re.compile(rb"([0-9a-fA-F]{2})+")
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_OF_PING = bytes(range(0x18, 0x38))
_MOST_CONTROL = 0.02


def _is_text(data: bytes) -> bool:
    text = data[:_PROBE_BYTES].decode(errors="replace")
    return len(_CONTROL.findall(text)) <= _MOST_CONTROL * len(text)


def _decoded(run: bytes) -> bytes:
    if _HEX.fullmatch(run):
        return binascii.unhexlify(run)
    return binascii.a2b_base64(run[: len(run) // 4 * 4].translate(_URL_SAFE))


def unreadable_bytes(data: bytes, depth: int = 3) -> int:
    """Count the unreadable bytes in one body, message or stream."""
    if not depth or data.endswith(_OF_PING):
        return 0
    if PACKED.match(data):
        inner = unpack(data, 0)[1]
        is_a_tar = b"ustar" in inner[:512]
        return 0 if is_a_tar else unreadable_bytes(inner, depth - 1) if inner else len(data)
    if not _is_text(data):
        return len(data)
    flat = re.sub(rb"\r?\n|=", b"", data[:_PROBE_BYTES].replace(b"%2B", b"+").replace(b"%2F", b"/").replace(b"=", b" "))
    return sum(unreadable_bytes(_decoded(run), depth - 1) for run in _ENCODED.findall(flat))
