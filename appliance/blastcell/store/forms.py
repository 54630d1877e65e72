"""The forms that were sent lately, so that one which is sent again is not carried out again."""

import time

from blastcell.store._database import Database

_KEPT_SECONDS = 7 * 86400


class SentForms:
    """Each is known by a digest of all that it held."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def claim(self, digest: str) -> bool:
        """False if it has been sent before."""
        now = time.time()
        with self._db.transaction():
            self._db.rows("DELETE FROM forms WHERE made_at < ?", [now - _KEPT_SECONDS])
            return bool(self._db.rows("INSERT OR IGNORE INTO forms VALUES (?, ?, NULL) RETURNING 1", [digest, now]))

    def finish(self, digest: str, led_to: str) -> None:
        """It was carried out. `led_to` is the address of the page that came next, or empty."""
        self._db.rows("UPDATE forms SET led_to = ? WHERE digest = ?", [led_to, digest])

    def release(self, digest: str) -> None:
        """It failed, so it may be sent again."""
        self._db.rows("DELETE FROM forms WHERE digest = ?", [digest])

    def is_under_way(self, digest: str) -> bool:
        """Whether it is still being carried out."""
        return bool(self._db.value("SELECT 1 FROM forms WHERE digest = ? AND led_to IS NULL", [digest]))

    def led_to(self, digest: str) -> str:
        """What `finish` was told."""
        return str(self._db.value("SELECT led_to FROM forms WHERE digest = ?", [digest]) or "")
