"""Reading files that are text throughout: plain text, scripts, pages and other XML."""

import re

from blastcell.intake._readers._charsets import decoded
from blastcell.intake._readers._code import as_text, read_code
from blastcell.intake._readers._drawn_codes import read_drawing
from blastcell.intake._readers._invoices import read_invoice
from blastcell.intake._readers._links.urls import addresses_in_code
from blastcell.intake._readers._markup import read_html
from blastcell.intake._readers._office.macros import read_flat_macros
from blastcell.intake._readers._plain_files import read_xml_data
from blastcell.intake._readers.mail.body import read_plain
from blastcell.intake._readers.notes import Notes, Source

_FIRST_ELEMENT = re.compile(r"(?:\s|<\?[^>]*>|<!--.*?-->|<![^>\[-]*>|<!DOCTYPE[^>\[]*>)*+<([\w:.-]+)", re.DOTALL | re.I)
_OF_A_PAGE = re.compile(
    r"(\w+:)?(html|head|body|svg|meta|title|script|style|link|base|div|span|p|a|b|i|br|img|h\d|form|table|center|font"
    r"|iframe|pre|ul|ol|section|main|header|input|noscript)",
    re.IGNORECASE,
)
_CHARSET = re.compile(rb"""<meta[^>]{0,200}charset\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_TRANSFORMED = re.compile(r"<!ENTITY\s+(?!ns_)|<\?xml-stylesheet", re.IGNORECASE)


def read_text(source: Source, notes: Notes) -> None:
    read_plain(as_text(source.data), notes)


def read_script(language: str, source: Source, notes: Notes) -> None:
    notes.active("code")
    read_code(notes, source.name.rpartition("/")[2], language, as_text(source.data))


def _read_other_xml(text: str, source: Source, notes: Notes) -> None:
    """Read XML that is no page. It may be a workbook, a build file or mere data, so its effect is unknown."""
    is_for_the_script_host = re.search(r"(?i)<(job|scriptlet)\b", text) and "<script" in text.lower()
    if not is_for_the_script_host:
        notes.unread("its XML, which is of no kind that can be judged")
    for address in addresses_in_code(re.sub(r"""xmlns(:\w+)?\s*=\s*("[^"]*"|'[^']*')""", "", text)):
        notes.link(address.replace("&amp;", "&"), "text")
    for script in re.findall(r"(?is)<script\b[^>]{0,500}>(.*?)(?:</script|\Z)", text):
        notes.active("a script")
        read_code(notes, "script", "wsh", script)
    for command in re.findall(r"(?i)<(?:DeepLink|Command|CommandLine)>([^<]+)", text):
        read_code(notes, "its command", "command", command)
    read_flat_macros(source.data, notes)


def read_markup(source: Source, notes: Notes) -> None:
    text = as_text(source.data)
    first = _FIRST_ELEMENT.match(text)
    if first and not _OF_A_PAGE.fullmatch(first[1]) and not re.search(r"\.(html?|hta)\Z", source.name, re.I):
        if read_invoice(source.data, notes):
            return
        if (root := read_xml_data(source, notes)) is None:
            _read_other_xml(notes.within_limit(text), source, notes)
        else:
            notes.text("\n\n".join(filter(str.strip, root.itertext())))
        return
    if _TRANSFORMED.search(text):
        notes.unread("what its entities or its style sheet would make of it")
    declared = _CHARSET.search(source.data[:1024])
    read_html(decoded(source.data, declared[1].decode()) if declared else text, notes)
    if first and first[1].lower().endswith("svg"):
        notes.feature("picture", "SVG")
        with notes.part("its drawing"):
            read_drawing(text, notes)


def read_xml(source: Source, notes: Notes) -> None:
    """Read a file that is named as XML, and lies in no mail or document."""
    if not read_invoice(source.data, notes) and read_xml_data(source, notes) is None:
        read_markup(source, notes)
