"""WebSocket, by wsproto: any path is accepted, and the first messages are acknowledged."""

from wsproto.connection import Connection, ConnectionType
from wsproto.events import CloseConnection, Message, Ping, TextMessage
from wsproto.utilities import generate_accept_token

from blastcell.network.internet._peer import Peer

_MAX_ANSWERS = 8  # A client that answers each answer would never end.
_IDLE_SECONDS = 5


def _acceptance(headers: dict[bytes, bytes]) -> bytes:
    token = generate_accept_token(headers.get(b"sec-websocket-key", b""))
    lines = [b"HTTP/1.1 101 Switching Protocols", b"Upgrade: websocket", b"Connection: Upgrade"]
    lines.append(b"Sec-WebSocket-Accept: " + token)
    if offered := headers.get(b"sec-websocket-protocol"):
        lines.append(b"Sec-WebSocket-Protocol: " + offered.partition(b",")[0].strip())
    return b"\r\n".join(lines) + b"\r\n\r\n"


async def _next_data(peer: Peer) -> bytes:
    try:
        return await peer.read(_IDLE_SECONDS * peer.world.time_scale)
    except TimeoutError:
        return b""


async def serve_websocket(peer: Peer, headers: dict[bytes, bytes], early: bytes) -> None:
    """Serve a WebSocket. `headers` are those of the upgrade request, with names in lower case."""
    await peer.write(_acceptance(headers))
    connection = Connection(ConnectionType.SERVER)
    answers = 0
    while data := early or await _next_data(peer):
        early = b""
        connection.receive_data(data)
        for event in connection.events():
            if isinstance(event, Ping | CloseConnection):
                await peer.write(connection.send(event.response()))
            if isinstance(event, CloseConnection):
                return
            if isinstance(event, Message) and event.message_finished and answers < _MAX_ANSWERS:
                answers += 1
                await peer.write(connection.send(TextMessage('{"status": "ok"}')))
    await peer.write(connection.send(CloseConnection(1000)))
