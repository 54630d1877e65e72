"""The forms that were sent lately, so that one which is sent again is not carried out again."""

import time

from blastcell.store._database import Database

_KEPT_SECONDS = 7 * 86400


class SentForms:
    """The forms that were submitted recently. Each is known by a digest of its content."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def claim(self, digest: str) -> bool:
        """Claim a form for processing. Return False if it has been submitted before."""
        now = time.time()
        with self._db.transaction():
            self._db.rows("DELETE FROM forms WHERE made_at < ?", [now - _KEPT_SECONDS])
            return bool(self._db.rows("INSERT OR IGNORE INTO forms VALUES (?, ?, NULL) RETURNING 1", [digest, now]))

    def finish(self, digest: str, led_to: str) -> None:
        """Record that a form was processed. `led_to` is the address of the next page, or empty."""
        self._db.rows("UPDATE forms SET led_to = ? WHERE digest = ?", [led_to, digest])

    def release(self, digest: str) -> None:
        """Forget a form that failed, so that it can be submitted again."""
        self._db.rows("DELETE FROM forms WHERE digest = ?", [digest])

    def is_under_way(self, digest: str) -> bool:
        """Tell whether a form is still being processed."""
        return bool(self._db.value("SELECT 1 FROM forms WHERE digest = ? AND led_to IS NULL", [digest]))

    def led_to(self, digest: str) -> str:
        """Return the address of the page that a processed form led to."""
        return str(self._db.value("SELECT led_to FROM forms WHERE digest = ?", [digest]) or "")
