"""The inbox: what waits for a review, the riskiest first, with one row for each campaign."""

from msgspec import Struct

from blastcell.store._database import Database
from blastcell.store.history.analyses import MAX_ID, AnalysisRecord
from blastcell.store.history.search import waiting_for_review


class Row(Struct, frozen=True):
    """The riskiest analysis of a campaign that waits, or one that is in none. `waiting` counts it and the others."""

    analysis: AnalysisRecord
    waiting: int


def inbox_rows(
    db: Database, query: str, limit: int, after: int | None = None, viewer: int | None = None
) -> tuple[list[Row], int | None]:
    """Return a page of rows, and the `after` of the next page. Among equal risks, the newest comes first."""
    ids, parameters = waiting_for_review(query, viewer)
    risk = db.value("SELECT risk FROM analyses WHERE id = ?", [after])
    start = (MAX_ID, MAX_ID) if risk is None else (risk, after)
    found = db.rows(
        f"""SELECT id, waiting FROM (
                SELECT id, risk, count(*) OVER campaigns AS waiting,
                    row_number() OVER (campaigns ORDER BY risk DESC, id) AS rank
                FROM analyses WHERE id IN ({ids}) WINDOW campaigns AS (PARTITION BY coalesce(campaign, -id))
            ) WHERE rank = 1 AND (risk, id) < (?, ?) ORDER BY risk DESC, id DESC LIMIT ?""",
        [*parameters, *start, limit + 1],
    )
    rows = [
        Row(analysis, row["waiting"])
        for row in found[:limit]
        for analysis in db.typed(AnalysisRecord, "SELECT * FROM analyses WHERE id = ?", [row["id"]])
    ]
    return rows, found[limit - 1]["id"] if len(found) > limit else None
