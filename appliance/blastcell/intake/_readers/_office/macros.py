"""VBA macros, and Excel 4 macros in older workbooks, as olevba extracts them."""

import contextlib
import re

from oletools import olevba

from blastcell.intake._readers._code import read_code
from blastcell.intake._readers.notes import Notes, Source

_ATTRIBUTES = re.compile(r"^Attribute VB_\w+ = [^\n]*\n?", re.MULTILINE)
_OF_FLAT_XML = re.compile(rb"binData|binaryData")


def note_macro(notes: Notes, name: str, language: str, source: str) -> None:
    notes.active("macros")
    notes.feature("macro", name, language=language)
    read_code(notes, name, language, source)
    notes.to_scan(source.encode(errors="replace"))


def read_macros(data: bytes, notes: Notes) -> None:
    """Read the macros of a compound file. A project with no source counts, as Office may run its compiled form."""
    with notes.part("its macros"), contextlib.closing(olevba.VBA_Parser("file", data, disable_pcode=True)) as parser:
        parser.detect_vba_stomping = lambda: False  # It needs a file on disk, and a disassembler.
        if parser.detect_vba_macros():
            notes.active("macros")
        for _, _, name, source in parser.extract_macros():
            if code := _ATTRIBUTES.sub("", source).strip():
                note_macro(notes, name, "vba", code)
        if parser.ole_file and parser.detect_xlm_macros():
            note_macro(notes, "Excel 4 macros", "xlm", "\n".join(parser.xlm_macros))


def read_flat_macros(data: bytes, notes: Notes) -> None:
    """Read the macros of a document that Word has saved as one file of XML."""
    if _OF_FLAT_XML.search(data):
        read_macros(data, notes)


def read_active_mime(source: Source, notes: Notes) -> None:
    """Read the macros of a document that was saved as a web page."""
    notes.active("macros")
    notes.embed("project", olevba.mso_file_extract(source.data))
