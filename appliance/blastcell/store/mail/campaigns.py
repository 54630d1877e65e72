"""The mails of a campaign, their recipients and reporters, and which reporters have had an answer."""

import json
import time
from operator import attrgetter

from msgspec import Struct

from blastcell.store._database import Database
from blastcell.store.history.analyses import AnalysisRecord


class People(Struct, frozen=True):
    """Who got the mails of a campaign, who reported them, and who of those fell for them."""

    recipients: tuple[str, ...]
    reporters: tuple[str, ...]
    exposed: tuple[str, ...]
    answered: int


class Campaigns:
    """Groups of like mails. MailHistory decides which mail belongs to which."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def covered_by(self, analysis: AnalysisRecord, *, is_withdrawal: bool = False) -> list[AnalysisRecord]:
        """List an analysis, and the mails of its campaign that have the same review or, unless withdrawing, none."""
        review_of = attrgetter("review_verdict", "review_reason", "reviewed_by")
        sql = "SELECT * FROM analyses WHERE campaign = ? AND id != ? ORDER BY id"
        others = self._db.typed(AnalysisRecord, sql, [analysis.campaign, analysis.id])
        return [
            analysis,
            *(one for one in others if review_of(one) == review_of(analysis) or not (one.review or is_withdrawal)),
        ]

    def people(self, campaign: int) -> People:
        """List the people of a campaign, each once."""
        rows = self._db.rows(
            """SELECT recipients, reporter, is_exposed, answered_at FROM mails JOIN analyses ON id = analysis
               WHERE campaign = ? ORDER BY id""",
            [campaign],
        )
        return People(
            recipients=tuple(dict.fromkeys(one for row in rows for one in json.loads(row["recipients"]))),
            reporters=tuple(dict.fromkeys(row["reporter"] for row in rows if row["reporter"])),
            exposed=tuple(dict.fromkeys(row["reporter"] for row in rows if row["is_exposed"])),
            answered=sum(row["answered_at"] is not None for row in rows),
        )

    def claim_answer(self, analysis: int) -> str | None:
        """Note that a reporter is being answered, and return their address. Return None if no answer is due."""
        reporter: str | None = self._db.value(
            """UPDATE mails SET answered_at = ? WHERE analysis = ? AND may_be_answered AND answered_at IS NULL
               RETURNING reporter""",
            [time.time(), analysis],
        )
        return reporter

    def release_answer(self, analysis: int) -> None:
        """Note that an answer was not sent after all."""
        self._db.rows("UPDATE mails SET answered_at = NULL WHERE analysis = ?", [analysis])
