"""The Connect protocol, in JSON. A stream is messages that each follow a flag and their length."""

import struct
from collections.abc import Iterator
from typing import TypeVar

import msgspec
from flask import request

from blastcell.model.errors import BadInputError

T = TypeVar("T")
STREAM = "application/connect+json"
_HEAD = struct.Struct(">BI")
_IS_THE_END = 2


def decoded(data: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data or b"{}", type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadInputError(str(error).replace("`$.", "`")) from error


def unpack(data: bytes) -> Iterator[bytes]:
    at = 0
    while at < len(data):
        start = at + _HEAD.size
        flags, length = _HEAD.unpack_from(data, at) if start <= len(data) else (1, 0)
        at = start + length
        if flags or at > len(data):
            raise BadInputError("That is not a stream of uncompressed Connect messages.")
        yield data[start:at]


def asked(shape: type[T]) -> T:
    """Decode the request's one message."""
    data = request.get_data()
    return decoded(next(unpack(data), b"") if request.mimetype == STREAM else data, shape)


def pack(message: object, *, is_the_end: bool = False) -> bytes:
    data = msgspec.json.encode(message)
    return _HEAD.pack(_IS_THE_END if is_the_end else 0, len(data)) + data


def deadline_seconds() -> float | None:
    """Return how long the caller will wait, or None if it has no deadline."""
    return max(0, request.headers.get("Connect-Timeout-Ms", 0, int)) / 1000 or None
