"""Searching the history. docs/using.md describes the queries."""

import ipaddress
import re
from typing import get_args

from msgspec import Struct

from blastcell.model._api import Status
from blastcell.model._display import one_line, refang
from blastcell.model._errors import BadInputError
from blastcell.model._report import VERDICTS
from blastcell.store._analyses import MAX_ID, AnalysisRecord
from blastcell.store._database import Database
from blastcell.store._index import term

MAX_QUERY = 2048
MAX_WORDS = 12
# From the most selective to the least: the first one that a query has is the one that SQLite walks.
FIELDS = (
    *("hash", "indicator", "address", "domain"),
    *("url", "name", "path", "command", "text"),
    *("family", "rule", "technique", "by", "status", "verdict"),
)
_TEXT_FIELDS = ("url", "name", "path", "command", "text")
_CHOICES = {"verdict": VERDICTS, "status": get_args(Status)}
_ALIASES = {"md5": "hash", "sha1": "hash", "sha256": "hash", "ip": "address", "cmd": "command", "attack": "technique"}
_WORD = re.compile(rf"""(?:({"|".join((*FIELDS, *_ALIASES))}): ?)?(?:"((?:[^"]|"")*)"|(\S+))""", re.IGNORECASE)
_HASH = re.compile(r"[0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{64}", re.IGNORECASE)
_TECHNIQUE = re.compile(r"T\d{4}(\.\d{3})?", re.IGNORECASE)
# What comes along when text is pasted from a document or a chat.
_PASTED = str.maketrans({"\u201c": '"', "\u201d": '"', "\0": " ", "\u200b": None, "\ufeff": None})


class Word(Struct, frozen=True):
    field: str
    value: str


def quoted(field: str, value: str) -> str:
    """A query for exactly this."""
    return f'{field}:"{value[: MAX_QUERY // 4].replace(chr(34), chr(34) * 2)}"'


def _address(value: str) -> str | None:
    try:
        return str(ipaddress.ip_address(value))
    except ValueError:
        return None


def _guess_field(value: str) -> str:
    if _HASH.fullmatch(value):
        return "hash"
    if _TECHNIQUE.fullmatch(value):
        return "technique"
    if _address(value):
        return "address"
    return next((field for field, choices in _CHOICES.items() if value.lower() in choices), "text")


def _word(field: str, value: str) -> Word:
    if field in _CHOICES and (value := value.lower()) not in _CHOICES[field]:
        raise BadInputError(f"{one_line(value, 60)} is not a {field}. Choose from: {', '.join(_CHOICES[field])}.")
    if field == "hash" and not _HASH.fullmatch(value):
        raise BadInputError(f"{one_line(value, 80)} is not a whole MD5, SHA-1 or SHA-256.")
    if field in _TEXT_FIELDS and field != "name" and len(value) < 3:
        raise BadInputError(f'"{one_line(value)}" is too short to search for. Give at least 3 characters.')
    if field == "address":
        return Word(field, _address(value) or value)
    return Word(field, value.strip(".") if field == "domain" else value)


def parse(query: str) -> list[Word]:
    if len(query) > MAX_QUERY:
        raise BadInputError(f"A search holds at most {MAX_QUERY:,} characters.")
    words = []
    for field, in_quotes, bare in _WORD.findall(refang(query.translate(_PASTED))):
        value = in_quotes.replace('""', '"') or bare
        field = _ALIASES.get(field.lower(), field.lower()) or ("text" if in_quotes else _guess_field(value))
        words.append(_word(field, value))
    if len(words) > MAX_WORDS:
        raise BadInputError(f"A search holds at most {MAX_WORDS} words.")
    return sorted(words, key=lambda word: FIELDS.index(word.field))


def _source(word: Word) -> tuple[str, str, str, str]:
    """The table that answers a word, its column of analysis ids, the test, and the test's parameter."""
    if word.field in _CHOICES:
        return "analyses", "id", f"{word.field} = ?", word.value
    if word.field in _TEXT_FIELDS and len(word.value) >= 3:
        column = "" if word.field == "text" else f"{word.field} : "
        return "texts", "rowid", "texts MATCH ?", f'{column}"{word.value.replace(chr(34), chr(34) * 2)}"'
    return "terms", "analysis", "term = ?", term(word.field, word.value)


def search(
    db: Database, query: str, limit: int, after: int | None = None, viewer: str | None = None
) -> tuple[list[AnalysisRecord], int | None]:
    """Newest first, with the `after` of the next page. It walks one index and stops as soon as the page is full.

    With a `viewer`, the reports of other people's sessions are left out.
    """
    sources = [_source(word) for word in parse(query)]
    table, column, test, _ = sources[0] if sources else ("analyses", "id", "1", "")
    others = "".join(
        f" AND EXISTS (SELECT 1 FROM {other} WHERE {other_test} AND {other_column} = first.{column})"
        for other, other_column, other_test, _ in sources[1:]
    )
    if viewer is not None:
        private = "kind = 'session' AND submitted_by != ?"
        others += f" AND NOT EXISTS (SELECT 1 FROM analyses AS own WHERE own.id = first.{column} AND {private})"
    found = db.typed(
        AnalysisRecord,
        f"""SELECT * FROM analyses WHERE id IN (
                SELECT {column} FROM {table} AS first WHERE {test} {others} AND {column} < ?
                ORDER BY {column} DESC LIMIT ?
            ) ORDER BY id DESC""",
        [*(source[3] for source in sources), *([] if viewer is None else [viewer]), after or MAX_ID, limit + 1],
    )
    return found[:limit], found[limit - 1].id if len(found) > limit else None
