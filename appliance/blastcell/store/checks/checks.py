"""The records of checks: opening one, taking its files in, and saying how it stands."""

import contextlib
import time
from typing import IO

from msgspec import Struct

from blastcell.config.checks import CheckSettings
from blastcell.config.settings import Home
from blastcell.model.check_in.checks import Check, CheckStatus, Problem
from blastcell.model.display import one_line, timestamp
from blastcell.model.errors import BadInputError, ConflictError, NotFoundError
from blastcell.store._database import Database
from blastcell.store.access.audit import Actor, Audit
from blastcell.store.checks import policy as policies
from blastcell.store.checks.content import CheckContent
from blastcell.store.checks.files import CheckFiles, Outcome
from blastcell.store.history.analyses import MAX_ID

_MAX_NAME = 200
_STOPS_SHOWN = 100
_BLOCK_BYTES = 1 << 20


class CheckRecord(Struct, frozen=True):
    id: int
    name: str
    status: CheckStatus
    operator: str
    address: str
    owner: int | None
    started_at: float
    active_at: float
    ended_at: float | None
    files: int
    sent_bytes: int
    rules_digest: str
    policy: str
    given_up: str  # why it ended before all of its files had a result

    @property
    def actor(self) -> Actor:
        return Actor(self.operator, self.address)


def _summary(check: CheckRecord, finished: int, stops: int) -> str:
    files = f"{check.files:,} {'file' if check.files == 1 else 'files'}"
    if check.status != "done":
        return f"{finished:,} of {files} checked so far."
    if check.given_up:
        return check.given_up
    return f"{stops:,} of {files} cannot come in." if stops else f"{files} checked. The policy accepts them all."


class Checks:
    def __init__(self, db: Database, home: Home, audit: Audit) -> None:
        self._db = db
        self._audit = audit
        self.files = CheckFiles(db)
        self.content = CheckContent(home)

    def get(self, number: int) -> CheckRecord:
        """Return a check. Raise NotFoundError if there is none with this number."""
        if 0 < number <= MAX_ID:
            for check in self._db.typed(CheckRecord, "SELECT * FROM checks WHERE id = ?", [number]):
                return check
        raise NotFoundError(f"There is no check {number}.")

    def page(self, limit: int, after: int | None) -> tuple[list[CheckRecord], int | None]:
        sql = "SELECT * FROM checks WHERE id < ? ORDER BY id DESC LIMIT ?"
        found = self._db.typed(CheckRecord, sql, [after or MAX_ID, limit + 1])
        return found[:limit], found[limit - 1].id if len(found) > limit else None

    def active(self) -> list[CheckRecord]:
        return self._db.typed(CheckRecord, "SELECT * FROM checks WHERE status IN ('receiving', 'running') ORDER BY id")

    def open(self, actor: Actor, owner: int | None, name: str, rules_digest: str, policy: CheckSettings) -> CheckRecord:
        now = time.time()
        with self._db.transaction():
            number = self._db.insert(
                "checks",
                name=one_line(name.strip() or "Unnamed", _MAX_NAME),
                status="receiving",
                operator=actor.name,
                address=actor.address,
                owner=owner,
                started_at=now,
                active_at=now,
                rules_digest=rules_digest,
                policy=policy.describe(),
            )
            self._audit.add(actor, "began a check", f"check {number}")
        return self.get(number)

    def _require_receiving(self, number: int) -> CheckRecord:
        check = self.get(number)
        if check.status != "receiving":
            raise ConflictError(f"Check {number} takes no more files.")
        return check

    def _list_sent(
        self, number: int, path: str, size: int, sha256: str | None, outcome: Outcome | None, policy: CheckSettings
    ) -> None:
        with self._db.transaction():
            check = self._require_receiving(number)
            if earlier := self.files.at(number, path):
                if earlier.sha256 != sha256:
                    raise ConflictError(f"Check {number} has another file at {one_line(path, 200)}.")
                return  # The request was repeated.
            if check.files >= policy.max_files:
                raise BadInputError(f"A check takes at most {policy.max_files:,} files (check.max_files).")
            self.files.add(number, path, size, sha256, outcome)
            self._db.rows("UPDATE checks SET sent_bytes = sent_bytes + ? WHERE id = ?", [size, number])

    def receive(self, number: int, path: str, content: IO[bytes], policy: CheckSettings) -> None:
        """Take one file in. Sending the same one again changes nothing."""
        check = self._require_receiving(number)
        earlier = self.files.at(number, path)
        room = policy.max_bytes - check.sent_bytes + (earlier.size if earlier else 0)
        with contextlib.closing(self.content.writer(number)) as writer:
            while block := content.read(_BLOCK_BYTES):
                if writer.size + len(block) > room:
                    raise BadInputError(f"A check takes at most {policy.max_gib:g} GiB (check.max_gib).")
                writer.write(block)
            sha256 = writer.keep()
        self._list_sent(number, path, writer.size, sha256, None if writer.size else policies.EMPTY, policy)

    def note_problem(self, number: int, path: str, problem: Problem, policy: CheckSettings) -> None:
        """List a file that the client could not send."""
        unreadable = policies.not_analysed(policy, "unread", "It could not be read where the check was started.")
        self._list_sent(number, path, 0, None, policies.of_link(policy) if problem == "link" else unreadable, policy)

    def close(self, number: int, files: int) -> None:
        """Say that all files have been sent. Unless that many have arrived, the check stays open."""
        with self._db.transaction():
            arrived = self._db.value("SELECT count(*) FROM check_files WHERE check_id = ? AND inside = 0", [number])
            if arrived != files:
                raise ConflictError(f"Check {number} has got {arrived:,} files, and not {files:,}.")
            self._db.rows("UPDATE checks SET status = 'running' WHERE id = ? AND status = 'receiving'", [number])

    def end(self, number: int, given_up: str = "", rules_digest: str | None = None) -> None:
        """End a check. One that is `given_up` is a no-go, whatever the policy accepts."""
        with self._db.transaction():
            check = self.get(number)
            if check.status == "done":
                return
            self.files.conclude_the_rest(number, Outcome("unread", "The check ended before this file was judged."))
            digests = " then ".join(dict.fromkeys((check.rules_digest, rules_digest or check.rules_digest)))
            change = "UPDATE checks SET status = 'done', ended_at = ?, given_up = ?, rules_digest = ? WHERE id = ?"
            self._db.rows(change, [time.time(), given_up, digests, number])
            decision = "go" if self.describe(self.get(number)).go else "no-go"
            self._audit.add(check.actor, "ended a check", f"check {number}, {decision}. {given_up}".strip())

    def delete_older_than(self, moment: float) -> None:
        if self._db.value("SELECT 1 FROM checks WHERE ended_at < ? LIMIT 1", [moment]):
            self._db.rows("DELETE FROM checks WHERE ended_at < ?", [moment])

    def describe(self, check: CheckRecord) -> Check:
        results = self.files.results(check.id)
        finished = sum(results.values())
        stops, number_of_stops = self.files.stops(check.id, _STOPS_SHOWN)
        return Check(
            id=check.id,
            name=check.name,
            status=check.status,
            go=not (check.given_up or number_of_stops) if check.status == "done" else None,
            summary=_summary(check, finished, number_of_stops),
            operator=check.operator,
            started_at=timestamp(check.started_at),
            ended_at=timestamp(check.ended_at) if check.ended_at else None,
            rules_digest=check.rules_digest,
            policy=check.policy,
            files=check.files,
            finished=finished,
            results=results,
            stops=tuple(file.shown() for file in stops),
        )
