"""What a client sent on one TCP connection, with its TLS and its tunnels removed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from wsproto.connection import Connection, ConnectionType
from wsproto.events import BytesMessage, CloseConnection, TextMessage

from blastcell.network import _signatures as signatures
from blastcell.network import _socks as socks
from blastcell.network._decoding._client_hello import ClientHello, client_hello
from blastcell.network._decoding._http2 import read_http2
from blastcell.network._decoding._protocols import ParsedRequest, http_requests

_BY_OPENING = {"smtp": signatures.SMTP, "irc": signatures.IRC, "ftp": signatures.FTP, "stratum": signatures.STRATUM}
_NOT_A_PAYLOAD = re.compile(rb"SSH-\d|\x16\x03")
_MAX_LAYERS = 8
_MAX_MESSAGES = 20_000
_PROTOCOL_ERRORS = range(1002, 1010)


@dataclass
class ClientData:
    """A connection's decoded content. `clear` is its innermost stream, and `payloads` are the sample's data in it."""

    hellos: list[ClientHello] = field(default_factory=list)
    requests: list[tuple[ParsedRequest, str]] = field(default_factory=list)  # each with its scheme
    messages: list[tuple[str, bytes]] = field(default_factory=list)  # each with its protocol
    target: str = ""  # the host behind a proxy
    clear: bytes = b""
    payloads: list[bytes] = field(default_factory=list)
    handshakes: bytes = b""  # with proxies
    is_whole: bool = True


def _peel(client: ClientData, sent: bytes, decrypted: Sequence[bytes]) -> tuple[bytes, str]:
    """Remove the tunnels and TLS. Return the innermost stream, and the URL scheme of its requests."""
    layers = iter(decrypted)
    scheme = "http"
    for _ in range(_MAX_LAYERS):
        if sent.startswith(b"CONNECT ") and (request := next(http_requests(sent), None)):
            client.requests.append((request, scheme))
            client.target = request.target.rpartition(":")[0].strip("[]")
            end = request.end
        elif socks.begins(sent) and (handshake := socks.handshake(sent)).host:
            client.messages.append(("socks", b"CONNECT %s:%d" % (handshake.host.encode(), handshake.port)))
            client.target = handshake.host
            end = handshake.end
        elif hello := client_hello(sent):
            client.hellos.append(hello)
            sent = sent[: hello.offset] + next(layers, b"")
            scheme = "https"
            if hello.offset:
                break
            continue
        else:
            break
        client.handshakes += sent[:end]
        sent = sent[end:]
        scheme = "http"
    return sent, scheme


def _read_websocket(client: ClientData, frames: bytes) -> None:
    connection = Connection(ConnectionType.SERVER)
    connection.receive_data(frames)
    messages = [bytearray()]
    for event in connection.events():
        if isinstance(event, TextMessage | BytesMessage):
            messages[-1] += event.data.encode() if isinstance(event, TextMessage) else event.data
            if event.message_finished and len(messages) < _MAX_MESSAGES:
                messages.append(bytearray())
        elif isinstance(event, CloseConnection) and event.code in _PROTOCOL_ERRORS:
            client.is_whole = False
    client.payloads += map(bytes, filter(None, messages))
    client.messages.append(("websocket", b"\n".join(filter(None, messages))))
    client.clear += b"".join(messages)


def _read_http1(client: ClientData, sent: bytes, scheme: str) -> bytes:
    """Read the HTTP/1 requests in a stream, and return what is left after the last one."""
    end = 0
    for request in http_requests(sent):
        client.requests.append((request, scheme))
        client.payloads.append(request.body)
        end = request.end
        if request.header("upgrade").lower() == "websocket":
            client.clear = sent[:end]
            _read_websocket(client, sent[end:])
            return b""
    return sent[end:]


def read_client_data(sent: bytes, decrypted: Sequence[bytes]) -> ClientData:
    """Decode a client's stream. `decrypted` has the clear text of each layer of TLS, from the outside in."""
    client = ClientData()
    client.clear, scheme = _peel(client, sent, decrypted)
    sent = client.clear
    if sent.startswith(signatures.HTTP2_PREFACE):
        requests, client.clear, client.is_whole = read_http2(sent)
        client.requests += ((request, scheme) for request in requests)
        client.payloads += (request.body for request in requests)
    elif protocol := next((name for name, opening in _BY_OPENING.items() if opening.match(sent)), None):
        client.messages.append((protocol, sent))
        client.payloads.append(sent)
    elif (rest := _read_http1(client, sent, scheme)) and not _NOT_A_PAYLOAD.match(rest):
        client.payloads.append(rest)
    return client
