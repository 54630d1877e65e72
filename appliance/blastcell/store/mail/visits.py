"""The analyses that open the links of a mail or a document."""

import time

from blastcell.model.mail_history import Outcome
from blastcell.store._database import Database
from blastcell.store.mail.follow_ups import FollowUps

_FRESH_SECONDS = 24 * 3600


class LinkVisits:
    """Which analysis opened which link of another."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, analysis: int, url: str, visit: int) -> None:
        """Note a visit, in place of any earlier one. It then counts through the mail, and leaves the inbox."""
        with self._db.transaction():
            self._db.rows("INSERT OR REPLACE INTO link_visits VALUES (?, ?, ?)", [analysis, url, visit])
            if self._db.value("UPDATE analyses SET is_a_visit = 1 WHERE id = ? RETURNING revision", [visit]):
                FollowUps(self._db).add(analysis, "rescore")

    def of(self, analysis: int) -> dict[str, int]:
        """Map each link of an analysis that has been opened, or is being opened, to its visit."""
        rows = self._db.rows("SELECT url, visit FROM link_visits WHERE analysis = ?", [analysis])
        return {row["url"]: row["visit"] for row in rows}

    def outcomes(self, analysis: int) -> dict[str, Outcome]:
        """Return the verdict of each finished visit, by its link. An analyst's review of a visit counts first."""
        rows = self._db.rows(
            """SELECT url, visit, coalesce(review_verdict, verdict) AS verdict
               FROM link_visits JOIN analyses ON id = visit WHERE analysis = ? AND revision > 0""",
            [analysis],
        )
        return {row["url"]: Outcome(row["visit"], row["verdict"]) for row in rows}

    def recent(self, sha256: str, network: str) -> int | None:
        """Find a visit of the last day to the URL with this digest, so that a campaign's link is opened only once."""
        found: int | None = self._db.value(
            """SELECT max(id) FROM analyses WHERE sha256 = ? AND is_a_visit AND options ->> 'network' = ?
                   AND submitted_at > ? AND status NOT IN ('failed', 'cancelled')""",
            [sha256, network, time.time() - _FRESH_SECONDS],
        )
        return found
