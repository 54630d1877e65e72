"""The history of senders and campaigns. Only an analyst's review earns trust: the number of mails never does."""

import json
import time
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

from rapidfuzz import fuzz

from blastcell.model.mail_history import Known, MailTraits, Outcome, Recalled
from blastcell.model.results.report import FLAGGED, Report
from blastcell.store._database import Database
from blastcell.store.mail.follow_ups import FollowUps
from blastcell.store.mail.visits import LinkVisits

_ALIKE = 85  # of 100, by edit distance
_SHORTEST_WORDING = 40  # A shorter text says too little to tie two senders together.
_MOST_COMPARED = 200
_MOST_RECALLED = 50  # mails of one sample
_CAMPAIGN_SECONDS = 30 * 24 * 3600
_COLUMNS = ("address", "name", "is_authenticated", "outline", "origin", "wording", "reporter", "may_be_answered")
_IS_FLAGGED = "IN ('malicious', 'suspicious')"


def _outcome(row: dict[str, Any] | None) -> Outcome | None:
    return Outcome(row["id"], row["review_verdict"]) if row else None


def _first_alike(mail: MailTraits, rows: Iterable[dict[str, Any]]) -> dict[str, Any] | None:
    """Return the first of some mails whose wording is like this one's."""
    for row in rows:
        is_comparable = row["origin"] == mail.origin or len(mail.wording) >= _SHORTEST_WORDING
        if is_comparable and fuzz.ratio(row["wording"], mail.wording, score_cutoff=_ALIKE):
            return row
    return None


def _only_mail(report: Report, traits: Sequence[MailTraits]) -> MailTraits | None:
    """Return the mail that a sample is about. A review of several mails says nothing of each one's sender."""
    holders = {mail.document for mail in report.mail if not mail.forwarded}
    is_one_mail = len(traits) == 1 or (len(holders) == 1 and bool(traits) and traits[0].document in holders)
    return traits[0] if is_one_mail else None


class MailHistory:
    """What earlier mails, and their reviews, say of a new one."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def _mails(self, test: str, *parameters: object, order: str = "analysis") -> list[dict[str, Any]]:
        """List the latest mails that pass a test."""
        return self._db.rows(
            f"""SELECT id, review_verdict, campaign, address, origin, wording, sites
                FROM mails JOIN analyses ON id = analysis WHERE {test} ORDER BY {order} DESC LIMIT {_MOST_COMPARED}""",
            parameters,
        )

    def _reviewed_of_the_sender(self, analysis: int, mail: MailTraits) -> list[dict[str, Any]]:
        """List a sender's reviewed mails. An address that is not authenticated neither earns nor loses anything."""
        if not mail.is_authenticated:
            return []
        test = "address = ? AND is_authenticated AND analysis < ? AND review_verdict != 'inconclusive'"
        return self._mails(test, mail.address, analysis, order="reviewed_at")

    def _established_with_its_name(self, analysis: int, mail: MailTraits) -> dict[str, Any] | None:
        test = "mails.name = ? AND address != ? AND is_authenticated AND analysis < ? AND review_verdict = 'clean'"
        return next(iter(self._mails(test, mail.name, mail.address, analysis) if mail.name else ()), None)

    def _known(self, analysis: int, mail: MailTraits) -> Known:
        of_the_sender = self._reviewed_of_the_sender(analysis, mail)
        since_last_flagged = takewhile(lambda row: row["review_verdict"] == "clean", of_the_sender)
        reviewed_sites = {site: row["id"] for row in since_last_flagged for site in json.loads(row["sites"])}
        flagged = self._mails(f"outline = ? AND analysis < ? AND review_verdict {_IS_FLAGGED}", mail.outline, analysis)
        namesake = self._established_with_its_name(analysis, mail)
        count = "SELECT count(*) FROM mails WHERE address = ? AND is_authenticated = ? AND analysis < ?"
        return Known(
            earlier=self._db.value(count, [mail.address, mail.is_authenticated, analysis]) if mail.address else 0,
            sender_review=_outcome(next(iter(of_the_sender), None)),
            campaign_review=_outcome(_first_alike(mail, flagged)),
            reviewed_sites={site: reviewed_sites[site] for site in mail.sites if site in reviewed_sites},
            name_review=_outcome(namesake),
            usual_address=namesake["address"] if namesake else "",
        )

    def recall(self, analysis: int, traits: Sequence[MailTraits]) -> Recalled:
        """Return what was known before an analysis of its mails, and what the visits to its links have shown."""
        mails = {mail.document: self._known(analysis, mail) for mail in traits[:_MOST_RECALLED]}
        return Recalled(mails, LinkVisits(self._db).outcomes(analysis))

    def _campaign(self, report: Report, mail: MailTraits) -> int:
        """Find the campaign that a mail belongs to, or else begin one.

        One review covers a campaign, so a forged copy of an honest mail must not join that mail's. Only mails that are
        flagged anyway may come from different senders.
        """
        is_flagged = report.verdict in FLAGGED
        test = f"outline = ? AND verdict {_IS_FLAGGED}" if is_flagged else f"origin = ? AND verdict NOT {_IS_FLAGGED}"
        key = mail.outline if is_flagged else mail.origin
        since = time.time() - _CAMPAIGN_SECONDS
        if alike := _first_alike(mail, self._mails(f"{test} AND id != ? AND submitted_at > ?", key, report.id, since)):
            return int(alike["campaign"])
        # If it began a campaign which it no longer fits, the others get a number of their own.
        others = "campaign = :own AND id != :own"
        self._db.rows(
            f"UPDATE analyses SET campaign = (SELECT min(id) FROM analyses WHERE {others}) WHERE {others}",
            {"own": report.id},
        )
        return report.id

    def record(self, report: Report, traits: Sequence[MailTraits], recalled: Recalled) -> None:
        """Remember the mail of a new report, and what that report rests on. Call it in the report's transaction."""
        follow_ups = FollowUps(self._db)
        follow_ups.drop(report.id, "rescore")
        follow_ups.note_reviews_used(report.id, {one for known in recalled.mails.values() for one in known.reviews()})
        if LinkVisits(self._db).outcomes(report.id) != recalled.visits:
            follow_ups.add(report.id, "rescore")
        if (mail := _only_mail(report, traits)) is None:
            return
        row = {
            **{name: getattr(mail, name) for name in _COLUMNS},
            "analysis": report.id,
            "sites": json.dumps(mail.sites),
            "recipients": json.dumps(mail.recipients),
            "is_exposed": any(one.exposed for one in report.mail),
        }
        self._db.rows(
            f"""INSERT INTO mails ({", ".join(row)}) VALUES ({", ".join(f":{name}" for name in row)})
                ON CONFLICT DO UPDATE SET {", ".join(f"{name} = :{name}" for name in row)}""",
            row,
        )
        self._db.rows("UPDATE analyses SET campaign = ? WHERE id = ?", [self._campaign(report, mail), report.id])
