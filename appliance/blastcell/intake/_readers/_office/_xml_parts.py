"""Parsing the XML parts of a document. A tree takes ten times the memory of its text, so large sheets are streamed."""

import io
import re
from typing import Any

from lxml import etree

from blastcell.intake._readers._office._open_xml import Element, local_name, read_content
from blastcell.intake._readers.notes import Notes

_OPTIONS: dict[str, Any] = {"resolve_entities": False, "no_network": True, "huge_tree": True, "remove_comments": True}
_PARSER = etree.XMLParser(**_OPTIONS)
_OF_CELLS = re.compile(r"xl/(worksheets/[^/]+|sharedStrings|calcChain|pivotCache/pivotCacheRecords\d*)\.xml")
# The elements that come by the hundred thousand, by the name of the part's root.
_RECORDS = {"worksheet": "row", "sst": "si", "calcChain": "c", "pivotCacheRecords": "r"}
_STREAMED_ABOVE = 1 << 20
_BATCH = 2000


def _without_records(name: str, content: bytes, notes: Notes) -> Element:
    """Read a part's rows or strings in batches, and return the tree that is left without them."""
    _, root = next(etree.iterparse(io.BytesIO(content), events=("start",), **_OPTIONS))
    record = _RECORDS.get(local_name(root))
    if record is None:
        return etree.fromstring(content, _PARSER)
    batch = etree.Element("batch")
    count = 0
    elements = etree.iterparse(io.BytesIO(content), tag=f"{{*}}{record}", **_OPTIONS)
    for _, element in elements:
        # The parser still needs the element that has just ended, so the one before it is moved.
        earlier = element.getprevious()
        if earlier is None or earlier.tag != element.tag:
            continue
        batch.append(earlier)
        count += 1
        if count % _BATCH == 0:
            read_content(name, batch, notes)
            batch.clear()
    read_content(name, batch, notes)
    return elements.root


def parse(name: str, content: bytes, notes: Notes) -> Element:
    """Return a part's tree. Raises XMLSyntaxError if it is not XML, and MemoryError if it is too large."""
    try:
        if len(content) > _STREAMED_ABOVE and _OF_CELLS.fullmatch(name):
            return _without_records(name, content, notes)
        return etree.fromstring(content, _PARSER)
    except etree.XMLSyntaxError as error:
        if error.code == etree.ErrorTypes.ERR_NO_MEMORY:
            raise MemoryError from error
        raise
