"""What each feed has handed over, so that a crash before it has cleared an item away does not repeat the item."""

import msgspec
from msgspec import Struct

from blastcell.model.api import FeedState
from blastcell.store._database import Database


class Receipt(Struct, frozen=True):
    """The record that a feed has submitted the item named `key`."""

    feed: str
    key: str


class Refusal(Struct, frozen=True):
    """An item that a feed did not take. `subject` has its name and the reason."""

    at: float
    who: str
    subject: str


class Receipts:
    """The feeds' receipts. One outlives its analysis, and is dropped once the item has gone from its source."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, receipt: Receipt) -> None:
        """Store a receipt. Adding one twice is an error, which rolls back the surrounding transaction."""
        self._db.insert("receipts", feed=receipt.feed, key=receipt.key)

    def keys(self, feed: str) -> set[str]:
        """Return the keys of all of a feed's receipts."""
        return {row["key"] for row in self._db.rows("SELECT key FROM receipts WHERE feed = ?", [feed])}

    def drop(self, receipt: Receipt) -> None:
        """Remove the receipt of an item that has gone from its source."""
        self._db.rows("DELETE FROM receipts WHERE feed = ? AND key = ?", [receipt.feed, receipt.key])

    def refusals(self, since: float, most: int) -> list[Refusal]:
        """List what the feeds have refused, newest first."""
        sql = """SELECT at, who, subject FROM audit INDEXED BY refusals_by_time
                 WHERE action = 'refused' AND at > ? AND who GLOB 'feed:*' ORDER BY at DESC LIMIT ?"""
        return self._db.typed(Refusal, sql, [since, most])

    def note_state(self, state: FeedState) -> None:
        """Store a feed's state for the Status page."""
        self._db.set_fact(f"feed {state.name}", msgspec.json.encode(state).decode())

    def state(self, feed: str) -> FeedState:
        """Return a feed's last stored state."""
        noted = self._db.read_fact(f"feed {feed}")
        return msgspec.json.decode(noted, type=FeedState) if noted else FeedState(feed)
