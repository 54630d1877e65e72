"""Word 97 to 2003, by MS-DOC: its text, its fields and its template."""

import re
import struct
from collections.abc import Iterator

from blastcell.intake._readers._office._fields import Fields, note_remote
from blastcell.intake._readers._office.strings import note_addresses
from blastcell.intake._readers.notes import Notes

_WORD_97 = 0xC0
_USES_SECOND_TABLE = 0x0200
_OFFSETS_START = 154  # of the pairs that give an offset and a length in the table stream
_ASSOCIATED_STRINGS = 32
_PIECES = 33
_TEMPLATE = 1  # among the associated strings
_IS_NARROW = 1 << 30


def _part_of_table(document: bytes, table: bytes, number: int) -> bytes:
    start, length = struct.unpack_from("<II", document, _OFFSETS_START + 8 * number)
    return table[start : start + length]


def _pieces(document: bytes, listing: bytes) -> Iterator[str]:
    """Yield the text, which is stored in pieces, in any order, each in one of two encodings."""
    at = 0
    while listing[at] == 1:  # formatting, which comes first
        at += 3 + struct.unpack_from("<H", listing, at + 1)[0]
    count = (struct.unpack_from("<I", listing, at + 1)[0] - 4) // 12
    positions = struct.unpack_from(f"<{count + 1}I", listing, at + 5)
    for number in range(count):
        (start,) = struct.unpack_from("<2xI", listing, at + 5 + 4 * (count + 1) + 8 * number)
        length = positions[number + 1] - positions[number]
        if start & _IS_NARROW:
            start = (start & ~_IS_NARROW) // 2
            yield document[start : start + length].decode("cp1252", "replace")
        else:
            yield document[start : start + 2 * length].decode("utf-16-le", "replace")


def _template(strings: bytes) -> str:
    at = 6
    text = ""
    for _ in range(_TEMPLATE + 1) if strings else ():
        (length,) = struct.unpack_from("<H", strings, at)
        text = strings[at + 2 : at + 2 + 2 * length].decode("utf-16-le", "replace")
        at += 2 + 2 * length
    return text


def read_word_document(document: bytes, tables: list[bytes], notes: Notes) -> None:
    version, flags = struct.unpack_from("<2xH6xH", document)
    if version < _WORD_97:
        notes.unread("its text, which is in a format from before Word 97")
        return
    table = tables[bool(flags & _USES_SECOND_TABLE)]
    note_remote(notes, "template", _template(_part_of_table(document, table, _ASSOCIATED_STRINGS)))
    fields = Fields(notes)
    marks = {"\x13": fields.begin, "\x14": fields.separate, "\x15": fields.end}
    texts = []
    for piece in _pieces(document, _part_of_table(document, table, _PIECES)):
        notes.spend(len(piece))
        for token in re.split("([\x13-\x15])", piece):
            if token in marks:
                marks[token]()
            elif fields.add(token.replace("\x01", "")):
                texts.append(token)
    fields.end_all()
    notes.text(re.sub(r"[\0-\x08\x0a-\x1f]+", "\n", "".join(texts)))
    note_addresses(table, notes, "link")  # A shape keeps its link there.
