"""A mail's headers, as text."""

import contextlib
import email.header
import re
from email import errors
from email.message import Message

from blastcell.intake._readers._charsets import decoded
from blastcell.intake._readers._links.urls import addresses_in
from blastcell.intake._readers.notes import Headers, Notes, valid
from blastcell.model.display import shorten

_MAX_HEADERS = 1000
_MAX_VALUE = 8000
_DECISIVE = ("from", "sender", "reply-to", "return-path", "subject", "authentication-results")
_SHOWN_TO_THE_READER = ("subject", "from", "sender", "reply-to", "to", "cc")
_BEGINS_A_HEADER = re.compile(rb"(?!https?://)([!-9;-~]+)[ \t]*:")
_END_OF_HEADERS = re.compile(rb"\n\r*\n|\n[ \t]+\r?\n(?![ \t]|[A-Za-z][\w-]*: )")
_CONTENT_HEADER = re.compile(rb"^Content-[\w-]+:.*(?:\n[ \t]+\S.*|(?:(?<=;)|(?<=;[\r ]))\n[\w*-]+=.*)*", re.M | re.I)
_ENCODED_WORD = re.compile(r"=\?[\w*.:-]+\?[bq]\?[^?]*\?=", re.IGNORECASE)
_RUN_OF_WORDS = re.compile(rf"{_ENCODED_WORD.pattern}(?:\s*{_ENCODED_WORD.pattern})*", re.IGNORECASE)


def _with_own_headers_refolded(data: bytes) -> bytes:
    """Indent stray lines among the headers, so that each continues the one above. Python would begin the body there."""
    end = _END_OF_HEADERS.search(data)
    lines = data[: end.start() if end else len(data)].split(b"\n")
    last = max((number for number, line in enumerate(lines) if _BEGINS_A_HEADER.match(line)), default=0)
    has_a_body = bool(end and data[end.end() :].strip())
    for number, line in enumerate(lines):
        if line.startswith(b"--"):
            break
        if named := _BEGINS_A_HEADER.match(line):
            lines[number] = named[1] + b":" + line[named.end() :]
        elif number and (number < last or (has_a_body and number == len(lines) - 1 == last + 1)):
            lines[number] = line if line[:1].isspace() else b" " + line
    return b"\n".join(lines) + (b"\n\n" + data[end.end() :] if end else b"")


def refolded(data: bytes) -> bytes:
    """Repair the folding of headers. A parameter on a line of its own belongs to the header above."""
    data = _CONTENT_HEADER.sub(lambda header: re.sub(rb"\n(?![ \t])", b"\n ", header[0]), data)
    return _with_own_headers_refolded(data)


def _decoded_words(run: re.Match[str]) -> str:
    try:
        parts = email.header.decode_header(" ".join(_ENCODED_WORD.findall(run[0])))
    except (errors.HeaderParseError, ValueError):
        return run[0]
    return "".join(
        decoded(part, (charset or "").partition("*")[0]) if isinstance(part, bytes) else part for part, charset in parts
    )


def _unencoded(data: bytes, charset: str | None) -> str:
    """Read bytes that the sender left raw. RFC 6532 makes them UTF-8, and older programs use the body's charset."""
    with contextlib.suppress(UnicodeDecodeError):
        return data.decode()
    return decoded(data, charset)


def header_text(value: str, charset: str | None = None) -> str:
    """Decode a header's value, and put it on one line. `charset` is that of the mail's body."""
    raw = _unencoded(value.encode(errors="surrogateescape"), charset) if re.search("[\udc80-\udcff]", value) else value
    return " ".join(valid(_RUN_OF_WORDS.sub(_decoded_words, " ".join(raw.split()))).split())


def note_headers(found: Headers, notes: Notes) -> None:
    if len(found) > _MAX_HEADERS:
        notes.unread(f"its headers past the first {_MAX_HEADERS:,}")
    for name, value in found:
        if len(value) > _MAX_VALUE and name.lower() in _DECISIVE:
            notes.unread(f"the end of its {name} header")
        if name.lower() in _SHOWN_TO_THE_READER:
            for address in addresses_in(valid(value[:_MAX_VALUE])):
                notes.link(address, "text")
    notes.noted.headers = [(valid(name)[:100], shorten(value, _MAX_VALUE)) for name, value in found[:_MAX_HEADERS]]


def headers_of(message: Message) -> Headers:
    charset = next((one for one in message.get_charsets() if one and one != "us-ascii" and "16" not in one), None)
    return [(name, header_text(value, charset)) for name, value in message.raw_items()]
