"""What analysts add to an analysis: tags, comments, an assignee and a review."""

import json
import time
from collections.abc import Iterable

from blastcell.model.display import inert, one_line, timestamp
from blastcell.model.errors import BadInputError, ConflictError, NotFoundError
from blastcell.model.results.report import FLAGGED, VERDICTS
from blastcell.model.team import Comment
from blastcell.store._database import Database
from blastcell.store.access.accounts import Accounts
from blastcell.store.access.audit import Actor, Audit
from blastcell.store.history.analyses import AnalysisRecord
from blastcell.store.history.index import Index
from blastcell.store.mail.follow_ups import FollowUps
from blastcell.store.notices import Notices

MAX_TAGS = 50
MAX_TAG = 64
MAX_REASON = 2000
MAX_COMMENT = 20_000
MAX_COMMENTS = 1000


def typed_text(text: str, what: str, most: int) -> str:
    """Clean up text that a person typed. Raise BadInputError if it is empty or too long."""
    text = text.replace("\r\n", "\n").strip()
    if not 0 < len(text) <= most:
        raise BadInputError(f"{what} must have 1 to {most:,} characters.")
    return inert(text)


def _distinct_tags(given: Iterable[str]) -> list[str]:
    """Validate tags and remove duplicates. Of two that differ only in case, the first is kept."""
    tags: dict[str, str] = {}
    for text in given:
        tag = typed_text(" ".join(text.split()), "A tag", MAX_TAG)
        tags.setdefault(tag.lower(), tag)
    if len(tags) > MAX_TAGS:
        raise BadInputError(f"An analysis has at most {MAX_TAGS} tags.")
    return list(tags.values())


class Triage:
    """The analysts' changes to analyses. Each is made in one transaction with its entry in the audit log."""

    def __init__(self, db: Database, index: Index, accounts: Accounts, audit: Audit) -> None:
        self._db = db
        self._index = index
        self._accounts = accounts
        self._audit = audit

    def _change(self, analysis: AnalysisRecord, **columns: object) -> None:
        changes = ", ".join(f"{name} = :{name}" for name in columns)
        if not self._db.rows(
            f"UPDATE analyses SET {changes} WHERE id = :id RETURNING id", columns | {"id": analysis.id}
        ):
            raise NotFoundError(f"There is no analysis {analysis.id}.")

    def set_tags(self, actor: Actor, analysis: AnalysisRecord, given: Iterable[str]) -> None:
        """Replace an analysis's tags."""
        tags = _distinct_tags(given)
        with self._db.transaction():
            self._change(analysis, tags=json.dumps(tags))
            self._index.set_tags(analysis.id, tags)
            self._audit.add(actor, "tagged", f"analysis {analysis.id}: {', '.join(tags) or 'no tags'}")

    def assign(self, actor: Actor, analysis: AnalysisRecord, name: str | None) -> None:
        """Assign an analysis to an account that can review it, or to nobody with None."""
        with self._db.transaction():
            account = self._accounts.find(inert(name)) if name else None
            if name and not (account and account.may("analyst")):
                raise BadInputError(f"There is no analyst or admin named {one_line(name, 80)}.")
            if account and analysis.kind == "session" and account.id != analysis.owner and not account.may("admin"):
                raise BadInputError(f"{account.name} cannot see the report of someone else's session.")
            self._change(analysis, assignee=account.name if account else None)
            self._audit.add(actor, "assigned", f"analysis {analysis.id} to {account.name if account else 'nobody'}")

    def review(self, actor: Actor, analysis: AnalysisRecord, verdict: str, reason: str) -> None:
        """Store a review and notify the receivers. It replaces any earlier review, which stays in the audit log."""
        if verdict not in VERDICTS:
            raise BadInputError(f"Choose a verdict: {', '.join(VERDICTS)}.")
        reason = typed_text(reason, "A reason", MAX_REASON)
        if not analysis.ended:
            raise ConflictError(f"Analysis {analysis.id} is still {analysis.status}. Review it when it has ended.")
        now = time.time()
        with self._db.transaction():
            self._change(
                analysis, review_verdict=verdict, review_reason=reason, reviewed_by=actor.name, reviewed_at=now
            )
            if verdict in FLAGGED:
                self._change(analysis, was_flagged_in_review=True)
            machine = analysis.verdict or analysis.status
            self._audit.add(actor, "reviewed", f"analysis {analysis.id} as {verdict} (machine: {machine}): {reason}")
            review = {"verdict": verdict, "reason": reason, "by": actor.name, "at": timestamp(now)}
            Notices(self._db).add_for_review(analysis.id, review)
            FollowUps(self._db).after_a_review(analysis.id)

    def withdraw_review(self, actor: Actor, analysis: AnalysisRecord) -> None:
        """Withdraw a review, which returns the analysis to the inbox."""
        with self._db.transaction():
            self._change(analysis, review_verdict=None, review_reason=None, reviewed_by=None)
            if analysis.review:
                self._change(analysis, reviewed_at=time.time())
                self._audit.add(actor, "withdrew review", f"analysis {analysis.id}")
                Notices(self._db).add_for_review(analysis.id, None)
                FollowUps(self._db).after_a_review(analysis.id)

    def comment(self, actor: Actor, analysis: AnalysisRecord, text: str) -> Comment:
        """Add a comment. Comments cannot be changed or removed."""
        text = typed_text(text, "A comment", MAX_COMMENT)
        now = time.time()
        with self._db.transaction():
            if not self._db.value("SELECT 1 FROM analyses WHERE id = ?", [analysis.id]):
                raise NotFoundError(f"There is no analysis {analysis.id}.")
            if self._db.value("SELECT count(*) FROM comments WHERE analysis = ?", [analysis.id]) >= MAX_COMMENTS:
                raise ConflictError(f"An analysis has at most {MAX_COMMENTS:,} comments.")
            number = self._db.insert("comments", analysis=analysis.id, author=actor.name, made_at=now, text=text)
            self._audit.add(actor, "commented", f"analysis {analysis.id}")
        return Comment(number, actor.name, timestamp(now), text)

    def comments(self, analysis: AnalysisRecord) -> tuple[Comment, ...]:
        """List an analysis's comments, oldest first."""
        rows = self._db.rows("SELECT * FROM comments WHERE analysis = ? ORDER BY id", [analysis.id])
        return tuple(Comment(row["id"], row["author"], timestamp(row["made_at"]), row["text"]) for row in rows)
