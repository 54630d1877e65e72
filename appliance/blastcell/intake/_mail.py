"""An e-mail or a mailbox: headers, words, links and attachments, and what of it was not read. HTML is never kept."""

import email
import email.header
import re
from email import errors
from email.message import Message
from typing import NamedTuple

from blastcell.intake._formats._entries import Entry
from blastcell.intake._mail_text import MailText, read_html, read_text
from blastcell.intake._types import is_binary
from blastcell.model._display import name_to_text, shorten
from blastcell.model._report import Mail

MAIL = "e-mail"
_HEADER = re.compile(rb"^([A-Za-z][\w-]*):", re.MULTILINE)
_TELLING = {b"from", b"to", b"subject", b"date", b"received", b"message-id", b"mime-version", b"return-path"}
# Lines of words that a mail program or a filter put above the headers. A script that writes a mail has more than words.
_BANNER = re.compile(rb"(?:(?![A-Za-z][\w-]*:|From )[^\n\0#<|$;`/]{0,200}\n){1,4}(?=[A-Za-z][\w-]*:)")
_NEXT_IN_MAILBOX = re.compile(rb"\n(?=From \S[^\n]*\n[A-Za-z][\w-]*:)")
_CONTENT_HEADER = re.compile(rb"^Content-[\w-]+:.*(?:\n[ \t].*|(?:(?<=;)|(?<=;[\r ]))\n[\w*-]+=.*)*", re.M | re.I)
_PLAIN_ENCODINGS = ("", "7bit", "8bit", "binary")
_OTHER_ENCODINGS = ("base64", "quoted-printable", "uuencode", "x-uuencode", "uue", "x-uue")
_DEFECTS = {
    errors.CloseBoundaryNotFoundDefect: "its end, as it is cut short",
    errors.InvalidBase64LengthDefect: "base64 that is cut short",
    errors.InvalidBase64PaddingDefect: "base64 that is cut short",
    errors.InvalidBase64CharactersDefect: "base64 that is damaged",
}
_MAX_TEXT = 64 << 10
_MAX_BODY_BYTES = 4 << 20
_MAX_HEADERS = 200
_MAX_LINKS = 500


class Letter(NamedTuple):
    """`hidden_text` is its words, if an encoding hides them from a scan. `unread` names what was not read."""

    mail: Mail
    attachments: list[Entry]
    hidden_text: str
    unread: list[str]


def _encoding(part: Message) -> str:
    """Mail programs read `base64 ` and `"BASE64"` as base64. Python would not, and so would miss the attachment."""
    named = re.search(r"[\w-]+", str(part.get("Content-Transfer-Encoding", "")), re.ASCII)
    return named[0].lower() if named else ""


class _Part(Message):
    def get_content_type(self) -> str:
        """Python would parse a forwarded e-mail without decoding it. As a file, it is opened in its turn."""
        declared = super().get_content_type()
        is_encoded_mail = declared.startswith("message/") and _encoding(self) not in _PLAIN_ENCODINGS
        return "application/octet-stream" if is_encoded_mail else declared


def _tidied(data: bytes) -> bytes:
    data = (data if b"\n" in data else data.replace(b"\r", b"\n")).lstrip(b"\xef\xbb\xbf\r\n")
    banner = _BANNER.match(data)
    return data[banner.end() :] if banner else data


def _refolded(data: bytes) -> bytes:
    """A parameter on a line of its own belongs to the header above, though its sender did not indent it."""
    return _CONTENT_HEADER.sub(lambda header: re.sub(rb"\n(?![ \t])", b"\n ", header[0]), data)


def is_mail(data: bytes) -> bool:
    head = re.split(rb"\r?\n\r?\n", _tidied(data[:65536]), maxsplit=1)[0]
    names = {name.lower() for name in _HEADER.findall(head)}
    return bool(_HEADER.match(head) or head.startswith(b"From ")) and len(names & _TELLING) >= 2


def _decoded(data: bytes, charset: str | None) -> str:
    try:
        return data.decode(charset or "utf-8", "replace").encode(errors="replace").decode()
    except (LookupError, ValueError):
        return data.decode("utf-8", "replace")


def _header_text(value: object) -> str:
    try:
        parts = email.header.decode_header(value if isinstance(value, email.header.Header) else str(value))
    except (errors.HeaderParseError, ValueError):
        parts = [(str(value), None)]
    text = "".join(
        _decoded(part, charset) if isinstance(part, bytes) else name_to_text(part) for part, charset in parts
    )
    return shorten(" ".join(text.split()), 2000)


