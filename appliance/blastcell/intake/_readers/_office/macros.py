"""VBA macros, and Excel 4 macros in older workbooks, as olevba extracts them."""

import contextlib
import re
import tempfile

from oletools import olevba

from blastcell.intake._readers._code import read_code
from blastcell.intake._readers.notes import Notes, Source

_ATTRIBUTES = re.compile(r"^Attribute VB_\w+ = [^\n]*\n?", re.MULTILINE)
_COMPILED_TEXT = re.compile(r'^\tLitStr \S+ (".*")', re.MULTILINE)
_OF_FLAT_XML = re.compile(rb"binData|binaryData")


def note_macro(notes: Notes, name: str, language: str, source: str) -> None:
    notes.active("macros")
    notes.feature("macro", name, language=language)
    read_code(notes, name, language, source)
    notes.to_scan(source.encode(errors="replace"))


def _compare_with_the_compiled_form(data: bytes, notes: Notes) -> None:
    """Note macros whose compiled form differs from their source. Office runs the first, and LibreOffice the second."""
    with tempfile.NamedTemporaryFile() as file:  # The disassembler reads only files.
        file.write(data)
        file.flush()
        with contextlib.closing(olevba.VBA_Parser(file.name)) as parser:
            if parser.detect_vba_stomping():
                notes.feature("stomped", "its compiled macros differ from their source")
                notes.unread("the compiled form of its macros, which differs from their source")
                read_code(notes, "Compiled macros", "vba", "\n".join(_COMPILED_TEXT.findall(parser.pcodedmp_output)))


def read_macros(data: bytes, notes: Notes) -> None:
    """Read the macros of a compound file. A project with no source counts, as Office may run its compiled form."""
    with notes.part("its macros"), contextlib.closing(olevba.VBA_Parser("file", data, disable_pcode=True)) as parser:
        parser.detect_vba_stomping = lambda: False  # It needs a file on disk.
        if parser.detect_vba_macros():
            notes.active("macros")
        for _, _, name, source in parser.extract_macros():
            if code := _ATTRIBUTES.sub("", source).strip():
                note_macro(notes, name, "vba", code)
        if parser.ole_file and parser.detect_xlm_macros():
            note_macro(notes, "Excel 4 macros", "xlm", "\n".join(parser.xlm_macros))
        if parser.contains_vba_macros:
            _compare_with_the_compiled_form(data, notes)


def read_flat_macros(data: bytes, notes: Notes) -> None:
    """Read the macros of a document that Word has saved as one file of XML."""
    if _OF_FLAT_XML.search(data):
        read_macros(data, notes)


def read_active_mime(source: Source, notes: Notes) -> None:
    """Read the macros of a document that was saved as a web page."""
    notes.active("macros")
    notes.embed("project", olevba.mso_file_extract(source.data))
