"""Excel 97 to 2003, by MS-XLS. xlrd gives its cells and links; its records tell what it would start or fetch."""

import io
import re
import struct
from collections.abc import Iterator

import xlrd

from blastcell.intake._readers._links.urls import addresses_in_code
from blastcell.intake._readers._office._fields import note_dde, note_remote
from blastcell.intake._readers._office.strings import note_addresses
from blastcell.intake._readers.notes import Notes

_FORMULA = 0x0006
_NAME = 0x0018
_SHEET = 0x0085
_OTHER_BOOK = 0x01AE
_DRAWING = 0x00EC
_QUERIES = (0x00CD, 0x00DC, 0x01AD, 0x0876)
_MACRO_SHEET = 1
_IS_BUILT_IN = 0x20
_AUTOMATIC_NAMES = {b"\1": "Auto_Open", b"\2": "Auto_Close"}
_BEFORE_TOKENS = 22
_LITERAL_ADDRESS = re.compile(rb"\x17(.)(?=[\0\1](?:h\0?t\0?t\0?p|\\\0?\\))", re.DOTALL)
_CALLS_HYPERLINK = re.compile(rb"[\x22\x42\x62][\1\2]\x67\x01")
_STATES = {1: "hidden", 2: "veryHidden"}


def _records(stream: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at + 4 <= len(stream):
        kind, length = struct.unpack_from("<HH", stream, at)
        yield kind, stream[at + 4 : at + 4 + length]
        at += 4 + length


def _string(data: bytes, length: int) -> str:
    """Decode a string, whose first byte says whether its characters are wide."""
    is_wide = data[:1] == b"\1"
    return data[1 : 1 + length * (1 + is_wide)].decode("utf-16-le" if is_wide else "latin-1", "replace")


def _read_other_book(record: bytes, notes: Notes) -> None:
    """Read a reference to another workbook. One with no sheets is a DDE link to a program."""
    sheets, length = struct.unpack_from("<HH", record)
    target = _string(record[4:], length)
    if not sheets and "\3" in target:
        note_dde(notes, target.replace("\3", " "))
    for address in addresses_in_code(target.replace("\1@", "\\\\").replace("\3", "\\")):
        note_remote(notes, "workbook", address)


def _read_formula(tokens: bytes, notes: Notes) -> None:
    literals = list(_LITERAL_ADDRESS.finditer(tokens))
    for literal in literals:
        notes.link(_string(tokens[literal.end() :], literal[1][0]), "link")
    if not literals and _CALLS_HYPERLINK.search(tokens):
        notes.active("a formula with HYPERLINK")


def _read_record(kind: int, record: bytes, notes: Notes) -> None:
    if kind == _SHEET:
        if record[5] == _MACRO_SHEET:
            notes.active("macros")
        if state := _STATES.get(record[4] & 3):
            notes.feature("sheet", _string(record[7:], record[6]), state=state)
    elif kind == _NAME and record[0] & _IS_BUILT_IN and record[15:16] in _AUTOMATIC_NAMES:
        notes.feature("automatic", _AUTOMATIC_NAMES[record[15:16]], when="opening")
    elif kind == _OTHER_BOOK:
        _read_other_book(record, notes)
    elif kind == _DRAWING:
        note_addresses(record, notes, "link")
    elif kind in _QUERIES:
        notes.active("a query for outside data")
        for address in addresses_in_code(record.replace(b"\0", b"").decode("latin-1")):
            note_remote(notes, "query", address)
    elif kind == _FORMULA:
        _read_formula(record[_BEFORE_TOKENS:], notes)


def _read_cells(stream: bytes, notes: Notes) -> None:
    for sheet in xlrd.open_workbook(file_contents=stream, logfile=io.StringIO(), ragged_rows=True).sheets():
        rows = (sheet.row_values(number) for number in range(sheet.nrows))
        notes.text("\n".join(value for row in rows for value in row if value and isinstance(value, str)))
        for link in sheet.hyperlink_list:
            is_filled = link.frowx < sheet.nrows and link.fcolx < sheet.row_len(link.frowx)
            shown = str(sheet.cell_value(link.frowx, link.fcolx)) if is_filled else ""
            if isinstance(link.url_or_path, str):
                notes.link(link.url_or_path, "link", shown)


def read_workbook(stream: bytes, notes: Notes) -> None:
    for kind, record in _records(stream):
        _read_record(kind, record, notes)
    _read_cells(stream, notes)
