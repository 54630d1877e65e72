"""HTTP/1, and what a request there can turn the connection into: a tunnel or a WebSocket."""

import http
import re

import h11

from blastcell.model.display import to_text
from blastcell.network._fetching import WebRequest
from blastcell.network.internet._peer import Peer, Target
from blastcell.network.internet._web import answer_request, simulated_answer, url_of
from blastcell.network.internet._websocket import serve_websocket

_AUTHORITY = re.compile(rb"\[?([\w.:-]{1,253}?)\]?:(\d{1,5})")
_TUNNEL_OPEN = b"HTTP/1.1 200 Connection established\r\n\r\n"


async def _open_tunnel(peer: Peer, authority: bytes, early: bytes) -> Peer | None:
    await peer.write(_TUNNEL_OPEN)
    endpoint = _AUTHORITY.fullmatch(authority)
    return peer.tunnel_to(Target(endpoint[1].decode(), int(endpoint[2])), early) if endpoint else None


async def _respond(peer: Peer, connection: h11.Connection, request: h11.Request, sent: bytes) -> None:
    url = url_of(peer, to_text(dict(request.headers).get(b"host", b"")), to_text(request.target))
    head, body = await answer_request(peer, WebRequest(to_text(request.method), url, request.headers.raw_items(), sent))
    reason = next((status.phrase for status in http.HTTPStatus if status == head.status), "")
    response = h11.Response(status_code=head.status, reason=reason, headers=list(head.headers))
    events = (response, h11.Data(data=body), h11.EndOfMessage()) if body else (response, h11.EndOfMessage())
    await peer.write(b"".join(connection.send(event) or b"" for event in events))


async def _serve_by_the_book(peer: Peer, connection: h11.Connection) -> Peer | None:
    request = None
    sent = bytearray()
    while not isinstance(event := connection.next_event(), h11.ConnectionClosed):
        if event is h11.NEED_DATA:
            if connection.they_are_waiting_for_100_continue:
                await peer.write(connection.send(h11.InformationalResponse(status_code=100, headers=[])))
            connection.receive_data(await peer.read())
        elif isinstance(event, h11.Request):
            request = event
            sent.clear()
        elif isinstance(event, h11.Data) and len(sent) <= peer.world.body_limit:
            sent += event.data
        elif isinstance(event, h11.EndOfMessage) and request:
            if request.method == b"CONNECT":
                return await _open_tunnel(peer, request.target, connection.trailing_data[0])
            if dict(request.headers).get(b"upgrade", b"").lower() == b"websocket":
                await serve_websocket(peer, dict(request.headers), connection.trailing_data[0])
                break
            await _respond(peer, connection, request, bytes(sent))
            if connection.our_state is not h11.DONE:
                break
            connection.start_next_cycle()
    return None


async def _serve_leniently(peer: Peer, first: bytes) -> Peer | None:
    """Answer a malformed request, as real servers do. Samples write their requests by hand."""
    method, _, rest = first.partition(b" ")
    target = rest.partition(b" HTTP/")[0]
    if method == b"CONNECT":
        return await _open_tunnel(peer, target, b"")
    reply = simulated_answer(peer, WebRequest(to_text(method), url_of(peer, "", to_text(target)), [], b""))
    headers = b"".join(b"%s: %s\r\n" % header for header in reply.headers)
    await peer.write(b"HTTP/1.0 %d OK\r\n%sContent-Length: %d\r\n\r\n" % (reply.status, headers, len(reply.body)))
    await peer.write(reply.body)
    return None


async def serve_http(peer: Peer, first: bytes) -> Peer | None:
    """Serve HTTP/1 on a connection. Return the tunnel if the client asks for one."""
    connection = h11.Connection(h11.SERVER)
    connection.receive_data(first)
    try:
        return await _serve_by_the_book(peer, connection)
    except h11.RemoteProtocolError:
        return await _serve_leniently(peer, first)
