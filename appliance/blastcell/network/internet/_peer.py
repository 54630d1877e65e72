"""One TCP connection from the guest: before and after it turns to TLS, and inside a tunnel that it asks for."""

import asyncio
import contextlib
import socket
import ssl
from typing import NamedTuple, Protocol

from blastcell.evidence.journal import Ends, Note
from blastcell.network.internet.world import World

_PATIENCE = 30


class Target(NamedTuple):
    """Where a client has asked a proxy to connect it."""

    host: str
    port: int


class _Layer(Protocol):
    async def read(self, seconds: float) -> bytes: ...

    async def write(self, data: bytes) -> None: ...


class _Wire:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._loop = asyncio.get_running_loop()
        self._sending = asyncio.Lock()

    async def read(self, seconds: float) -> bytes:
        async with asyncio.timeout(seconds):
            return await self._loop.sock_recv(self._connection, 1 << 16)

    async def write(self, data: bytes) -> None:
        async with self._sending:
            await self._loop.sock_sendall(self._connection, data)


class Peer:
    def __init__(self, below: _Layer, world: World, ends: Ends, target: Target | None = None) -> None:
        self._below = below
        self.world = world
        self.ends = ends
        self.target = target
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self._tls: ssl.SSLObject | None = None
        self._unread = b""

    @classmethod
    def of(cls, connection: socket.socket, world: World) -> "Peer":
        address, port, *_ = connection.getsockname()
        return cls(_Wire(connection), world, Ends(address, port, connection.getpeername()[1]))

    def tunnel_to(self, target: Target, early: bytes = b"") -> "Peer":
        """Return this connection as the server behind a proxy sees it. `early` is data that has already arrived."""
        inner = Peer(self, self.world, self.ends, target)
        inner._unread = early
        return inner

    @property
    def is_encrypted(self) -> bool:
        return self._tls is not None

    @property
    def port(self) -> int:
        return self.target.port if self.target else self.ends.port

    def host(self, usual_port: int) -> str:
        """Return the host that the guest called, as a URL writes it."""
        if self.target is None:
            return self.world.host(self.ends, usual_port)
        host = f"[{self.target.host}]" if ":" in self.target.host else self.target.host
        return host if self.port == usual_port else f"{host}:{self.port}"

    def start_tls(self, hello: bytes = b"") -> None:
        """Switch to TLS. The handshake happens during the next read."""
        context = self.world.certificates.context_for(self.target.host if self.target else self.ends.address)
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self._incoming.write(hello)

    async def read(self, seconds: float = _PATIENCE) -> bytes:
        """Read data, or nothing at the end. Raise TimeoutError after `seconds`, counted from any handshake's end."""
        if data := self._unread:
            self._unread = b""
            return data
        return await (self._below.read(seconds) if self._tls is None else self._decrypt(self._tls, seconds))

    async def _decrypt(self, tls: ssl.SSLObject, seconds: float) -> bytes:
        is_nested = isinstance(self._below, Peer) and self._below.is_encrypted
        while True:
            try:
                data = tls.read(1 << 16)
            except ssl.SSLWantReadError:
                self.world.note_keys(self.ends)
                await self._below.write(self._outgoing.read())
                if not (raw := await self._below.read(seconds if tls.version() else _PATIENCE)):
                    return b""
                self._incoming.write(raw)
            else:
                self.world.note_keys(self.ends)
                self.world.note(Note.NESTED if is_nested else Note.CLEAR, self.ends, data)
                return data

    async def write(self, data: bytes) -> None:
        if self._tls is not None:
            self._tls.write(data)
            data = self._outgoing.read()
        if data:
            await self._below.write(data)

    async def finish(self) -> None:
        if self._tls is not None:
            with contextlib.suppress(ssl.SSLError):
                self._tls.unwrap()
            await self._below.write(self._outgoing.read())