def _is_body(part: Message, content: bytes) -> bool:
    is_text = part.get_content_type() in ("text/plain", "text/html")
    is_named = part.get_filename() or part.get_content_disposition() == "attachment"
    is_wide = "16" in (part.get_content_charset() or "")
    is_a_file = content.lstrip().startswith(b"#!") or (is_binary(content) and not is_wide)
    return is_text and not (is_named or is_a_file)


class _Reading:
    def __init__(self) -> None:
        self.texts: list[str] = []
        self.links: list[str] = []
        self.attached: list[Entry] = []
        self.unread: list[str] = []
        self.has_encoded_text = False

    def note(self, words: MailText) -> None:
        self.links += words.links
        self.unread += words.unread

    def _attach(self, part: Message, content: bytes) -> None:
        name = _header_text(part.get_filename() or f"attachment-{len(self.attached) + 1}")
        self.attached.append(Entry(re.split(r"[/\\]", name)[-1], len(content), [content]))
        if part.get_content_maintype() == "text" or name.lower().endswith(".txt"):
            is_for_reading = part.get_content_type() != "text/html" and not re.search(r"\.(?!txt)\w+$", name, re.I)
            if is_for_reading and not content.startswith(b"#!"):
                self.note(read_text(_decoded(content[:_MAX_BODY_BYTES], part.get_content_charset())))

    def _read_body(self, part: Message, content: bytes) -> None:
        if len(content) > _MAX_BODY_BYTES:
            self.unread.append(f"its text past the first {_MAX_BODY_BYTES >> 20} MiB")
        text = _decoded(content[:_MAX_BODY_BYTES], part.get_content_charset())
        words = read_html(text) if part.get_content_type() == "text/html" else read_text(text)
        self.texts.append(words.text)
        self.note(words)
        self.has_encoded_text |= _encoding(part) not in _PLAIN_ENCODINGS

    def _read_margins(self, part: Message) -> None:
        """Before the first part and after the last. Mail programs show neither, and footers end up there."""
        for margin in filter(None, (part.preamble, part.epilogue)):
            content = margin.encode(errors="surrogateescape").lstrip()
            if is_mail(content) or is_binary(content) or content.startswith(b"#!"):
                self.attached.append(Entry("(outside its parts)", len(content), [content], is_remainder=True))
            else:
                self.note(read_text(_decoded(content, None)))

    def read(self, part: Message) -> None:
        if encoding := _encoding(part):
            part.replace_header("Content-Transfer-Encoding", encoding)
        if encoding not in (*_PLAIN_ENCODINGS, *_OTHER_ENCODINGS):
            self.unread.append("a part in an unknown encoding")
        if part.get_content_type() in ("message/partial", "message/external-body"):
            self.unread.append("a part that lies elsewhere")
        content = part.get_payload(decode=True)
        if not isinstance(content, bytes):
            self._read_margins(part)
        elif _is_body(part, content):
            self._read_body(part, content)
        else:
            self._attach(part, content)
        self.unread += (_DEFECTS.get(type(defect), "a part with broken headers") for defect in part.defects)


def _read_letter(data: bytes, path: str) -> Letter:
    """A forwarded e-mail counts as part of this one."""
    message = email.message_from_bytes(_refolded(data), _Part)
    reading = _Reading()
    for part in message.walk():
        reading.read(part)
    reading.note(read_text(_header_text(message.get("Subject", ""))))
    headers = tuple((name_to_text(name)[:100], _header_text(value)) for name, value in message.items()[:_MAX_HEADERS])
    links = tuple(dict.fromkeys(link[:2048] for link in reading.links))[:_MAX_LINKS]
    text = "\n\n".join(dict.fromkeys(reading.texts))
    mail = Mail(path, headers, links, tuple(entry.name for entry in reading.attached), shorten(text, _MAX_TEXT))
    return Letter(mail, reading.attached, text if reading.has_encoded_text else "", reading.unread)


def read_letters(data: bytes, path: str) -> list[Letter]:
    """One, or those of a mailbox."""
    data = _tidied(data)
    letters = _NEXT_IN_MAILBOX.split(data) if data.startswith(b"From ") else [data]
    return [_read_letter(letter, path) for letter in letters]
