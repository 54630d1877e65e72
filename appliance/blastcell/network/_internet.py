"""The simulated internet: every name resolves and every TCP connection is accepted. It runs unprivileged in a slot."""

import asyncio
import contextlib
import socket

import h11

from blastcell.network._bridge import Listeners
from blastcell.network._names import answer

_IP_PKTINFO = 8
_IDLE_SECONDS = 5


async def _serve_dns(first: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    pending = first
    while True:
        while len(pending) < 2 or len(pending) < 2 + int.from_bytes(pending[:2]):
            if not (data := await reader.read(65536)):
                return
            pending += data
        end = 2 + int.from_bytes(pending[:2])
        reply, pending = answer(pending[2:end]), pending[end:]
        if reply is None:
            return
        writer.write(len(reply).to_bytes(2) + reply)
        await writer.drain()


async def _serve_http(first: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    http = h11.Connection(h11.SERVER)
    http.receive_data(first)
    while not isinstance(event := http.next_event(), h11.EndOfMessage | h11.ConnectionClosed):
        if event is h11.NEED_DATA:
            if http.they_are_waiting_for_100_continue:
                writer.write(http.send(h11.InformationalResponse(status_code=100, headers=[])))
            http.receive_data(await reader.read(65536))
    writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 1\r\nConnection: close\r\n\r\n\n")
    await writer.drain()


async def _serve_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError, h11.ProtocolError):
        first = await asyncio.wait_for(reader.read(65536), _IDLE_SECONDS)
        if writer.get_extra_info("sockname")[1] == 53:
            await _serve_dns(first, reader, writer)
        elif b" HTTP/1." in first.partition(b"\n")[0]:
            await _serve_http(first, reader, writer)
        elif not first.startswith(b"\x16\x03"):  # A TLS client would only wait for a handshake that never comes.
            while await asyncio.wait_for(reader.read(65536), _IDLE_SECONDS):
                pass


def _serve_datagram(listener: socket.socket) -> None:
    with contextlib.suppress(OSError):
        query, destination, _, client = listener.recvmsg(65536, 256)
        if reply := answer(query):
            listener.sendmsg([reply], destination, 0, client)  # from the address that was asked


async def _serve(listeners: Listeners) -> None:
    for listener in listeners.dns:
        if listener.family == socket.AF_INET:
            listener.setsockopt(socket.IPPROTO_IP, _IP_PKTINFO, 1)
        else:
            listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVPKTINFO, 1)
        listener.setblocking(False)
        asyncio.get_running_loop().add_reader(listener, _serve_datagram, listener)
    servers = [await asyncio.start_server(_serve_connection, sock=sock, backlog=4096) for sock in listeners.tcp]
    await asyncio.gather(*(server.serve_forever() for server in servers))


def serve_internet(listeners: Listeners) -> None:
    asyncio.run(_serve(listeners))
