"""Text that holds no code: which names claim that, and telling such a text from a script that it resembles."""

import csv
import re
from itertools import islice

PROSE = "plain text"
TABLE = "CSV table"
JSON = "JSON data"
XML = "XML data"
# Windows notes where a file came from in its stream Zone.Identifier.
_SUFFIXES = {
    PROSE: "txt|text|md|markdown|rst|log|srt|vtt|nfo|1st|sha256|md5|identifier",
    TABLE: "csv|tsv",
    JSON: "json|jsonl|ndjson|geojson",
    XML: "xml|gpx|kml|xmp",
}
TYPES = tuple(_SUFFIXES)
_FOR_READERS = re.compile(r"(^|/)read_?me[^/]*\Z|\.(md|markdown|rst)\Z", re.IGNORECASE)
_EXAMPLE = re.compile(r"^ *(```|~~~).*?^ *\1|^(?: {2}|\t)[^\n]*", re.MULTILINE | re.DOTALL)
_SENTENCE = re.compile(r"^[^\W\d_][\w'’,]*( [\w'’,-]+){3,}", re.MULTILINE)  # noqa: RUF001
_ACTIVE_MARKUP = re.compile(r"<(html|script|iframe|form|object|embed|meta|svg|\?php)\b", re.IGNORECASE)
_OF_CODE = re.compile(r"[$;{}=|&<>`\\\[\]]")
_MOST_OF_CODE = 0.02  # as a share of the characters
_ROWS_COMPARED = 50
_SEARCHED = 1 << 16


def claimed_type(name: str) -> str | None:
    """Return what kind of text a name claims its file to be. One without a suffix claims to be prose."""
    if "." not in name.rpartition("/")[2]:
        return PROSE
    return next((kind for kind, suffixes in _SUFFIXES.items() if re.search(rf"\.({suffixes})\Z", name, re.I)), None)


def reads_as_prose(text: str) -> bool:
    """Tell whether a text has several words, and as few of the signs of programming languages as prose has."""
    prose = _EXAMPLE.sub("", text)
    return len(_OF_CODE.findall(prose)) <= _MOST_OF_CODE * len(prose) and len(prose.split(maxsplit=1)) > 1


def without_examples(text: str, name: str) -> str:
    """Drop the examples of code and the mere layout from a README, so that it is not taken for a script or a page."""
    if not _FOR_READERS.search(name):
        return text
    prose = _EXAMPLE.sub("", text[:_SEARCHED])
    if not _SENTENCE.search(prose) or _ACTIVE_MARKUP.search(prose):
        return text
    return re.sub(r"<[^<>]*>", "", prose) + text[_SEARCHED:]


def is_a_table(text: str, name: str) -> bool:
    """Tell whether a file that is named as a table has rows of one length. `id;name` is also a line for a shell."""
    if claimed_type(name) != TABLE:
        return False
    lines = text[:_SEARCHED].splitlines()[:-1] if len(text) > _SEARCHED else text.splitlines()
    for delimiter in ",;\t":
        try:
            lengths = [len(row) for row in islice(csv.reader(lines, delimiter=delimiter), _ROWS_COMPARED) if row]
        except csv.Error:
            continue
        if len(lengths) > 1 and min(lengths) == max(lengths) > 1:
            return True
    return False
