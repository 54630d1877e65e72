"""Answering every address and port, and telling protocols apart by what the guest sends."""

import asyncio
import contextlib
import logging
import re
import socket

from blastcell.model.machine import FTP_DATA_PORTS
from blastcell.network import _signatures as signatures
from blastcell.network import _socks as socks
from blastcell.network.bridge import Listeners
from blastcell.network.internet._datagrams import Datagrams
from blastcell.network.internet._faults import NOWHERE, Faults, answer_pings
from blastcell.network.internet._http import serve_http
from blastcell.network.internet._http2 import serve_http2
from blastcell.network.internet._irc import serve_irc
from blastcell.network.internet._mail_and_ftp import MailAndFtp, splice
from blastcell.network.internet._peer import Peer, Target
from blastcell.network.internet._stratum import serve_stratum
from blastcell.network.internet.names import answer
from blastcell.network.internet.world import World

# Mail and FTP clients wait to be greeted, with the same words. A client that is slow to begin TLS looks the same, so
# the port decides how long to wait before greeting; what the client then says decides the protocol.
_SILENCE = dict.fromkeys((21, 25, 587, 2121, 2525), 0.05) | dict.fromkeys(
    (53, 80, 443, 853, 1080, 3128, 8080, 8443), 60
)
_USUAL_SILENCE = 3
_IDLE_SECONDS = 5
_MAX_TUNNELS = 3
_MAX_SOCKS_BYTES = 2048
_HTTP = re.compile(rb"(GET|POST|PUT|HEAD) |[A-Z]{3,16} \S+ HTTP/1")


async def _serve_dns(peer: Peer, pending: bytes) -> None:
    while True:
        while len(pending) < 2 or len(pending) < 2 + int.from_bytes(pending[:2]):
            if not (data := await peer.read()):
                return
            pending += data
        end = 2 + int.from_bytes(pending[:2])
        reply = answer(pending[2:end], peer.world.resolved)
        pending = pending[end:]
        if reply is None:
            return
        await peer.write(len(reply).to_bytes(2) + reply)


async def _opening(peer: Peer) -> bytes:
    """Return the guest's first bytes, decrypted if the connection begins with TLS."""
    greeting = b"SSH-2.0-OpenSSH_9.2p1 Debian-2\r\n" if peer.port == 22 else b"220 Service ready\r\n"
    try:
        first = await peer.read(0.2 if peer.port in (465, 990) and peer.is_encrypted else _silence(peer))
    except TimeoutError:
        await peer.write(greeting)
        first = await peer.read(_IDLE_SECONDS * peer.world.time_scale)
    if first.startswith(b"\x16") and not peer.is_encrypted:
        peer.start_tls(first)
        return await _opening(peer)
    return first


def _silence(peer: Peer) -> float:
    return _SILENCE.get(peer.port, _USUAL_SILENCE) * peer.world.time_scale


async def _serve_socks(peer: Peer, sent_data: bytes) -> Peer | None:
    replied = 0
    while len(sent_data) < _MAX_SOCKS_BYTES or not replied:
        handshake = socks.handshake(sent_data)
        await peer.write(handshake.replies[replied:])
        replied = len(handshake.replies)
        if handshake.host:
            return peer.tunnel_to(Target(handshake.host, handshake.port), sent_data[handshake.end :])
        if not (more := await peer.read()):
            break
        sent_data += more
    return None


async def _converse(peer: Peer, relayed: MailAndFtp) -> Peer | None:
    """Serve one connection in whatever protocol it speaks. Return the tunnel if the guest asks for one."""
    first = await _opening(peer)
    if first.startswith(signatures.HTTP2_PREFACE[:8]):
        await serve_http2(peer, first)
        return None
    if _HTTP.match(first):
        return await serve_http(peer, first)
    if socks.begins(first) and peer.port != 53:
        return await _serve_socks(peer, first)
    servers = (
        (signatures.SMTP, relayed.serve_mail),
        (signatures.IRC_FIRST_LINE, serve_irc),
        (signatures.FTP, relayed.serve_ftp),
        (signatures.STRATUM, serve_stratum),
        (signatures.DNS_OVER_TCP, _serve_dns),
    )
    otherwise = _serve_dns if peer.port in (53, 853) else _listen_only
    await next((serve for opening, serve in servers if opening.match(first)), otherwise)(peer, first)
    return None


async def _listen_only(peer: Peer, data: bytes) -> None:
    while data:
        data = await peer.read(_IDLE_SECONDS * peer.world.time_scale)


async def _serve_peer(peer: Peer, relayed: MailAndFtp, tunnels: int = 0) -> None:
    if peer.ends.port in FTP_DATA_PORTS and not tunnels:
        with contextlib.suppress(ConnectionRefusedError):
            return await splice(peer, *await asyncio.open_connection(peer.ends.address, peer.ends.port))
    inner = await _converse(peer, relayed)
    if inner and tunnels < _MAX_TUNNELS:
        await _serve_peer(inner, relayed, tunnels + 1)
    return await peer.finish()


async def _serve_connection(connection: socket.socket, world: World, relayed: MailAndFtp, faults: Faults) -> None:
    ends = NOWHERE
    try:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not world.hands_out(connection):
            peer = Peer.of(connection, world)
            ends = peer.ends
            await _serve_peer(peer, relayed)
    except Exception as error:  # noqa: BLE001 - whatever a sample's bytes provoke ends this connection and no other
        faults.raised(error, ends)
    finally:
        connection.close()


async def _accept(listener: socket.socket, world: World, relayed: MailAndFtp, faults: Faults) -> None:
    listener.setblocking(False)
    async with asyncio.TaskGroup() as connections:
        while True:
            try:
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError as error:  # out of descriptors
                faults.raised(error, NOWHERE)
                await asyncio.sleep(0.1)
            else:
                connections.create_task(_serve_connection(connection, world, relayed, faults))


async def _serve(listeners: Listeners, world: World, pipeline: socket.socket) -> None:
    datagrams = Datagrams(world)
    relayed = MailAndFtp(world)
    faults = Faults(world)
    logging.basicConfig(handlers=[faults], force=True)
    answer_pings(pipeline)
    for listener in listeners.udp:
        listener.setblocking(False)
        asyncio.get_running_loop().add_reader(listener, datagrams.serve, listener)
    accepting = (_accept(listener, world, relayed, faults) for listener in listeners.tcp)
    await asyncio.gather(faults.watch_for_stalls(), *accepting)


def serve_internet(listeners: Listeners, world: World, pipeline: socket.socket) -> None:
    """Serve until the slot ends. Whatever comes from `pipeline` is echoed, as a sign of life."""
    asyncio.run(_serve(listeners, world, pipeline))
