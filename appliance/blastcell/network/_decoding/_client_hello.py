"""A TLS client's first message: the name that it asks for, and its JA3 and JA4 fingerprints."""

import hashlib
import re
from typing import NamedTuple

from blastcell.model.display import to_text

_SERVER_NAME = 0
_GROUPS = 10
_POINT_FORMATS = 11
_SIGNATURES = 13
_ALPN = 16
_VERSIONS = 43
_VERSION_NAMES = {0x0304: "13", 0x0303: "12", 0x0302: "11", 0x0301: "10", 0x0300: "s3"}
_START = re.compile(rb"(?:\A|STARTTLS\r?\n|AUTH (?:TLS|SSL)\r?\n)(?=\x16\x03)", re.IGNORECASE)
_MAX_BYTES = 1 << 16


class ClientHello(NamedTuple):
    offset: int  # What comes before this was sent in clear.
    sni: str | None
    ja3: str
    ja4: str


def _vector(data: bytes, width: int) -> tuple[bytes, bytes]:
    """Split off a field that is prefixed with a length of `width` bytes. Return the field and the rest."""
    end = width + int.from_bytes(data[:width])
    return data[width:end], data[end:]


def _is_grease(number: int) -> bool:
    return number & 0x0F0F == 0x0A0A and number >> 8 == number & 0xFF


def _numbers(data: bytes) -> list[int]:
    numbers = (int.from_bytes(data[at : at + 2]) for at in range(0, len(data) - 1, 2))
    return [number for number in numbers if not _is_grease(number)]


def _hexes(numbers: list[int]) -> str:
    return ",".join(f"{number:04x}" for number in numbers)


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12] if text else "0" * 12


def _ja3(version: int, ciphers: list[int], extensions: dict[int, bytes]) -> str:
    groups = _numbers(_vector(extensions.get(_GROUPS, b""), 2)[0])
    lists = ([version], ciphers, extensions, groups, _vector(extensions.get(_POINT_FORMATS, b""), 1)[0])
    text = ",".join("-".join(map(str, numbers)) for numbers in lists)
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


def _ja4(version: int, ciphers: list[int], extensions: dict[int, bytes], transport: str) -> str:
    version = max(_numbers(_vector(extensions.get(_VERSIONS, b""), 1)[0]), default=version)
    alpn = _vector(extensions.get(_ALPN, b"")[2:], 1)[0] or b"00"
    ends = alpn[:1] + alpn[-1:]
    protocol = ends.decode() if ends.isalnum() else alpn.hex()[0] + alpn.hex()[-1]
    kinds = _hexes(sorted(extensions.keys() - {_SERVER_NAME, _ALPN}))
    signatures = _hexes(_numbers(_vector(extensions.get(_SIGNATURES, b""), 2)[0]))
    counts = f"{min(99, len(ciphers)):02}{min(99, len(extensions)):02}"
    head = (
        f"{transport}{_VERSION_NAMES.get(version, '00')}{'d' if _SERVER_NAME in extensions else 'i'}{counts}{protocol}"
    )
    return f"{head}_{_short_hash(_hexes(sorted(ciphers)))}_{_short_hash(f'{kinds}_{signatures}'.strip('_'))}"


def client_hello(stream: bytes) -> ClientHello | None:
    """Find and parse the TLS hello in a TCP stream. It may be spread over several records."""
    if not (start := _START.search(stream, 0, 4096)):
        return None
    records = stream[start.end() : start.end() + _MAX_BYTES]
    message = b""
    while records[:1] == b"\x16" and len(message) < 4 + int.from_bytes(message[1:4]):
        fragment, records = _vector(records[3:], 2)
        message += fragment
    hello = read_hello(message, transport="t")
    return hello._replace(offset=start.end()) if hello else None


def read_hello(message: bytes, *, transport: str) -> ClientHello | None:
    """Parse a TLS hello message. `transport` is JA4's prefix: t for TCP, q for QUIC."""
    body = _vector(message[1:], 3)[0]
    if message[:1] != b"\x01" or len(body) < max(38, int.from_bytes(message[1:4])):
        return None
    cipher_bytes, rest = _vector(_vector(body[34:], 1)[1], 2)
    rest = _vector(_vector(rest, 1)[1], 2)[0]
    extensions = {}
    while len(rest) >= 4:
        kind = int.from_bytes(rest[:2])
        (data, rest) = _vector(rest[2:], 2)
        if not _is_grease(kind):
            extensions[kind] = data
    name = to_text(_vector(extensions.get(_SERVER_NAME, b"")[3:], 2)[0][:255])
    parts = (int.from_bytes(body[:2]), _numbers(cipher_bytes), extensions)
    return ClientHello(0, name or None, _ja3(*parts), _ja4(*parts, transport))
