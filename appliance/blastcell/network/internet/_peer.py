"""One TCP connection from the guest, before and after it turns to TLS."""

import asyncio
import contextlib
import socket
import ssl

from blastcell.network._journal import Ends, Note
from blastcell.network.internet._world import World

_PATIENCE = 30


class Peer:
    def __init__(self, connection: socket.socket, world: World) -> None:
        self._connection = connection
        self.world = world
        address, port, *_ = connection.getsockname()
        self.ends = Ends(address, port, connection.getpeername()[1])
        self._loop = asyncio.get_running_loop()
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self._tls: ssl.SSLObject | None = None
        self._sending = asyncio.Lock()

    @property
    def is_encrypted(self) -> bool:
        return self._tls is not None

    def start_tls(self, hello: bytes = b"") -> None:
        """The handshake happens during the next read."""
        context = self.world.certificates.context_for(self.ends.address)
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self._incoming.write(hello)

    async def _send(self, data: bytes) -> None:
        async with self._sending:
            await self._loop.sock_sendall(self._connection, data)

    async def _receive(self, seconds: float) -> bytes:
        async with asyncio.timeout(seconds):
            return await self._loop.sock_recv(self._connection, 1 << 16)

    async def read(self, seconds: float = _PATIENCE) -> bytes:
        """Empty at the end. `seconds` counts from the end of any handshake; after it, this raises TimeoutError."""
        if self._tls is None:
            return await self._receive(seconds)
        while True:
            try:
                data = self._tls.read(1 << 16)
            except ssl.SSLWantReadError:
                await self._send(self._outgoing.read())
                if not (raw := await self._receive(seconds if self._tls.version() else _PATIENCE)):
                    return b""
                self._incoming.write(raw)
            else:
                self.world.note(Note.CLEAR, self.ends, data)
                return data

    async def write(self, data: bytes) -> None:
        if self._tls is not None:
            self._tls.write(data)
            data = self._outgoing.read()
        await self._send(data)

    async def finish(self) -> None:
        if self._tls is not None:
            with contextlib.suppress(ssl.SSLError):
                self._tls.unwrap()
            await self._send(self._outgoing.read())
