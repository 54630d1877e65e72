"""The last seven days in numbers, by UTC. Members and sessions are left out."""

import time
from collections import Counter

from msgspec import Struct

from blastcell.store._database import Database

DAYS = 7
_DAY = 86400
_TOP = 6
_COUNTED = "submitted_at >= :since AND +parent IS NULL AND kind != 'session'"


class Day(Struct, frozen=True):
    """One day's submissions by verdict. A review overrides the automatic verdict, and "none" counts the rest."""

    start: int
    verdicts: Counter[str]


class Week(Struct, frozen=True):
    """A week's figures. `overruled` counts reviews that changed a verdict. The lists cover flagged analyses."""

    days: list[Day]
    reviewed: int
    overruled: int
    techniques: list[tuple[str, int]]
    domains: list[tuple[str, int]]

    @property
    def submitted(self) -> int:
        return sum(day.verdicts.total() for day in self.days)

    @property
    def busiest(self) -> int:
        return max(day.verdicts.total() for day in self.days)


def _most_common(db: Database, since: int, field: str) -> list[tuple[str, int]]:
    rows = db.rows(
        f"""SELECT substr(term, length(:field) + 2) AS value, count(*) AS count
            FROM analyses INDEXED BY analyses_by_time CROSS JOIN terms INDEXED BY terms_by_analysis ON analysis = id
            WHERE {_COUNTED} AND coalesce(review_verdict, verdict) IN ('malicious', 'suspicious')
                AND term > :field || ':' AND term < :field || ';'
            GROUP BY term ORDER BY count DESC, term LIMIT {_TOP}""",
        {"since": since, "field": field},
    )
    return [(row["value"], row["count"]) for row in rows]


def last_week(db: Database) -> Week:
    """Return the figures for the seven days up to and including today."""
    since = (int(time.time()) // _DAY - DAYS + 1) * _DAY
    days = [Day(since + number * _DAY, Counter()) for number in range(DAYS)]
    rows = db.rows(
        f"""SELECT CAST((submitted_at - :since) / {_DAY} AS INTEGER) AS day, verdict, review_verdict, count(*) AS count
            FROM analyses WHERE {_COUNTED} GROUP BY 1, 2, 3""",
        {"since": since},
    )
    for row in rows:
        days[min(row["day"], DAYS - 1)].verdicts[row["review_verdict"] or row["verdict"] or "none"] += row["count"]
    reviewed = [row for row in rows if row["review_verdict"]]
    return Week(
        days=days,
        reviewed=sum(row["count"] for row in reviewed),
        overruled=sum(row["count"] for row in reviewed if row["review_verdict"] != row["verdict"]),
        techniques=_most_common(db, since, "weighty"),
        domains=_most_common(db, since, "block"),
    )
