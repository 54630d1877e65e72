"""TNEF, in which Outlook wraps a body and attachments as winmail.dat."""

import re

from tnefparse import TNEF

from blastcell.intake._identifying.types import COMPOUND_START
from blastcell.intake._readers._charsets import decoded
from blastcell.intake._readers._markup import read_html
from blastcell.intake._readers.mail._headers import header_text, note_headers
from blastcell.intake._readers.mail._outlook import header_block, read_compressed_rtf
from blastcell.intake._readers.mail.body import read_plain
from blastcell.intake._readers.notes import Notes, Source

_BEFORE_OBJECTS = 6
_GUID_BYTES = 16
_TRANSPORT_HEADERS = 0x007D
_PROPERTIES = {0x0037: "Subject", 0x0C1F: "From", 0x5D01: "From"}
_ATTRIBUTE_SUBJECT = 0x8004


def _text(value: bytes | str, message: TNEF) -> str:
    return (decoded(value, message.codepage) if isinstance(value, bytes) else value).rstrip("\0")


def read_tnef_parts(data: bytes, notes: Notes) -> TNEF:
    """Read a winmail.dat into the notes of the mail that carries it."""
    message = TNEF(data)
    if message.htmlbody:
        read_html(_text(message.htmlbody, message), notes)
    if message.body:
        read_plain(_text(message.body, message), notes)
    if message._rtfbody:
        read_compressed_rtf(message._rtfbody, notes)
    for attachment in message.attachments:
        long_names = (one.data for one in attachment.mapi_attrs if one.name == 0x3707)
        name = re.split(r"[/\\]", _text(next(long_names, attachment._name), message))[-1]
        is_an_object = attachment.data.startswith(COMPOUND_START, _GUID_BYTES)
        content = attachment.data[_GUID_BYTES:] if is_an_object else attachment.data
        notes.embed(name or f"attachment-{len(notes.noted.embedded) + 1}", content)
    if not (message.objects and message.objects[-1].good_checksum):  # Real programs get earlier ones wrong.
        notes.unread("the end of its TNEF, which is cut short or damaged")
    notes.remainder(data, _BEFORE_OBJECTS + sum(one.length for one in message.objects), len(data))
    return message


def read_tnef(source: Source, notes: Notes) -> None:
    """Read a TNEF file that was saved by itself, or that another mail forwards."""
    note_headers([], notes)
    message = read_tnef_parts(source.data, notes)
    values = {one.name: _text(one.data, message) for one in message.mapiprops if isinstance(one.data, bytes | str)}
    found = {name: header_text(values[key]) for key, name in _PROPERTIES.items() if key in values}
    for attribute in message.msgprops:
        if attribute.name == _ATTRIBUTE_SUBJECT:
            found["Subject"] = header_text(_text(attribute.data, message))
    note_headers(header_block(values.get(_TRANSPORT_HEADERS, "")) or list(found.items()), notes)
