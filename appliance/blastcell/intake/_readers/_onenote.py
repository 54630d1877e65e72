"""OneNote sections. No maintained library parses their pages, so only files and addresses are taken from them."""

import re
import struct
import uuid

from blastcell.intake._readers._office.strings import note_addresses
from blastcell.intake._readers.notes import Notes, Source

# MS-ONESTORE's FileDataStoreObject: this GUID, a length of 64 bits, 12 unused bytes, then the file.
_FILE_START = uuid.UUID("bde316e7-2665-4511-a4c4-8d4d0b7a9eac").bytes_le
_FILE_HEADER = struct.Struct("<16sQ12x")
_WIDE_NAME = re.compile(rb"(?:[ -~]\0){1,200}?\.\0(?:[A-Za-z0-9]\0){2,4}(?=\0\0)")
_MAX_NAMES = 200


def read_onenote(source: Source, notes: Notes) -> None:
    data = source.data
    notes.unread("its pages, of which only the files and the addresses were taken")
    rest = []
    end = 0
    while (at := data.find(_FILE_START, end)) >= 0:
        rest.append(data[end:at])
        start = at + _FILE_HEADER.size
        end = start + _FILE_HEADER.unpack_from(data, at)[1]
        notes.embed(f"embedded-{len(rest)}", data[start:end])
        end = min(end, len(data))
    pages = b"\0\0".join((*rest, data[end:]))
    for name in _WIDE_NAME.findall(pages)[:_MAX_NAMES] if rest else ():
        if b":\0/\0" not in name:
            notes.feature("object", "embedded file", name=name.decode("utf-16-le").rpartition("\\")[2])
    note_addresses(pages, notes)
