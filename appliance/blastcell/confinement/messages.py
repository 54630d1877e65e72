"""Typed JSON messages, with descriptors attached, over Unix sockets. Never pickle: the other end may be hostile."""

import os
import select
import socket
from collections.abc import Sequence
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from blastcell.model.errors import ApplianceError, BadInputError, TooSlowError
from blastcell.model.machine import FolderName, Machine

T = TypeVar("T")
ChildKind = Literal[
    "slot", "intake", "opening", "facts", "traffic", "behaviour", "scoring", "following", "screen", "recognising",
    "source", "drawing", "signature", "streaming", "disk",
]  # fmt: skip
_MAX_BYTES = 65536
_MAX_FDS = 16


class RefusedError(BadInputError, ApplianceError):
    """A child rejected its input. A caller that does not expect this treats it as a failed stage."""


class SpawnRequest(Struct, frozen=True, forbid_unknown_fields=True):
    """A request to start a child. It passes a socket for the child, which ends when that socket is closed."""

    kind: ChildKind
    machine: Machine | None = None
    silent: bool = False  # a slot whose network answers nothing
    saved: FolderName | None = None  # a paused session's folder, to restore in place of the snapshot
    is_mapped: bool = False  # a slot that is next sent its snapshot, parted
    starts_paused: bool = False  # a slot whose guest boots only once it is resumed
    gets_settings: bool = False  # a parser that is next sent the main host's settings for reading


class Reply(Struct, frozen=True):
    """A child's answer. With `bad_input`, its `error` is the fault of what it was given."""

    error: str | None = None
    text: str = ""
    bad_input: bool = False


def pair() -> tuple[socket.socket, socket.socket]:
    """Return two connected sockets that keep message boundaries and can carry descriptors."""
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def has_hung_up(*channels: socket.socket | int) -> bool:
    """Tell, without waiting, whether the other end of any of these channels has closed."""
    poll = select.poll()
    for channel in channels:
        poll.register(channel, select.POLLRDHUP)
    return bool(poll.poll(0))


def send(channel: socket.socket, message: object, fds: Sequence[int] = ()) -> None:
    """Send one message, with copies of these descriptors."""
    socket.send_fds(channel, [msgspec.json.encode(message)], fds)


def receive(channel: socket.socket, shape: type[T]) -> tuple[T, list[int]]:
    """Receive one message and its descriptors. Raise EOFError if the other end has gone."""
    try:
        data, fds, _, _ = socket.recv_fds(channel, _MAX_BYTES, _MAX_FDS)
    except ConnectionError:
        raise EOFError from None
    if not data:
        raise EOFError
    for fd in fds:
        os.set_inheritable(fd, False)
    try:
        return msgspec.json.decode(data, type=shape), fds
    except (msgspec.DecodeError, UnicodeError):
        for fd in fds:
            os.close(fd)
        raise


def await_reply(channel: socket.socket, who: str, seconds: float) -> tuple[str, list[int]]:
    """Return the reply's text and descriptors. An error, silence or death raises ApplianceError, naming `who`."""
    channel.settimeout(seconds)
    try:
        reply, fds = receive(channel, Reply)
    except TimeoutError:
        raise TooSlowError(f"{who} did not finish within {seconds:g} s and was ended.") from None
    except (EOFError, OSError, msgspec.DecodeError, UnicodeError):
        raise ApplianceError(f"{who} died unexpectedly.") from None
    if reply.error is not None:
        for fd in fds:
            os.close(fd)
        raise (RefusedError if reply.bad_input else ApplianceError)(reply.error)
    return reply.text, fds
