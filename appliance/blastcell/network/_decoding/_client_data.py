"""What a client said on one TCP connection, with its TLS and its tunnels taken off."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from wsproto.connection import Connection, ConnectionType
from wsproto.events import BytesMessage, CloseConnection, TextMessage

from blastcell.network import _signatures as openings
from blastcell.network import _socks as socks
from blastcell.network._decoding._client_hello import ClientHello, client_hello
from blastcell.network._decoding._http2 import read_http2
from blastcell.network._decoding._protocols import ParsedRequest, http_requests

_BY_OPENING = {"smtp": openings.SMTP, "irc": openings.IRC, "ftp": openings.FTP, "stratum": openings.STRATUM}
_NOT_A_PAYLOAD = re.compile(rb"SSH-\d|\x16\x03")
_MAX_LAYERS = 8
_MAX_MESSAGES = 20_000
_PROTOCOL_ERRORS = range(1002, 1010)


@dataclass
class Spoken:
    """`clear` is the innermost stream as it can best be read. `payloads` are the sample's own data in that."""

    hellos: list[ClientHello] = field(default_factory=list)
    requests: list[tuple[ParsedRequest, str]] = field(default_factory=list)  # each with its scheme
    messages: list[tuple[str, bytes]] = field(default_factory=list)  # each with its protocol
    target: str = ""  # the host behind a proxy
    clear: bytes = b""
    payloads: list[bytes] = field(default_factory=list)
    handshakes: bytes = b""  # with proxies
    is_whole: bool = True


def _peel(spoken: Spoken, sent: bytes, decrypted: Sequence[bytes]) -> tuple[bytes, str]:
    """The innermost stream, and the scheme of the requests in it."""
    layers = iter(decrypted)
    scheme = "http"
    for _ in range(_MAX_LAYERS):
        if sent.startswith(b"CONNECT ") and (request := next(http_requests(sent), None)):
            spoken.requests.append((request, scheme))
            spoken.target = request.target.rpartition(":")[0].strip("[]")
            end = request.end
        elif socks.begins(sent) and (handshake := socks.handshake(sent)).host:
            spoken.messages.append(("socks", b"CONNECT %s:%d" % (handshake.host.encode(), handshake.port)))
            spoken.target = handshake.host
            end = handshake.end
        elif hello := client_hello(sent):
            spoken.hellos.append(hello)
            sent = sent[: hello.offset] + next(layers, b"")
            scheme = "https"
            if hello.offset:
                break
            continue
        else:
            break
        spoken.handshakes += sent[:end]
        sent = sent[end:]
        scheme = "http"
    return sent, scheme


def _read_websocket(spoken: Spoken, frames: bytes) -> None:
    connection = Connection(ConnectionType.SERVER)
    connection.receive_data(frames)
    messages = [bytearray()]
    for event in connection.events():
        if isinstance(event, TextMessage | BytesMessage):
            messages[-1] += event.data.encode() if isinstance(event, TextMessage) else event.data
            if event.message_finished and len(messages) < _MAX_MESSAGES:
                messages.append(bytearray())
        elif isinstance(event, CloseConnection) and event.code in _PROTOCOL_ERRORS:
            spoken.is_whole = False
    spoken.payloads += map(bytes, filter(None, messages))
    spoken.messages.append(("websocket", b"\n".join(filter(None, messages))))
    spoken.clear += b"".join(messages)


def _read_http1(spoken: Spoken, sent: bytes, scheme: str) -> bytes:
    """Returns what is left after the last request."""
    end = 0
    for request in http_requests(sent):
        spoken.requests.append((request, scheme))
        spoken.payloads.append(request.body)
        end = request.end
        if request.header("upgrade").lower() == "websocket":
            spoken.clear = sent[:end]
            _read_websocket(spoken, sent[end:])
            return b""
    return sent[end:]


def read_spoken(sent: bytes, decrypted: Sequence[bytes]) -> Spoken:
    """`decrypted` has what was sent inside each layer of TLS, from the outside in."""
    spoken = Spoken()
    spoken.clear, scheme = _peel(spoken, sent, decrypted)
    sent = spoken.clear
    if sent.startswith(openings.HTTP2_PREFACE):
        requests, spoken.clear, spoken.is_whole = read_http2(sent)
        spoken.requests += ((request, scheme) for request in requests)
        spoken.payloads += (request.body for request in requests)
    elif protocol := next((name for name, opening in _BY_OPENING.items() if opening.match(sent)), None):
        spoken.messages.append((protocol, sent))
        spoken.payloads.append(sent)
    elif (rest := _read_http1(spoken, sent, scheme)) and not _NOT_A_PAYLOAD.match(rest):
        spoken.payloads.append(rest)
    return spoken
