"""The client's handshake in SOCKS 4, 4a and 5. The server and the decoder share this parser."""

import ipaddress
import re
from typing import NamedTuple

_VERSION_4 = re.compile(
    rb"\x04\x01(..)(?:\0\0\0[^\0][^\0]{0,255}\0([^\0]{1,255})|(?!\0\0\0)(....)[^\0]{0,255})\0", re.DOTALL
)
_ADDRESS_BYTES = {1: 4, 4: 16}
_BY_NAME = 3
_NO_LOGIN = 0
_PASSWORD = 2
_HOST = re.compile(rb"[\w.:-]{1,253}")
_GRANTED_4 = b"\0\x5a" + bytes(6)
_GRANTED_5 = b"\5\0\0\1" + bytes(6)


class Handshake(NamedTuple):
    """The state of a handshake.

    `replies` is all that the server must send so far. `host` is set once it is complete.
    """

    replies: bytes
    host: str = ""
    port: int = 0
    end: int = 0


def begins(data: bytes) -> bool:
    """Tell whether a client's first bytes are those of SOCKS."""
    methods = data[2 : 2 + data[1]] if data.startswith(b"\5") and len(data) > 2 else b""
    offers_a_method = bool(methods) and len(methods) == data[1] and bool({_NO_LOGIN, _PASSWORD} & set(methods))
    return offers_a_method or bool(_VERSION_4.match(data))


def _host(name: bytes | None, address: bytes) -> str:
    if name is None:
        return str(ipaddress.ip_address(address))
    return name.decode() if _HOST.fullmatch(name) else "unreadable.invalid"


def _version_5(data: bytes) -> Handshake:
    at = 2 + data[1]
    method = _NO_LOGIN if _NO_LOGIN in data[2:at] else _PASSWORD
    replies = bytes((5, method))
    try:
        if method == _PASSWORD:
            at += 2 + data[at + 1]
            at += 1 + data[at]
            replies += b"\1\0" if at <= len(data) else b""
        kind = data[at + 3]
        start = at + 5 if kind == _BY_NAME else at + 4
        end = start + (data[at + 4] if kind == _BY_NAME else _ADDRESS_BYTES[kind]) + 2
    except (IndexError, KeyError):
        return Handshake(replies)
    if end > len(data):
        return Handshake(replies)
    address = data[start : end - 2]
    host = _host(address if kind == _BY_NAME else None, address)
    return Handshake(replies + _GRANTED_5, host, int.from_bytes(data[end - 2 : end]), end)


def handshake(data: bytes) -> Handshake:
    """Parse all that a client has sent so far, once `begins` has accepted it."""
    if request := _VERSION_4.match(data):
        return Handshake(_GRANTED_4, _host(request[2], request[3]), int.from_bytes(request[1]), request.end())
    return _version_5(data)
