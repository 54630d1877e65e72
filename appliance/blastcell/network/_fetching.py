"""A request for the live web, as the simulated internet hands it to the relay, and its answer."""

import asyncio
import socket
from typing import TypeVar

import msgspec
from msgspec import Struct

T = TypeVar("T")
MAX_REQUEST_BYTES = 8 << 20
MAX_ANSWER_BYTES = 64 << 20
SECONDS = 60
_HEAD_BYTES = 1 << 20
# These describe one connection, and not what it carries.
_OF_ONE_HOP = (
    b"connection", b"keep-alive", b"transfer-encoding", b"content-length", b"te", b"trailer", b"upgrade", b"expect",
    b"host", b"alt-svc",
)  # fmt: skip

Headers = list[tuple[bytes, bytes]]


class Fetch(Struct, frozen=True):
    """A request to fetch from the live web. It passes a socket that carries a WebRequest and then a WebAnswer."""


class WebRequest(Struct, frozen=True):
    method: str
    url: str
    headers: Headers
    body: bytes


class WebAnswer(Struct, frozen=True):
    """A response from the live web. If it has a `failure`, nothing was fetched."""

    status: int = 502
    headers: Headers = []
    body: bytes = b""
    failure: str = ""


def end_to_end(headers: Headers) -> Headers:
    """Return the headers that a proxy passes on."""
    return [
        (name, value)
        for name, value in headers
        if name.lower() not in _OF_ONE_HOP and not name.lower().startswith(b"proxy-")
    ]


async def put(channel: socket.socket, message: object) -> None:
    """Send the one message that this end has."""
    await asyncio.get_running_loop().sock_sendall(channel, msgspec.msgpack.encode(message))
    channel.shutdown(socket.SHUT_WR)


async def take(channel: socket.socket, shape: type[T], most_bytes: int) -> T:
    """Receive the other end's one message. Raise ValueError if it is malformed or too large."""
    received = bytearray()
    while data := await asyncio.get_running_loop().sock_recv(channel, 1 << 18):
        received += data
        if len(received) > most_bytes + _HEAD_BYTES:
            raise ValueError(f"it has more than {most_bytes >> 20} MiB")
    return msgspec.msgpack.decode(received, type=shape)
