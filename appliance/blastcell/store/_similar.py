"""Finding samples that are nearly the same, by their TLSH."""

import tlsh

from blastcell.model._report import Similar, Static
from blastcell.store._analyses import AnalysisRecord
from blastcell.store._database import Database
from blastcell.store._index import tlsh_terms

MAX_DISTANCE = 50
_SHOWN = 10
_PER_TERM = 30


def similar_to(db: Database, analysis: AnalysisRecord, static: Static | None) -> tuple[Similar, ...]:
    """Nearest first. Only samples whose hash has a sixteenth in common are compared, so a few are missed."""
    if not (static and static.tlsh):
        return ()
    newest = """SELECT * FROM (SELECT id, name, verdict, sha256, tlsh FROM terms CROSS JOIN analyses ON id = analysis
                WHERE term = ? ORDER BY analysis DESC LIMIT 1000) WHERE sha256 != ? LIMIT ?"""
    rows = (row for one in tlsh_terms(static.tlsh) for row in db.rows(newest, [one, analysis.sha256, _PER_TERM]))
    others = {row["sha256"]: row for row in sorted(rows, key=lambda row: row["id"]) if row["tlsh"]}.values()
    found = (Similar(row["id"], row["name"], row["verdict"], tlsh.diff(static.tlsh, row["tlsh"])) for row in others)
    return tuple(sorted((one for one in found if one.distance <= MAX_DISTANCE), key=lambda one: one.distance))[:_SHOWN]
