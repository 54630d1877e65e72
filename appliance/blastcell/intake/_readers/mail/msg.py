"""Outlook's .msg."""

import io
import re
from datetime import datetime
from email.utils import format_datetime

import extract_msg
from extract_msg.attachments import AttachmentBase
from extract_msg.encoding import lookupCodePage
from extract_msg.enums import ErrorBehavior
from extract_msg.ole_writer import OleWriter

from blastcell.intake._readers._charsets import decoded
from blastcell.intake._readers._markup import read_html
from blastcell.intake._readers._office.compound import read_what_follows
from blastcell.intake._readers.mail import _smime
from blastcell.intake._readers.mail._headers import header_text, note_headers
from blastcell.intake._readers.mail._outlook import header_block, read_compressed_rtf
from blastcell.intake._readers.mail.body import read_plain
from blastcell.intake._readers.mail.mime import read_entity
from blastcell.intake._readers.notes import Headers, Notes, Source

# MAPI's properties, by their ids.
_SUBJECT = "0037"
_MESSAGE_CLASS = "001A"
_TRANSPORT_HEADERS = "007D"
_BODY = "1000"
_RTF = "1009"
_HTML = "1013"
_SENDER_NAMES = ("0042", "0C1A")
_SENDER_ADDRESSES = ("5D02", "0065", "5D01", "0C1F")
_RECIPIENTS = "0E04"
_SENT = "00390040"
_CODE_PAGE = "3FDE0003"
_REMINDER_SOUND = ("851F", "{00062008-0000-0000-C000-000000000046}")
_ATTACHMENT_NAMES = ("3707", "3704", "3001")
_ATTACHMENT_PATHS = ("370D", "3708")
_CONTENT = "__substg1.0_37010102"
_CONTENT_ID = "3712"
_OBJECT = "__substg1.0_3701000D"


def _string(holder: extract_msg.MSGFile | AttachmentBase, *keys: str) -> str:
    """Return the first of these string properties that is set."""
    found = (holder.getStringStream(f"__substg1.0_{key}") for key in keys)
    return next(filter(None, found), "").rstrip("\0")


def _headers(message: extract_msg.MSGFile) -> Headers:
    """Return a message's headers. One that never left its organisation has only properties to make them from."""
    found = header_block(_string(message, _TRANSPORT_HEADERS))
    address = next((one for key in _SENDER_ADDRESSES if "@" in (one := _string(message, key))), "")
    sent = message.getPropertyVal(_SENT)
    own = {
        "From": f"{_string(message, *_SENDER_NAMES)} <{address}>" if address else _string(message, *_SENDER_NAMES),
        "To": _string(message, _RECIPIENTS),
        "Subject": _string(message, _SUBJECT),
        "Date": format_datetime(sent) if isinstance(sent, datetime) else "",
    }
    known = {name.lower() for name, _ in found}
    return found + [(name, header_text(value)) for name, value in own.items() if value and name.lower() not in known]


def _read_bodies(message: extract_msg.MSGFile, notes: Notes) -> None:
    code_page = message.getPropertyVal(_CODE_PAGE)
    raw = message.getStream(f"__substg1.0_{_HTML}0102")
    html = decoded(raw, lookupCodePage(code_page) if code_page else None) if raw else _string(message, _HTML)
    text = _string(message, _BODY)
    read_plain(text, notes)
    read_html(html, notes)
    notes.body(html)
    notes.to_scan(f"{text}\n{html}".encode(errors="replace"))
    if rtf := message.getStream(f"__substg1.0_{_RTF}0102"):
        read_compressed_rtf(rtf, notes)


def _read_signed(content: bytes, notes: Notes) -> None:
    """Read a signed or encrypted mail, which Outlook keeps whole as its one attachment."""
    sealed = _smime.opened(content)
    is_an_entity = re.match(rb"\s*[\w-]+:", content)
    if sealed or not is_an_entity:
        content = b"Content-Type: application/pkcs7-mime\r\nContent-Transfer-Encoding: binary\r\n\r\n" + content
    read_entity(content, notes)


def _read_attachment(message: extract_msg.MSGFile, attachment: AttachmentBase, notes: Notes) -> None:
    named = re.split(r"[/\\]", _string(attachment, *_ATTACHMENT_NAMES))[-1]
    name = named or f"attachment-{len(notes.noted.embedded) + 1}"
    content = attachment.getStream(_CONTENT)
    is_sealed = "smime" in _string(message, _MESSAGE_CLASS).lower() and len(message.attachments) == 1
    if content is not None and is_sealed:
        _read_signed(content, notes)
    elif content is not None:
        notes.embed(name, content, content_id=_string(attachment, _CONTENT_ID))
    elif path := _string(attachment, *_ATTACHMENT_PATHS):
        notes.link(path, "link", name)
    elif attachment.exists(f"{_OBJECT}/__properties_version1.0"):
        assert isinstance(attachment.data, extract_msg.MSGFile)
        notes.embed(f"{name.removesuffix('.msg')}.msg", attachment.data.exportBytes(allowBadEmbed=True))
    elif attachment.exists(_OBJECT):
        writer = OleWriter()
        for stream in attachment.listDir():
            storage, _, inside = str(stream).partition("/")
            if storage == _OBJECT:
                writer.addEntry(inside, attachment.getStream(stream))
        writer.write(output := io.BytesIO())
        notes.embed(name, output.getvalue())
    else:
        notes.unread(f"{name}, whose content is not in the file")


def read_msg(source: Source, notes: Notes) -> None:
    note_headers([], notes)
    with extract_msg.MSGFile(source.data, delayAttachments=True, errorBehavior=ErrorBehavior.SUPPRESS_ALL) as message:
        with notes.part("its headers"):
            note_headers(_headers(message), notes)
        with notes.part("its body"):
            _read_bodies(message, notes)
        with notes.part("its named properties"):
            if sound := message.getNamedProp(*_REMINDER_SOUND):
                notes.link(str(sound), "icon")
        for attachment in message.attachments:
            with notes.part("an attachment"):
                assert isinstance(attachment, AttachmentBase)
                _read_attachment(message, attachment, notes)
    read_what_follows(source.data, notes)
