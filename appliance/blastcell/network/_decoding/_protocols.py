"""Decoding DNS messages and HTTP requests with scapy."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from scapy.layers.dns import DNS, dnsqtypes
from scapy.layers.http import HTTPRequest

from blastcell.model.display import to_text

_REQUEST_LINE = re.compile(rb"[A-Z]{3,16} [^\r\n]{1,16384} HTTP/\d\.\d\r?\n")
_END_OF_HEAD = re.compile(rb"\r?\n\r?\n")
_CHUNK = re.compile(rb"([0-9a-fA-F]{1,8})[^\n]{0,256}\n")
MAX_HEADERS = 64


class DnsMessage(NamedTuple):
    name: str
    type: str
    answers: tuple[str, ...]


class ParsedRequest(NamedTuple):
    method: str
    target: str
    headers: tuple[tuple[str, str], ...]
    body: bytes
    end: int = 0  # in its stream

    def header(self, wanted: str) -> str:
        return next((value for name, value in self.headers if name.lower() == wanted), "")


def dns_message(data: bytes) -> DnsMessage | None:
    try:
        message = DNS(data[:4096])
        question = message.qd[0]
        answers = tuple(str(record.rdata) for record in message.an if record.type in (1, 28))
        kind = dnsqtypes.get(question.qtype, str(question.qtype))
        return DnsMessage(to_text(question.qname).removesuffix(".") or ".", kind, answers)
    except Exception:  # noqa: BLE001 - scapy's dissectors raise whatever they run into
        return None


def dns_messages(stream: bytes) -> Iterator[DnsMessage]:
    at = 0
    while at + 2 < len(stream):
        end = at + 2 + int.from_bytes(stream[at : at + 2])
        if not (message := dns_message(stream[at + 2 : end])):
            return
        yield message
        at = end


def _unchunk(stream: bytes, at: int) -> tuple[bytes, int]:
    body = bytearray()
    while chunk := _CHUNK.match(stream, at):
        size = int(chunk[1], 16)
        body += stream[chunk.end() : chunk.end() + size]
        at = chunk.end() + size + 2
        if not size:
            break
    return bytes(body), at


def http_requests(stream: bytes) -> Iterator[ParsedRequest]:
    """Parse HTTP/1 requests as leniently as servers do, since samples write their requests by hand."""
    at = 0
    while line := _REQUEST_LINE.match(stream, at):
        blank = _END_OF_HEAD.search(stream, at)
        end = blank.end() if blank else len(stream)
        start = HTTPRequest(line[0].rstrip().replace(b"\t", b" ") + b"\r\n\r\n")
        lines = [text.partition(":") for text in to_text(stream[line.end() : end]).split("\n", MAX_HEADERS)[:-1]]
        headers = tuple((name.strip()[:256], value.strip()[:4096]) for name, colon, value in lines if colon)
        request = ParsedRequest(to_text(start.Method or b""), to_text(start.Path or b""), headers, b"")
        if "chunked" in request.header("transfer-encoding").lower():
            body, at = _unchunk(stream, end)
        else:
            length = re.fullmatch(r"[0-9]{1,12}", request.header("content-length"))
            at = end + (int(length[0]) if length else 0)
            body = stream[end:at]
        yield request._replace(body=body, end=at)
