"""Recovering the strings that a program hides: under a short XOR key, in base64, or built on the stack.

Emulating a program's own decoders finds more, and takes a minute for a small one. The run's memory shows those.
"""

import base64
import re
from collections.abc import Iterator
from itertools import cycle, islice, pairwise

_SEARCHED_BYTES = 16 << 20
_MAX_STRINGS = 200
_LONGEST = 300
_SHORTEST = 8
# What a hidden string is recognised by. It must be this much longer than the key, or chance would give it too.
_CRIBS = (b"http://", b"https://", b"powershell", b"cmd.exe /c", b"\\CurrentVersion\\", b"\\AppData\\", b"/bin/sh -c")
_SPARE_BYTES = 6
_LONGEST_KEY = 4
_PRINTABLE = re.compile(rb"[ -~]*")
_BASE64 = re.compile(rb"(?<![!-~])(?:[A-Za-z0-9+/]{4}){3,100}(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?(?![!-~])")
_WORDS = re.compile(rb"(?=.*[a-z]{4})(?=.*[ ./\\:])[ -~]+")
# On x86: moving a constant byte, or four, to a place on the stack.
_PLACE = rb"(\x45.|\x44\x24.|\x04\x24|\x85.{4}|\x84\x24.{4})"
_MOVE = re.compile(rb"\xc6" + _PLACE + rb"([ -~\0])|\xc7" + _PLACE + rb"([ -~][ -~\0]{3})", re.DOTALL)
_MAX_BETWEEN_MOVES = 16


def _xor(first: bytes, second: bytes) -> bytes:
    """XOR two pieces of data, as far as the shorter reaches."""
    size = min(len(first), len(second))
    return (int.from_bytes(first[:size]) ^ int.from_bytes(second[:size])).to_bytes(size)


def _decrypted(data: bytes, key: bytes) -> bytes:
    """Return the text with which some data begins under a key. A string's last zero may have been left as it is."""
    plain = _xor(data, bytes(islice(cycle(key), len(data))))
    text = found[0] if (found := _PRINTABLE.match(plain)) else b""
    return text[:unencrypted] if (unencrypted := data.find(b"\0\0", 0, len(text) + 1)) >= 0 else text


def _under_xor(data: bytes) -> Iterator[bytes]:
    """XOR of bytes that lie a key's length apart takes the key out, so a crib can be found without knowing it."""
    for length in range(1, _LONGEST_KEY + 1):
        differences = _xor(data, data[length:])
        for crib in (one for one in _CRIBS if len(one) >= length + _SPARE_BYTES):
            for found in islice(re.finditer(re.escape(_xor(crib, crib[length:])), differences), 50 * _MAX_STRINGS):
                at = found.start()
                key = _xor(data[at : at + length], crib)
                if key.strip(b"\0 "):  # A blank only changes the case.
                    before = _decrypted(data[max(at - _LONGEST, 0) : at][::-1], key[::-1])[::-1]
                    is_a_start = crib[:1].isalpha()
                    yield (b"" if is_a_start else before) + _decrypted(data[at : at + _LONGEST], key)


def _in_base64(data: bytes) -> Iterator[bytes]:
    return filter(_WORDS.fullmatch, map(base64.b64decode, _BASE64.findall(data)))


def _offset(place: bytes) -> int:
    written = place[2:] if place[0] & 7 == 4 else place[1:]
    return int.from_bytes(written, "little", signed=True)


def _on_the_stack(data: bytes) -> Iterator[bytes]:
    text = b""
    for earlier, move in pairwise(_MOVE.finditer(data)):
        written = earlier[2] or earlier[4]
        is_next = _offset(move[1] or move[3]) == _offset(earlier[1] or earlier[3]) + len(written)
        if is_next and move.start() - earlier.end() <= _MAX_BETWEEN_MOVES:
            text = (text or written) + (move[2] or move[4])
        elif text:
            yield from text.split(b"\0")
            text = b""
    yield from text.split(b"\0")


def hidden_strings(program: bytes) -> tuple[str, ...]:
    data = program[:_SEARCHED_BYTES]
    found = (one for search in (_under_xor, _on_the_stack, _in_base64) for one in search(data) if len(one) >= _SHORTEST)
    return tuple(dict.fromkeys(one[:_LONGEST].decode() for one in islice(found, 5 * _MAX_STRINGS)))[:_MAX_STRINGS]
