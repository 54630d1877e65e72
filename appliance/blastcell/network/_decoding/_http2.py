"""Reading a client's side of HTTP/2 into the same requests as HTTP/1 gives."""

from typing import NamedTuple

import hpack
from hyperframe.exceptions import HyperframeError
from hyperframe.frame import ContinuationFrame, DataFrame, Frame, HeadersFrame

from blastcell.model.display import to_text
from blastcell.network._decoding._protocols import MAX_HEADERS, ParsedRequest
from blastcell.network._signatures import HTTP2_PREFACE

_FRAME_HEADER = 9
_MAX_STREAMS = 20_000
_MAX_HEADER_BYTES = 32 << 20  # in all: one byte can stand for a whole earlier header


class Exchange(NamedTuple):
    """The requests of an HTTP/2 connection. `clear` has every header and body in full."""

    requests: list[ParsedRequest]
    clear: bytes
    is_whole: bool


def _request(headers: list[tuple[bytes, bytes]], body: bytes) -> ParsedRequest:
    texts = [(to_text(name)[:256], to_text(value)) for name, value in headers]
    named = dict(texts)
    host = [("host", named[":authority"][:4096])] if ":authority" in named else []
    plain = [(name, value[:4096]) for name, value in texts if not name.startswith(":")][:MAX_HEADERS]
    return ParsedRequest(named.get(":method", "")[:16], named.get(":path", "")[:16384], (*host, *plain), body)


def read_http2(stream: bytes) -> Exchange:
    """Decode a client's HTTP/2 stream, which begins with the preface."""
    decoder = hpack.Decoder(max_header_list_size=1 << 20)
    streams: dict[int, tuple[list[tuple[bytes, bytes]], bytearray]] = {}
    view = memoryview(stream)[len(HTTP2_PREFACE) :]
    block = b""
    room = _MAX_HEADER_BYTES
    try:
        while len(view) >= _FRAME_HEADER and len(streams) < _MAX_STREAMS and room > 0:
            frame, length = Frame.parse_frame_header(view[:_FRAME_HEADER])
            frame.parse_body(view[_FRAME_HEADER : _FRAME_HEADER + length])
            view = view[_FRAME_HEADER + length :]
            if isinstance(frame, DataFrame):
                streams.setdefault(frame.stream_id, ([], bytearray()))[1].extend(frame.data)
            elif isinstance(frame, HeadersFrame | ContinuationFrame):
                block += frame.data
                if "END_HEADERS" in frame.flags:
                    headers = [(bytes(name), bytes(value)) for name, value in decoder.decode(block, raw=True)]
                    streams.setdefault(frame.stream_id, ([], bytearray()))[0].extend(headers)
                    room -= sum(len(name) + len(value) + 32 for name, value in headers)
                    block = b""
    except (HyperframeError, hpack.HPACKError):
        is_whole = False
    else:
        is_whole = len(view) < _FRAME_HEADER
    requests = [_request(headers, bytes(body)) for headers, body in streams.values()]
    clear = b"".join(
        b"".join(b"%s: %s\r\n" % header for header in headers) + b"\r\n" + body + b"\r\n"
        for headers, body in streams.values()
    )
    return Exchange(requests, clear, is_whole)
