"""What each receiver has yet to be told. The database itself adds a notice when an analysis ends or is rescored."""

import json
import time
from collections.abc import Collection, Mapping

from msgspec import Struct

from blastcell.store._database import Database


class Notice(Struct, frozen=True):
    id: int
    receiver: str
    facts: str  # JSON
    made_at: float
    attempts: int


class Notices:
    """The notices that wait to be sent, for each receiver."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def set_receivers(self, names: Collection[str]) -> None:
        """Set the list of receivers, and drop the notices of any that is no longer in it."""
        with self._db.transaction():
            self._db.rows(
                "DELETE FROM receivers WHERE name NOT IN (SELECT value FROM json_each(?))", [json.dumps([*names])]
            )
            for name in names:
                self._db.rows("INSERT OR IGNORE INTO receivers VALUES (?)", [name])

    def add_for_review(self, analysis: int, review: Mapping[str, str] | None) -> None:
        """Queue a notice of a review for each receiver. A `review` of None means that it was withdrawn."""
        self._db.rows(
            """INSERT INTO notices (receiver, facts, made_at) SELECT receivers.name, json_object(
                   'id', id, 'revision', revision, 'status', status, 'verdict', verdict, 'score', score, 'error', error,
                   'kind', kind, 'name', substr(analyses.name, 1, 255), 'type', type, 'sha256', sha256,
                   'parent', parent, 'submitted_by', submitted_by, 'event', 'review', 'review', json(?)
               ), unixepoch() FROM receivers, analyses WHERE id = ?""",
            [json.dumps(review), analysis],
        )

    def next_due(self, receiver: str) -> Notice | None:
        """Return the receiver's notice that has been due longest, if any is due."""
        sql = "SELECT * FROM notices WHERE receiver = ? AND due_at <= ? ORDER BY due_at, id LIMIT 1"
        return next(iter(self._db.typed(Notice, sql, [receiver, time.time()])), None)

    def drop(self, notice: Notice) -> None:
        """Remove a notice that was delivered, or never can be."""
        self._db.rows("DELETE FROM notices WHERE id = ?", [notice.id])

    def drop_older(self, receiver: str, seconds: float) -> int:
        """Give up on those that are this old, and return how many."""
        old = "DELETE FROM notices WHERE receiver = ? AND made_at < ? RETURNING id"
        return len(self._db.rows(old, [receiver, time.time() - seconds]))

    def put_off(self, notice: Notice, seconds: float) -> None:
        """Count a failed attempt, and make it due again later."""
        self._db.rows(
            "UPDATE notices SET attempts = attempts + 1, due_at = ? WHERE id = ?", [time.time() + seconds, notice.id]
        )

    def waiting(self) -> int:
        """Count the notices that wait, for all receivers."""
        return int(self._db.value("SELECT count(*) FROM notices"))
