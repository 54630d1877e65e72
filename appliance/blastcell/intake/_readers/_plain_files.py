"""Reading text that claims to hold no code. It is checked as a file, and its words are not read as a message."""

import base64
import codecs
import re

import msgspec
from lxml import etree

from blastcell.intake._identifying import plain_files
from blastcell.intake._identifying.identify import identify
from blastcell.intake._readable import DOCUMENTS
from blastcell.intake._readers._code import as_text
from blastcell.intake._readers._media import note_hidden_files
from blastcell.intake._readers.notes import Notes, Source

_BASE64 = re.compile(r"(?<![\w+/])(?:[A-Za-z0-9+/]{60,}+\r?\n)++[A-Za-z0-9+/]*+|(?<![\w+/])[A-Za-z0-9+/]{60,}+")
_HEX = re.compile(r"(?:[0-9A-Fa-f]{2})+")
_UUENCODED = re.compile(r"^begin [0-7]{3,4} \S[^\n]*\nM", re.MULTILINE)
_MAX_ENCODED = 500
_RANDOM_LOOKING_BYTES = 128  # Keys and digests are shorter, and there may be millions of them.
_KEYS_OF_COMMANDS = {"scripts", "tasks", "hooks", "mcpServers", "command", "cells", "postCreateCommand"}
_ACTIVE_NAMESPACES = re.compile(
    r"w3\.org/(1999/xhtml|2000/svg|1999/XSL|1998/Math|2001/XInclude)|schemas[.-]microsoft[.-]com|openxmlformats"
    r"|opendocument|wixtoolset|mozilla\.org/keymaster",
    re.IGNORECASE,
)
_ACTIVE_ELEMENTS = re.compile(
    r"script(let)?|job|exec\w*|command\w*|deeplink|\w*task|project|appdomainmanager\w+|codebase|jnlp|plist|object"
    r"|iframe|html|form|svg|networklink",
    re.IGNORECASE,
)
_PARSER = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)


def _decoded(written: str) -> bytes:
    token = "".join(written.split())
    if _HEX.fullmatch(token):
        return bytes.fromhex(token)
    return base64.b64decode(token[: len(token) - (len(token) % 4 == 1)] + "==")


def _note_encoded_files(text: str, notes: Notes) -> None:
    """Make a member of each program, script, archive or document that is encoded in a text."""
    if _UUENCODED.search(text):
        notes.unread("a uuencoded file")
    decoded = map(_decoded, dict.fromkeys(_BASE64.findall(text)))
    candidates = (one for one in decoded if len(one) > _RANDOM_LOOKING_BYTES or one.isascii())
    for number, content in enumerate(candidates, 1):
        if number > _MAX_ENCODED:
            notes.unread(f"its encoded data past the first {_MAX_ENCODED} pieces")
            return
        identity, _ = identify(content)
        if identity.launcher or identity.reason or identity.type in DOCUMENTS or "script" in identity.type:
            notes.embed(f"encoded-{number}", content)
        else:
            notes.to_scan(content)


def read_prose(source: Source, notes: Notes) -> None:
    text = as_text(source.data)
    has_no_suffix = "." not in source.name.rpartition("/")[2]
    if has_no_suffix and not plain_files.reads_as_prose(text):
        notes.active("what may be code in a language that is not known")
    _note_encoded_files(text, notes)


def read_table(source: Source, notes: Notes) -> None:
    """Read a table. One with a formula that fetches or runs anything has been given another type."""
    _note_encoded_files(as_text(source.data), notes)


def read_json(source: Source, notes: Notes) -> None:
    text = as_text(source.data)
    try:
        is_by_line = source.name.lower().endswith(("jsonl", "ndjson"))
        for value in filter(str.strip, text.split("\n")) if is_by_line else [text]:
            top = msgspec.json.decode(value, type=dict[str, msgspec.Raw] if value.lstrip()[:1] == "{" else msgspec.Raw)
            if isinstance(top, dict) and not is_by_line and top.keys() & _KEYS_OF_COMMANDS:
                notes.active("settings that start commands")
    except msgspec.DecodeError as error:
        notes.unread(f"all of it, as it is not valid: {error}")
    _note_encoded_files(text, notes)


def _as_mere_data(data: bytes) -> etree._Element | None:
    """Parse XML, unless it is malformed or has anything that a browser, an office or a system tool would act on."""
    try:
        root = etree.fromstring(data.removeprefix(codecs.BOM_UTF8).lstrip(b" \t\r\n"), _PARSER)
    except etree.XMLSyntaxError:
        return None
    instructions = (one for one in root.xpath("//processing-instruction()") if one.target != "xpacket")
    if root.getroottree().docinfo.doctype or any(True for _ in instructions):
        return None
    names = map(etree.QName, {element.tag for element in root.iter("{*}*")})
    is_active = any(
        _ACTIVE_ELEMENTS.fullmatch(one.localname) or _ACTIVE_NAMESPACES.search(one.namespace or "") for one in names
    )
    return None if is_active else root


def read_xml_data(source: Source, notes: Notes) -> etree._Element | None:
    """Read XML that is only data, and return its root. Return None for any other."""
    root = _as_mere_data(source.data) if plain_files.claimed_type(source.name) == plain_files.XML else None
    if root is not None:
        _note_encoded_files(as_text(source.data), notes)
    return root


def read_metadata(source: Source, notes: Notes) -> None:
    """Read what a desktop notes about its files."""
    note_hidden_files(source.data, len(source.data), notes)
