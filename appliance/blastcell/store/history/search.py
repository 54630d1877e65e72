"""Searching the history."""

from typing import NamedTuple

from blastcell.store._database import Database
from blastcell.store.history.analyses import MAX_ID, AnalysisRecord
from blastcell.store.history.index import as_address, term
from blastcell.store.history.query import SHORTEST_PART, TEXT_FIELDS, Word, parse

_REVIEWS = {
    "none": "review_verdict IS NULL",
    "any": "review_verdict IS NOT NULL",
    "differs": "review_verdict IS NOT NULL AND review_verdict IS NOT verdict",
}
_SHA256_DIGITS = 64


class _Source(NamedTuple):
    """A table that answers a word, its column of analysis ids, and the test of a row."""

    table: str
    column: str
    test: str
    parameters: tuple[object, ...] = ()


_EVERYTHING = _Source("analyses", "id", "1")
_IN_THE_INBOX = _Source(
    "analyses", "id", "review_verdict IS NULL AND +parent IS NULL AND +status IN ('done', 'failed')"
)


def _exactly(field: str, value: str) -> _Source:
    return _Source("terms", "analysis", "term = ?", (term(field, value),))


def _containing(field: str, value: str) -> _Source:
    column = "" if field == "text" else f"{field} : "
    return _Source("texts", "rowid", "texts MATCH ?", (f'{column}"{value.replace(chr(34), chr(34) * 2)}"',))


def _hashes_from(digits: str) -> _Source:
    if len(digits) == _SHA256_DIGITS:
        return _exactly("hash", digits)
    start = term("hash", digits)
    return _Source("terms", "analysis", "term >= ? AND term < ?", (start, f"{start}g"))


def _of_the_record(word: Word) -> _Source:
    if word.field == "review" and word.value in _REVIEWS:
        return _Source("analyses", "id", _REVIEWS[word.value])
    if word.field == "assignee" and word.value.lower() == "none":
        return _Source("analyses", "id", "assignee IS NULL")
    column = "review_verdict" if word.field == "review" else word.field
    return _Source("analyses", "id", f"{column} = ?", (word.value,))


def _sources(word: Word) -> list[_Source]:
    """Any one of them may answer it."""
    match word.field:
        case "verdict" | "status" | "review" | "assignee":
            return [_of_the_record(word)]
        case "account":
            return [_Source("analyses", "id", "owner = ?", (word.value,))]
        case "case":
            return [_Source("case_analyses", "analysis", "case_id = ?", (int(word.value),))]
        case "hash" if word.bare:
            return [_hashes_from(word.value), _containing("text", word.value)]
        case "hash":
            return [_hashes_from(word.value)]
        case "address" if word.bare:
            return [_exactly("address", word.value), _exactly("mention", word.value)]
        case "indicator":  # What is an indicator in one analysis may be another's sample, or just something it saw.
            value = as_address(word.value) or word.value
            return [_exactly(field, value) for field in ("indicator", "hash", "address", "domain")]
        case field if field in TEXT_FIELDS and len(word.value) >= SHORTEST_PART:
            return [_containing(field, word.value)]
    return [_exactly(word.field, word.value)]


def _with_texts_joined(words: list[list[_Source]]) -> list[list[_Source]]:
    """Ask the text index for all its words at once, in the place of the first. It intersects them far faster."""
    of_texts = [word for word in words if [source.table for source in word] == ["texts"]]
    if len(of_texts) < 2:
        return words
    phrases = " AND ".join(str(word[0].parameters[0]) for word in of_texts)
    joined = [of_texts[0][0]._replace(parameters=(phrases,))]
    return [joined if word is of_texts[0] else word for word in words if word is of_texts[0] or word not in of_texts]


def _lookup(source: _Source, number: str) -> str:
    """Write the test of one analysis. Opening the text index is slow, so it is asked once for all of them."""
    if source.table == "texts":
        return f"+{number} IN (SELECT rowid FROM texts WHERE {source.test})"
    return f"EXISTS (SELECT 1 FROM {source.table} WHERE {source.test} AND {source.column} = {number})"


def _selection(query: str, viewer: int | None, below: int, *, in_inbox: bool) -> tuple[str, list[object]]:
    """A statement for the ids, and its parameters. It walks the sources of the first word, and tests the others."""
    words = _with_texts_joined([_sources(word) for word in parse(query)])
    if in_inbox:
        words.append([_IN_THE_INBOX])
    walked, *others = words or [[_EVERYTHING]]
    branches = []
    parameters: list[object] = []
    for source in walked:
        number = f"first.{source.column}"
        tests = [source.test, f"{number} < ?"]
        parameters += (*source.parameters, below)
        for word in others:
            tests.append(f"({' OR '.join(_lookup(one, number) for one in word)})")
            parameters += (parameter for one in word for parameter in one.parameters)
        if viewer is not None:
            private = "kind = 'session' AND owner IS NOT ?"
            tests.append(f"NOT EXISTS (SELECT 1 FROM analyses AS own WHERE own.id = {number} AND {private})")
            parameters.append(viewer)
        branches.append(f"SELECT DISTINCT {number} FROM {source.table} AS first WHERE {' AND '.join(tests)}")
    return " UNION ".join(branches), parameters


def search(
    db: Database, query: str, limit: int, after: int | None = None, viewer: int | None = None, *, in_inbox: bool = False
) -> tuple[list[AnalysisRecord], int | None]:
    """Newest first, with the `after` of the next page. It stops as soon as the page is full.

    With the id of a `viewer`, the reports of other people's sessions are left out. What is `in_inbox` has ended, is
    no member, and has no review.
    """
    ids, parameters = _selection(query, viewer, after or MAX_ID, in_inbox=in_inbox)
    sql = f"SELECT * FROM analyses WHERE id IN ({ids} ORDER BY 1 DESC LIMIT ?) ORDER BY id DESC"
    found = db.typed(AnalysisRecord, sql, [*parameters, limit + 1])
    return found[:limit], found[limit - 1].id if len(found) > limit else None


def count_matches(db: Database, query: str, viewer: int | None = None, *, in_inbox: bool = False) -> int:
    """How many `search` would find in all."""
    ids, parameters = _selection(query, viewer, MAX_ID, in_inbox=in_inbox)
    return int(db.value(f"SELECT count(*) FROM ({ids})", parameters))
