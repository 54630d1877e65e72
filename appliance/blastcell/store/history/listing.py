"""Analyses as other sandboxes' APIs list them, and the labels that their clients attach."""

import json
from collections.abc import Mapping
from typing import Any

from blastcell.store._database import Database
from blastcell.store.history.analyses import AnalysisRecord

# Some of their clients wait for ever on any ending but `reported`, so the report has to say what is inconclusive.
_TASK_STATUS = """CASE WHEN status = 'queued' THEN 'pending' WHEN status = 'running' THEN 'running'
    WHEN status != 'done' THEN 'failed_analysis' ELSE 'reported' END"""
_LISTED = "parent IS NULL AND kind != 'session'"
_FILTERS = {
    "status": f"{_TASK_STATUS} = :status",
    "category": "kind = :category",
    "completed_after": "finished_at > :completed_after",
    "sha256": "sha256 = :sha256",
    "ids": "id IN (SELECT value FROM json_each(:ids))",
    "owner": "coalesce((SELECT labels ->> 'owner' FROM labels WHERE analysis = id), submitted_by) = :owner",
    "option": "instr((SELECT labels ->> 'options' FROM labels WHERE analysis = id), :option)",
}


def task_status(db: Database, analysis: AnalysisRecord) -> str:
    """Return an analysis's status as Cuckoo and CAPE name it."""
    return str(db.value(f"SELECT {_TASK_STATUS} FROM (SELECT ? AS status)", [analysis.status]))


def list_tasks(
    db: Database, filters: Mapping[str, object], limit: int, offset: int, *, newest: bool
) -> list[AnalysisRecord]:
    """List analyses without members and sessions. Filters that are not in _FILTERS are ignored."""
    tests = " AND ".join((_LISTED, *(test for name, test in _FILTERS.items() if name in filters)))
    order = "id DESC" if newest else "finished_at NULLS LAST, id"
    sql = f"SELECT * FROM analyses WHERE {tests} ORDER BY {order} LIMIT :limit OFFSET :offset"
    return db.typed(AnalysisRecord, sql, {**filters, "limit": limit, "offset": offset})


def count_tasks(db: Database) -> dict[str, int]:
    """Count the analyses by their status as Cuckoo and CAPE name it."""
    rows = db.rows(f"SELECT {_TASK_STATUS} AS word, count(*) AS count FROM analyses WHERE {_LISTED} GROUP BY word")
    return {row["word"]: row["count"] for row in rows}


def set_labels(db: Database, number: int, labels: Mapping[str, object]) -> None:
    """Keep what a Cuckoo or CAPE client sent with an analysis, to be echoed."""
    db.rows("INSERT OR REPLACE INTO labels SELECT id, ? FROM analyses WHERE id = ?", [json.dumps(labels), number])


def labels_of(db: Database, number: int) -> dict[str, Any]:
    """Return the labels that `set_labels` stored, if any."""
    return dict(json.loads(db.value("SELECT labels FROM labels WHERE analysis = ?", [number]) or "{}"))
