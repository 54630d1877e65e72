"""What the simulated web answers to one request, whichever version of HTTP carries it."""

import email.utils

from blastcell.network._decoding.dns_over_https import asked_in
from blastcell.network._fetching import WebAnswer, WebRequest
from blastcell.network.internet._checks import answer_check
from blastcell.network.internet._content import Served
from blastcell.network.internet._peer import Peer
from blastcell.network.internet.names import answer, answer_as_json

_ACCEPTED = Served("application/json", b'{"status": "ok"}\n')
_NO_CONTENT = 204


def url_of(peer: Peer, host: str, target: str) -> str:
    """Build a request's full URL. `host` is the value of its Host header, if it has one."""
    scheme, port = ("https", 443) if peer.is_encrypted else ("http", 80)
    return f"{scheme}://{host or peer.host(port)}{target}" if target.startswith("/") else target


def _content(peer: Peer, request: WebRequest) -> Served:
    world = peer.world
    if not world.is_staged(request.url):
        if asked := asked_in(request.url, request.body):
            if asked.wants_json:
                return Served("application/dns-json", answer_as_json(asked.message, world.resolved))
            return Served("application/dns-message", answer(asked.message, world.resolved) or b"")
        if checked := answer_check(request.url):
            return checked
        if request.method not in ("GET", "HEAD"):
            return _ACCEPTED
    for_a_browser = any(name.lower() == b"accept" and b"text/html" in value for name, value in request.headers)
    return world.download(request.url, peer.ends, for_a_browser=for_a_browser, noted=request.method == "GET")


def simulated_answer(peer: Peer, request: WebRequest) -> WebAnswer:
    """Answer a request from the simulated web, where every request succeeds."""
    content = _content(peer, request)
    headers = [(b"Server", b"nginx"), (b"Date", email.utils.formatdate(usegmt=True).encode())]
    if not content.media_type:
        return WebAnswer(_NO_CONTENT, headers)
    return WebAnswer(200, [*headers, (b"Content-Type", content.media_type.encode())], content.data)


async def answer_request(peer: Peer, request: WebRequest) -> tuple[WebAnswer, bytes]:
    """Answer from the live web if the network has a proxy, or else by simulation. Return the head and the body."""
    reply = await peer.world.fetch_live(request, peer.ends) or simulated_answer(peer, request)
    has_body = reply.status not in (_NO_CONTENT, 304) and request.method != "HEAD"
    length = (b"Content-Length", b"%d" % len(reply.body))
    return WebAnswer(reply.status, [*reply.headers, length]), reply.body if has_body else b""
