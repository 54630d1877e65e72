"""Analyses as other sandboxes' APIs list them, and the labels that their clients attach."""

import json
from collections.abc import Mapping
from typing import Any

from blastcell.store._database import Database
from blastcell.store.history.analyses import AnalysisRecord

# Some of their clients wait for ever on any ending but `reported`, so the report has to say what is inconclusive.
_WORD = """CASE WHEN status = 'queued' THEN 'pending' WHEN status = 'running' THEN 'running'
    WHEN status != 'done' THEN 'failed_analysis' ELSE 'reported' END"""
_LISTED = "parent IS NULL AND kind != 'session'"
_FILTERS = {
    "status": f"{_WORD} = :status",
    "category": "kind = :category",
    "completed_after": "finished_at > :completed_after",
    "sha256": "sha256 = :sha256",
    "ids": "id IN (SELECT value FROM json_each(:ids))",
    "owner": "coalesce((SELECT labels ->> 'owner' FROM labels WHERE analysis = id), submitted_by) = :owner",
    "option": "instr((SELECT labels ->> 'options' FROM labels WHERE analysis = id), :option)",
}


def status_word(db: Database, analysis: AnalysisRecord) -> str:
    """An analysis's status, as Cuckoo and CAPE name it."""
    return str(db.value(f"SELECT {_WORD} FROM (SELECT ? AS status)", [analysis.status]))


def list_tasks(
    db: Database, filters: Mapping[str, object], limit: int, offset: int, *, newest: bool
) -> list[AnalysisRecord]:
    """Members and sessions are left out. Filters are those in _FILTERS; others are passed over."""
    tests = " AND ".join((_LISTED, *(test for name, test in _FILTERS.items() if name in filters)))
    order = "id DESC" if newest else "finished_at NULLS LAST, id"
    sql = f"SELECT * FROM analyses WHERE {tests} ORDER BY {order} LIMIT :limit OFFSET :offset"
    return db.typed(AnalysisRecord, sql, {**filters, "limit": limit, "offset": offset})


def count_tasks(db: Database) -> dict[str, int]:
    """How many analyses have each of those statuses."""
    rows = db.rows(f"SELECT {_WORD} AS word, count(*) AS count FROM analyses WHERE {_LISTED} GROUP BY word")
    return {row["word"]: row["count"] for row in rows}


def set_labels(db: Database, number: int, labels: Mapping[str, object]) -> None:
    """Keep what a Cuckoo or CAPE client sent with an analysis, to be echoed."""
    db.rows("INSERT OR REPLACE INTO labels SELECT id, ? FROM analyses WHERE id = ?", [json.dumps(labels), number])


def labels_of(db: Database, number: int) -> dict[str, Any]:
    """What `set_labels` kept, or nothing."""
    return dict(json.loads(db.value("SELECT labels FROM labels WHERE analysis = ?", [number]) or "{}"))
