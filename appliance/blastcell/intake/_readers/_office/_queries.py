"""A workbook's queries. One that reads only the workbook's own tables is harmless."""

import base64
import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any

from blastcell.intake._readers.notes import Notes

_OWN_SOURCES = re.compile(
    r"Data Model Connection"
    r"|Provider=Microsoft\.Mashup\.OleDb\.1;Data Source=\$Workbook\$;Location=[^;]*(;Extended Properties=\"*)?;?"
)
_OF_A_RANGE = "102"
_HEADER_BYTES = 8
_LIBRARY_NAME = re.compile(r"\b([A-Z]\w*)\.([A-Z]\w*)")
# These parts of Power Query's library only compute. Any other may be a connector.
_COMPUTING = """
    Table List Record Text Number Date Time DateTime DateTimeZone Duration Logical Character Splitter Combiner Replacer
    Comparer JoinKind Order QuoteStyle MissingField Occurrence RoundingMode Day Byte Int8 Int16 Int32 Int64 Currency
    Percentage Decimal Double Single Any
"""


def _formulas(root: Any, notes: Notes) -> Iterator[str]:
    """Yield Power Query's formulas. They lie in a zip, after a version and a length."""
    data = base64.b64decode(root.text or "")
    length = int.from_bytes(data[_HEADER_BYTES // 2 : _HEADER_BYTES], "little")
    with zipfile.ZipFile(io.BytesIO(data[_HEADER_BYTES : _HEADER_BYTES + length])) as archive:
        for entry in archive.infolist():
            if entry.filename.lower().endswith(".m"):
                notes.spend(entry.file_size)
                yield archive.read(entry).decode(errors="replace")


def _only_computes(formula: str) -> bool:
    """Tell whether a formula names no function that could reach outside, and has no way to build such a name."""
    if re.search(r"#shared|#sections|#\((?!lf|cr|tab)", formula):
        return False
    names = _LIBRARY_NAME.findall(formula)
    return all(group in _COMPUTING.split() or (group, name) == ("Excel", "CurrentWorkbook") for group, name in names)


def _is_of_the_workbook(connection: Any) -> bool:
    sources = list(connection.iterchildren("{*}dbPr", "{*}webPr", "{*}textPr"))
    if connection.get("odcFile") or connection.get("sourceFile"):
        return False
    if not sources:
        return bool(connection.get("type") == _OF_A_RANGE)
    return all(_OWN_SOURCES.fullmatch(source.get("connection", "")) for source in sources)


def queries_only_itself(trees: Mapping[str, Any], notes: Notes) -> bool:
    """Tell whether all of a workbook's connections, and all of its Power Query formulas, stay inside it."""
    connections = [one for root in trees.values() for one in root.iterchildren("{*}connection")]
    mashups = [root for root in trees.values() if str(root.tag).endswith("}DataMashup")]
    formulas = [formula for root in mashups for formula in _formulas(root, notes)]
    needs_formulas = any(
        "Mashup" in one.get("connection", "") for found in connections for one in found.iter("{*}dbPr")
    )
    is_all_known = bool(connections) and bool(formulas or not needs_formulas)
    return is_all_known and all(map(_is_of_the_workbook, connections)) and all(map(_only_computes, formulas))
