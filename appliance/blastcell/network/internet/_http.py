"""HTTP: every request succeeds, unless the network has a proxy and it is the live web that answers."""

import email.utils

import h11

from blastcell.model._display import to_text
from blastcell.network._fetching import MAX_REQUEST_BYTES, WebRequest
from blastcell.network.internet._content import Served
from blastcell.network.internet._peer import Peer

_ACCEPTED = Served("application/json", b'{"status": "ok"}\n')


def _url(peer: Peer, target: bytes, headers: dict[bytes, bytes]) -> str:
    scheme, port = ("https", 443) if peer.is_encrypted else ("http", 80)
    host = to_text(headers.get(b"host", b"")) or peer.world.host(peer.ends, port)
    return f"{scheme}://{host}{to_text(target)}" if target.startswith(b"/") else to_text(target)


def _answer(peer: Peer, method: bytes, target: bytes, headers: dict[bytes, bytes]) -> Served:
    url = _url(peer, target, headers)
    fetches = method == b"GET"
    for_a_browser = b"text/html" in headers.get(b"accept", b"")
    content = peer.world.download(url, peer.ends, for_a_browser=for_a_browser, noted=fetches)
    return content if fetches or method == b"HEAD" or peer.world.is_staged(url) else _ACCEPTED


def _headers(content: Served) -> list[tuple[str, str]]:
    length = str(len(content.data))
    now = email.utils.formatdate(usegmt=True)
    return [("Server", "nginx"), ("Date", now), ("Content-Type", content.media_type), ("Content-Length", length)]


async def _respond(peer: Peer, request: h11.Request, body: bytes) -> tuple[h11.Response, bytes]:
    headers = dict(request.headers)
    asked = WebRequest(to_text(request.method), _url(peer, request.target, headers), request.headers.raw_items(), body)
    if live := await peer.world.fetch_live(asked, peer.ends):
        length = (b"Content-Length", b"%d" % len(live.body))
        has_body = live.status not in (204, 304)
        return h11.Response(status_code=live.status, headers=[*live.headers, length]), live.body if has_body else b""
    content = _answer(peer, request.method, request.target, headers)
    return h11.Response(status_code=200, reason="OK", headers=_headers(content)), content.data


async def _serve_by_the_book(peer: Peer, http: h11.Connection) -> None:
    request = None
    sent = bytearray()
    keeps_bodies = peer.world.way_out is not None and peer.world.way_out.has_proxy
    while not isinstance(event := http.next_event(), h11.ConnectionClosed):
        if event is h11.NEED_DATA:
            if http.they_are_waiting_for_100_continue:
                await peer.write(http.send(h11.InformationalResponse(status_code=100, headers=[])))
            http.receive_data(await peer.read())
        elif isinstance(event, h11.Request):
            request = event
            sent.clear()
        elif (
            isinstance(event, h11.Data) and keeps_bodies and len(sent) <= 2 * MAX_REQUEST_BYTES
        ):  # The relay refuses it.
            sent += event.data
        elif isinstance(event, h11.EndOfMessage) and request:
            response, content = await _respond(peer, request, bytes(sent))
            head = http.send(response)
            if request.method == b"CONNECT":
                return await peer.write(head)
            body = b"" if request.method == b"HEAD" else http.send(h11.Data(data=content))
            await peer.write(head + body + http.send(h11.EndOfMessage()))
            if http.our_state is not h11.DONE:
                return None
            http.start_next_cycle()
    return None


async def serve_http(peer: Peer, first: bytes) -> None:
    http = h11.Connection(h11.SERVER)
    http.receive_data(first)
    try:
        await _serve_by_the_book(peer, http)
    except h11.RemoteProtocolError:
        # Samples write their requests by hand, and real servers put up with much.
        method, _, rest = first.partition(b" ")
        content = _answer(peer, method, rest.partition(b" HTTP/")[0], {})
        head = "".join(f"{name}: {value}\r\n" for name, value in _headers(content))
        await peer.write(f"HTTP/1.0 200 OK\r\n{head}\r\n".encode() + content.data)
