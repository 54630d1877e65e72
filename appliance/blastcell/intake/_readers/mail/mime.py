"""A message in MIME: its bodies are read, and all else in it becomes a member."""

import email.parser
import itertools
import re
from email import errors
from email.message import Message
from email.policy import compat32

from blastcell.intake._identifying.types import TNEF_START, is_binary, known_type
from blastcell.intake._readers._charsets import decoded
from blastcell.intake._readers._markup import read_html
from blastcell.intake._readers.mail import _smime
from blastcell.intake._readers.mail._headers import header_text, headers_of, note_headers, refolded
from blastcell.intake._readers.mail.body import read_plain
from blastcell.intake._readers.mail.tnef import read_tnef_parts
from blastcell.intake._readers.notes import LimitError, Notes, Source
from blastcell.intake._saved_mail import is_mail

_PLAIN_ENCODINGS = ("", "7bit", "8bit", "binary")
_OTHER_ENCODINGS = ("base64", "quoted-printable", "uuencode", "x-uuencode", "uue", "x-uue")
_RETURNED_HEADERS = "text/rfc822-headers"  # A bounce quotes the headers of a mail without its body.
_TEXT_TYPES = (
    "text/plain",
    "text/enriched",
    _RETURNED_HEADERS,
    "message/delivery-status",
    "message/disposition-notification",
)
_PAGES = ("text/html", "text/x-amp-html", "text/watch-html")
_OF_PGP = ("application/pgp-signature", "application/pgp-keys")
_NAMES = {
    "text/html": "page.html",
    "message/rfc822": "forwarded.eml",
    "message/global": "forwarded.eml",
    "text/calendar": "invite.ics",
}
_DEFECTS = {
    errors.CloseBoundaryNotFoundDefect: "its end, as it is cut short",
    errors.InvalidBase64LengthDefect: "base64 that is cut short",
    errors.InvalidBase64PaddingDefect: "base64 that is cut short",
    errors.InvalidBase64CharactersDefect: "base64 that is damaged",
}
_MIME_NOTICE = re.compile(rb"\s*(This is an? [\w/ -]{1,60}(\(RFC [\d and]+\)|\.+)?\s*)?")
_STRAY_ZEROS = 4
_MAX_SIGNATURES = 8  # one inside another


def _encoding(part: Message) -> str:
    """Return a part's encoding. Mail programs read `base64 ` and `"BASE64"` as base64, and Python does not."""
    named = re.search(r"[\w-]+", str(part.get("Content-Transfer-Encoding", "")), re.ASCII)
    return named[0].lower() if named else ""


class _Part(Message):
    def declared_type(self) -> str:
        return super().get_content_type()

    def get_content_type(self) -> str:
        """Treat a forwarded mail as a file, to be read later. Python would parse it without decoding it."""
        declared = self.declared_type()
        return "application/octet-stream" if declared.startswith("message/") else declared

    def content(self) -> bytes | None:
        """Return the decoded content, or None for a multipart. Blank space at the ends of encoded lines is ignored."""
        payload: object = vars(self)["_payload"]  # As it came: get_payload would convert it.
        if isinstance(payload, str) and _encoding(self) in ("base64", "quoted-printable"):
            self.set_payload("\n".join(line.rstrip(" \t\r") for line in payload.split("\n")))
        content = self.get_payload(decode=True)
        return content if isinstance(content, bytes) else None

    def file_name(self) -> str:
        """Return the part's file name. Python would lose bytes above ASCII in a name that its sender did not encode."""
        named = Message()
        for name, value in self.raw_items():
            if name.lower() in ("content-disposition", "content-type"):
                named[name] = value.encode(errors="surrogateescape").decode(errors="replace")
        return re.split(r"[/\\]", header_text(named.get_filename() or ""))[-1]


def _parsed(data: bytes, notes: Notes) -> _Part:
    most = notes.limits.mail_parts
    made = itertools.count(-1)  # The parser makes one to try this out, and one for the whole.

    def new_part(policy: object = None) -> _Part:
        if next(made) > most:
            raise LimitError(f"It has more than {most:,} parts (limits.mail_parts).")
        return _Part(compat32)

    return email.message_from_bytes(refolded(data), new_part)


def _is_binary(content: bytes) -> bool:
    """Tell whether content is binary. Some charsets shift with a control character, and some text has a stray zero."""
    is_stray = 0 < content.count(b"\0") <= _STRAY_ZEROS and known_type(content) is None
    return is_binary(content.translate(None, b"\x0e\x0f\0" if is_stray else b"\x0e\x0f"))


def _is_body(part: _Part, content: bytes) -> bool:
    is_text = part.declared_type() in (*_TEXT_TYPES, *_PAGES)
    is_named = part.file_name() or part.get_content_disposition() == "attachment"
    is_wide = "16" in (part.get_content_charset() or "")
    is_a_file = content.lstrip().startswith(b"#!") or (_is_binary(content) and not is_wide)
    return is_text and not is_a_file and (not is_named or part.declared_type() == _RETURNED_HEADERS)


