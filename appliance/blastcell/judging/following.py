"""The verdict on a session so far. A child of its own remembers what it has read, and reads only what is new."""

import contextlib
import threading
from collections.abc import Sequence

from msgspec import Struct

from blastcell.confinement.jobs import Jail, Jails
from blastcell.evidence.folder import Folder
from blastcell.judging.judge import weigh
from blastcell.judging.reading import decode_traffic, under_policy
from blastcell.judging.rulebook import CompiledRules
from blastcell.model.errors import ApplianceError
from blastcell.model.evidence import Event, Matches, Traffic
from blastcell.model.results import gaps
from blastcell.model.results.proofs import COMMANDS_READ, READ_AT_CLOSING, Ended, Proofs, Ran, Whole, jointly
from blastcell.model.results.report import Gap, Network
from blastcell.model.sessions import Findings


class Follow(Struct, frozen=True):
    """A request for a session's findings, or for those of one `phase`. The first request passes the compiled rules."""

    network: Network
    phase: str | None
    uploads: dict[str, str]  # the path of each, by its digest


class Followed(Struct, frozen=True):
    scans: tuple[Matches, ...] = (Matches(),)
    latest: tuple[Event, ...] = ()
    gaps: tuple[Gap, ...] = ()
    ran: Ran | None = None
    ended: Ended | None = None
    whole: Whole | None = None


class Follower:
    """Follows the growing evidence of one session. That has no digests yet, and its report is judged afresh."""

    def __init__(self, jails: Jails, folder: Folder) -> None:
        self._jails = jails
        self._folder = folder
        self._lock = threading.Lock()
        self._child: Jail | None = None
        self._rules_digest = ""  # of those that the child has
        self._traffic: tuple[object, Traffic] | None = None  # each with what it was made from
        self._followed: tuple[object, Followed] | None = None

    def findings(
        self, rules: CompiledRules, moment: object, phase: str | None, uploads: dict[str, str], known: Sequence[Gap]
    ) -> Findings:
        """Judge the session so far. `moment` changes with each activity, and `known` lists the recording's gaps."""
        with self._lock:
            traffic = self._current_traffic()
            followed = self._current(rules, moment, Follow(traffic.network, phase, uploads))
        matches = under_policy(rules, followed.scans)
        whole = jointly(followed.whole, traffic.whole)
        proofs = Proofs(COMMANDS_READ, followed.ran, followed.ended, READ_AT_CLOSING, whole, matches.judged)
        judgement = weigh(rules, matches, proofs, (*known, *traffic.gaps, *followed.gaps))
        return Findings(judgement.verdict, judgement.score, judgement.findings, judgement.gaps, followed.latest)

    def rest(self) -> None:
        """End the child if it is idle. The next child reads the evidence from its start."""
        if self._lock.acquire(blocking=False):
            self._end_child()
            self._lock.release()

    def _end_child(self) -> None:
        if self._child:
            self._child.close()
        self._child = None

    def _current_traffic(self) -> Traffic:
        segments = (*self._folder.segments("pcap"), *self._folder.segments("journal"))
        sizes = [segment.stat().st_size for segment in segments if segment.exists()]
        if self._traffic and self._traffic[0] == sizes:
            return self._traffic[1]
        traffic = decode_traffic(self._jails, self._folder)
        self._traffic = (sizes, traffic) if traffic.whole else None
        return traffic

    def _current(self, rules: CompiledRules, moment: object, question: Follow) -> Followed:
        key = (rules.digest, moment, question)
        if self._followed and self._followed[0] == key:
            return self._followed[1]
        try:
            followed = self._ask(rules, question)
        except ApplianceError as error:
            self._end_child()
            return Followed(gaps=(gaps.failed_stage("Following the session", error),))
        self._followed = (key, followed)
        return followed

    def _ask(self, rules: CompiledRules, question: Follow) -> Followed:
        if self._child and self._rules_digest == rules.digest and not self._child.has_died():
            return self._child.run(question, Followed, self._folder)
        self._end_child()
        self._child = self._jails.start("following")
        self._rules_digest = rules.digest
        with contextlib.ExitStack() as opened:
            compiled = [opened.enter_context(rules.open(target)) for target in ("behaviour", "sigma", "content")]
            return self._child.run(question, Followed, self._folder, compiled)
