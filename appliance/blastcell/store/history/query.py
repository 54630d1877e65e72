"""Parsing a search as it was typed. docs/using.md describes its syntax."""

import re
from typing import get_args

from msgspec import Struct

from blastcell.model.api import Status
from blastcell.model.display import one_line, refang
from blastcell.model.errors import BadInputError
from blastcell.model.results.report import VERDICTS
from blastcell.store.history.index import as_address

MAX_QUERY = 2048
MAX_TERMS = 12
# From the most selective to the least: the first one that a query has is the one that SQLite walks.
FIELDS = (
    *("case", "campaign", "hash", "indicator", "address", "domain", "tag"),
    *("original", "product", "signer", "company"),
    *("url", "name", "path", "command", "text"),
    *("family", "rule", "technique", "signature", "assignee", "review", "account", "by", "status", "verdict"),
)
TEXT_FIELDS = ("url", "name", "path", "command", "text")
SHORTEST_PART = 3
_SHORTEST_HASH = 6
_OF_THE_MACHINE = {"verdict": VERDICTS, "status": get_args(Status)}
_CHOICES = _OF_THE_MACHINE | {
    "review": (*VERDICTS, "none", "any", "differs"),
    "signature": ("valid", "untrusted", "broken"),
}
_ALIASES = {"md5": "hash", "sha1": "hash", "sha256": "hash", "ip": "address", "cmd": "command", "attack": "technique"}
_TERM = re.compile(rf"""(?:({"|".join((*FIELDS, *_ALIASES))}): ?)?(?:"((?:[^"]|"")*)"|(\S+))""", re.IGNORECASE)
_HASH = re.compile(rf"[0-9a-f]{{{_SHORTEST_HASH},64}}", re.IGNORECASE)
_TECHNIQUE = re.compile(r"T\d{4}(\.\d{3})?", re.IGNORECASE)
# What comes along when text is pasted from a document or a chat.
_PASTED = str.maketrans({"\u201c": '"', "\u201d": '"', "\0": " ", "\u200b": None, "\ufeff": None})


class SearchTerm(Struct, frozen=True):
    """One search term. It is `bare` if it named no field, and the field was guessed."""

    field: str
    value: str
    bare: bool = False


def quoted(field: str, value: str) -> str:
    """Return a query that matches exactly this value."""
    return f'{field}:"{refang(value)[: MAX_QUERY // 4].replace(chr(34), chr(34) * 2)}"'


def _guess_field(value: str) -> str:
    if _HASH.fullmatch(value):
        return "hash"
    if _TECHNIQUE.fullmatch(value):
        return "technique"
    if as_address(value):
        return "address"
    return next((field for field, choices in _OF_THE_MACHINE.items() if value.lower() in choices), "text")


def _checked(field: str, value: str) -> str:
    if field in _CHOICES and (value := value.lower()) not in _CHOICES[field]:
        raise BadInputError(f"{one_line(value, 60)} is not a {field}. Choose from: {', '.join(_CHOICES[field])}.")
    if field == "hash" and not _HASH.fullmatch(value):
        wanted = f"an MD5, SHA-1 or SHA-256, nor its first {_SHORTEST_HASH} or more digits"
        raise BadInputError(f"{one_line(value, 80)} is not {wanted}.")
    if field in ("case", "campaign") and not re.fullmatch(r"[0-9]{1,18}", value):
        raise BadInputError(f"{one_line(value, 80)} is not the number of a {field}.")
    if field in TEXT_FIELDS and field != "name" and len(value) < SHORTEST_PART:
        raise BadInputError(f'"{one_line(value)}" is too short to search for. Give at least 3 characters.')
    if field == "address":
        return as_address(value) or value
    return value.strip(".") if field == "domain" else value


def parse(query: str) -> list[SearchTerm]:
    """Parse a search into terms. Raise BadInputError, naming the term that is wrong."""
    if len(query) > MAX_QUERY:
        raise BadInputError(f"A search holds at most {MAX_QUERY:,} characters.")
    terms = []
    for given, in_quotes, plain in _TERM.findall(refang(query.translate(_PASTED))):
        value = in_quotes.replace('""', '"') or plain
        field = _ALIASES.get(given.lower(), given.lower()) or ("text" if in_quotes else _guess_field(value))
        terms.append(SearchTerm(field, _checked(field, value), bare=not given))
    if len(terms) > MAX_TERMS:
        raise BadInputError(f"A search holds at most {MAX_TERMS} terms.")
    return sorted(terms, key=lambda search_term: FIELDS.index(search_term.field))