def _unflowed(text: str, part: _Part) -> str:
    """Join the lines of flowed text. With DelSp, a line may be broken anywhere, even inside a link."""
    is_broken_anywhere = str(part.get_param("delsp", "")).lower() == "yes"
    return re.sub(r"(?<!^--) \r?\n", "", text, flags=re.MULTILINE) if is_broken_anywhere else text


class _Parts:
    def __init__(self, notes: Notes, depth: int) -> None:
        self._notes = notes
        self._depth = depth

    def _read_body(self, part: _Part, content: bytes) -> None:
        text = decoded(content, part.get_content_charset()).replace("\0", "")
        if part.declared_type() in _PAGES:
            read_html(text, self._notes)
            if part.declared_type() == "text/html":
                self._notes.body(text)
        elif part.declared_type() == _RETURNED_HEADERS:
            headers, _, rest = text.replace("\r\n", "\n").partition("\n\n")
            self._notes.text(headers)
            read_plain(rest, self._notes)
        else:
            read_plain(_unflowed(text, part), self._notes)
        if _encoding(part) not in _PLAIN_ENCODINGS or self._depth or text.encode() != content:
            self._notes.to_scan(text.encode())

    def _read_margins(self, part: _Part) -> None:
        """Read the text before the first part and after the last. Mail programs hide it, and footers end up there."""
        for margin in filter(None, (part.preamble, part.epilogue)):
            content = margin.encode(errors="surrogateescape").lstrip()
            if is_mail(content) or is_binary(content.rstrip(b"\0\x1a")) or content.startswith(b"#!"):
                self._notes.embed("(outside its parts)", content, is_remainder=True)
            elif not _MIME_NOTICE.fullmatch(content):
                read_plain(decoded(content, None), self._notes)

    def _read_sealed(self, sealed: _smime.Sealed) -> None:
        notes = self._notes
        notes.noted.is_encrypted_mail |= sealed.is_encrypted
        for signer in sealed.signers:
            notes.feature("signature", signer, kind="S/MIME")
        if sealed.content and self._depth >= _MAX_SIGNATURES:
            notes.unread("signatures inside signatures")
        elif sealed.content and re.match(rb"\s*[\w-]+:", sealed.content):
            read_entity(sealed.content, notes, self._depth + 1)
        elif sealed.content:
            notes.embed("signed-content", sealed.content)

    def _read_file(self, part: _Part, content: bytes) -> None:
        notes = self._notes
        declared = part.declared_type()
        name = part.file_name() or _NAMES.get(declared) or f"attachment-{len(notes.noted.embedded) + 1}"
        is_armoured = declared in _OF_PGP and content.lstrip().startswith(b"-----BEGIN PGP")
        if sealed := _smime.opened(content):
            self._read_sealed(sealed)
        elif is_armoured:
            notes.feature("signature", name, kind="OpenPGP")
            read_plain(decoded(content, None), notes)
        elif content.startswith(TNEF_START):
            with notes.part(name):
                read_tnef_parts(content, notes)
        elif declared == "application/pgp-encrypted":
            notes.noted.is_encrypted_mail = True
        elif not content and "X-Apple-Content-Length" in part:
            notes.unread(f"{name}, which Apple Mail keeps in a file of its own")
        else:
            notes.embed(name, content, content_id=str(part.get("Content-ID", "")))

    def read(self, part: _Part) -> None:
        notes = self._notes
        if encoding := _encoding(part):
            part.replace_header("Content-Transfer-Encoding", encoding)
        if encoding not in (*_PLAIN_ENCODINGS, *_OTHER_ENCODINGS):
            notes.unread("a part in an unknown encoding")
        if part.declared_type() in ("message/partial", "message/external-body"):
            notes.unread("a part that lies elsewhere")
        if len({str(one).partition(";")[0].strip().lower() for one in part.get_all("Content-Type", ())}) > 1:
            notes.unread("a part that claims two types")
        content = part.content()
        if content is None:
            self._read_margins(part)
        elif part.get_content_maintype() == "multipart" and _MIME_NOTICE.fullmatch(content):
            return  # A bounce returns a mail's headers without the parts that they announce.
        elif _is_body(part, content):
            self._read_body(part, content)
        else:
            self._read_file(part, content)
        for defect in part.defects:
            notes.unread(_DEFECTS.get(type(defect), "a part with broken headers"))


def _read_parts(message: _Part, notes: Notes, depth: int) -> None:
    parts = _Parts(notes, depth)
    for part in message.walk():
        with notes.part("one of its parts"):
            parts.read(part)


def read_entity(data: bytes, notes: Notes, depth: int = 1) -> None:
    """Read the MIME entity that a signature wraps. Its headers describe only its content."""
    _read_parts(_parsed(data, notes), notes, depth)


def read_only_headers(data: bytes, notes: Notes) -> None:
    note_headers(headers_of(email.parser.BytesHeaderParser().parsebytes(data)), notes)


def read_mime(source: Source, notes: Notes) -> None:
    try:
        message = _parsed(source.data, notes)
    except (LimitError, RecursionError):  # Who sent it can still be told.
        read_only_headers(source.data, notes)
        raise
    note_headers(headers_of(message), notes)
    _read_parts(message, notes, 0)
