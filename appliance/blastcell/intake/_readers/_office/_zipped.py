"""Documents that are a zip of XML: Office Open XML and OpenDocument."""

import io
import posixpath
import re

from lxml import etree
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from blastcell.intake._formats import zip
from blastcell.intake._formats.entries import Keys
from blastcell.intake._identifying.types import COMPOUND_START, known_type
from blastcell.intake._readers._office import _open_document, _open_xml, _xml_parts
from blastcell.intake._readers._office.macros import read_macros
from blastcell.intake._readers._office.strings import note_addresses, wide_strings
from blastcell.intake._readers.notes import Notes, Source

_OF_A_DOCUMENT = re.compile(r"content\.xml|(word|xl|ppt|visio)/.+", re.IGNORECASE)
_XML = re.compile(r".*\.(xml|rels|vml|rdf|psmdcp)", re.IGNORECASE)
# They belong to the format, and no program runs them.
_STRUCTURE = re.compile(
    r"mimetype|layout-cache|.*/printerSettings\d*\.bin|.*\.(odttf|fntdata|sigs)|Fonts/.*|ObjectReplacements/.*"
    r"|.*/vbaProjectSignature\w*\.bin|\[trash\]/.*|(ppt|xl)/metadata",
    re.IGNORECASE,
)
# The parts of an .xlsb that hold only cells and how they are shown.
_OF_BINARY_CELLS = re.compile(
    r"xl/(workbook|styles|sharedStrings|calcChain|metadata|comments\d*|(work|chart)sheets/\w+|tables/table\w+)\.bin"
)
_FETCHING = re.compile(b"|".join(f"_xlfn.{name}".encode("utf-16-le") for name in ("WEBSERVICE", "IMAGE")), re.I)


def _parts(data: bytes, notes: Notes) -> dict[str, bytes]:
    parts = dict[str, bytes]()
    with notes.part("the rest of its parts"):
        for entry in zip.entries(data, Keys((), notes.room)):
            with notes.part(entry.name):
                notes.spend(max(entry.size, 0))
                content = b"".join(entry.blocks or ())
                notes.spend(len(content) - max(entry.size, 0))
                name = entry.name.replace("\\", "/").lstrip("/")
                if entry.is_remainder:
                    notes.embed(name, content, is_remainder=True)
                elif name in parts:
                    notes.unread(f"the second part named {name}")
                else:
                    parts[name] = content
    return parts


def _read_binary(name: str, content: bytes, notes: Notes) -> None:
    is_something_else = content.startswith((b"MZ", b"\x7fELF", b"#!", b"PK", COMPOUND_START))
    if content.startswith(COMPOUND_START) and posixpath.basename(name).lower().startswith("vbaproject"):
        notes.active("macros")
        read_macros(content, notes)
    elif re.fullmatch(r"xl/(?!embeddings|activeX|printer).*\.bin", name) and known_type(content) is None:
        if not _OF_BINARY_CELLS.fullmatch(name):
            notes.unread(f"{name}, which is binary")
        if _FETCHING.search(content):
            notes.active("a formula that fetches")
        note_addresses(content, notes)
        if "macrosheets" in name.lower():
            _open_xml.note_macro_sheet(name, wide_strings(content), notes)
    elif content and (is_something_else or not _STRUCTURE.fullmatch(name)):
        notes.embed(name, content)


def _read_binary_cells(data: bytes, notes: Notes) -> None:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    for sheet in workbook.sheets_metadata:
        if sheet.visible != SheetVisibleEnum.Visible:
            notes.feature(
                "sheet", sheet.name, state="hidden" if sheet.visible == SheetVisibleEnum.Hidden else "veryHidden"
            )
        if sheet.typ == SheetTypeEnum.WorkSheet:
            rows = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python()
            notes.text("\n".join(dict.fromkeys(cell for row in rows for cell in row if isinstance(cell, str))))


def read_zipped(source: Source, notes: Notes) -> None:
    parts = _parts(source.data, notes)
    if not any(map(_OF_A_DOCUMENT.fullmatch, parts)):
        notes.unread("its parts, which are not those of a text, a workbook or a presentation")
        return
    trees = {}
    for name, content in parts.items():
        notes.noted.decoded.append(content)  # It has been counted against the room.
        if not _XML.fullmatch(name):
            _read_binary(name, content, notes)
        elif content.strip():
            try:
                trees[name] = _xml_parts.parse(name, content, notes)
            except etree.XMLSyntaxError:
                notes.embed(name, content)
                if not name.lower().endswith(".vml"):  # Excel writes these as HTML.
                    notes.unread(f"{name}, which is not XML")
    if any(re.fullmatch(r"xl/worksheets/\w+\.bin", name) for name in parts):
        with notes.part("its cells"):
            _read_binary_cells(source.data, notes)
    is_open_xml = "[Content_Types].xml" in parts
    if is_open_xml:
        _open_xml.read_parts(trees, notes)
    if not is_open_xml or "content.xml" in parts:
        _open_document.read_parts(trees, notes)
    notes.to_scan("\n".join(notes.noted.texts).encode())
