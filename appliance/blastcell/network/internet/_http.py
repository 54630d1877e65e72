"""HTTP: every request succeeds."""

import email.utils

import h11

from blastcell.model._display import to_text
from blastcell.network.internet._content import Served
from blastcell.network.internet._peer import Peer

_ACCEPTED = Served("application/json", b'{"status": "ok"}\n')


def _answer(peer: Peer, method: bytes, target: bytes, headers: dict[bytes, bytes]) -> Served:
    scheme, port = ("https", 443) if peer.is_encrypted else ("http", 80)
    host = to_text(headers.get(b"host", b"")) or peer.world.host(peer.ends, port)
    url = f"{scheme}://{host}{to_text(target)}" if target.startswith(b"/") else to_text(target)
    fetches = method == b"GET"
    for_a_browser = b"text/html" in headers.get(b"accept", b"")
    content = peer.world.download(url, peer.ends, for_a_browser=for_a_browser, noted=fetches)
    return content if fetches or method == b"HEAD" or peer.world.is_staged(url) else _ACCEPTED


def _headers(content: Served) -> list[tuple[str, str]]:
    length = str(len(content.data))
    now = email.utils.formatdate(usegmt=True)
    return [("Server", "nginx"), ("Date", now), ("Content-Type", content.media_type), ("Content-Length", length)]


async def _serve_by_the_book(peer: Peer, http: h11.Connection) -> None:
    request = None
    while not isinstance(event := http.next_event(), h11.ConnectionClosed):
        if event is h11.NEED_DATA:
            if http.they_are_waiting_for_100_continue:
                await peer.write(http.send(h11.InformationalResponse(status_code=100, headers=[])))
            http.receive_data(await peer.read())
        elif isinstance(event, h11.Request):
            request = event
        elif isinstance(event, h11.EndOfMessage) and request:
            content = _answer(peer, request.method, request.target, dict(request.headers))
            head = http.send(h11.Response(status_code=200, reason="OK", headers=_headers(content)))
            if request.method == b"CONNECT":
                return await peer.write(head)
            body = b"" if request.method == b"HEAD" else http.send(h11.Data(data=content.data))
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
