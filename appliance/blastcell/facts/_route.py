"""What the servers on a mail's way recorded of SPF, DKIM and DMARC, and whose record counts.

A failure counts wherever it stands, because a sender gains nothing by inventing one. A pass confirms the sender only
if it stands where the sender cannot have written it.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from blastcell.facts._domains import GOOGLE, MICROSOFT, Organisation, as_ascii
from blastcell.facts._path import Headers, Path, read_path
from blastcell.facts._received import MAX_NAME, without_comments
from blastcell.model.domains.sites import is_under, site_of
from blastcell.model.results.documents import Authentication, Hop

_METHODS = ("spf", "dkim", "dmarc")
_RESULT = re.compile(rf"\s*({'|'.join(_METHODS)})(?:/\d)?\s*=\s*(\w+)(.*)", re.IGNORECASE)
_ABOUT = re.compile(r"(?:smtp\.mailfrom|header\.(?:from|d|i)|smtp\.helo)\s*=\s*(?:[^\s@]*@)?([\w.-]+)", re.IGNORECASE)
_CHECKED_ADDRESS = re.compile(r"sender ip is ([0-9a-f:.]+)", re.IGNORECASE)
_WORST_FIRST = ("fail", "softfail", "permerror", "temperror", "policy", "neutral", "none")
_FAILURES = ("fail", "softfail")
_USUAL_HEADER = "authentication-results"
_HEADERS = (_USUAL_HEADER, "authentication-results-original", "arc-authentication-results")
_GATEWAYS_THAT_WRITE_LAST = ("mimecast.com", "pphosted.com", "ppops.net", "ppe-hosted.com")


class Claim(NamedTuple):
    """A result, and which of the mail's headers gives it."""

    header: int
    result: Authentication


class Route(NamedTuple):
    """A mail's route and its authentication. `hops` uses header numbers. `foreign` lists claims that do not count."""

    hops: dict[int, Hop]
    entry: Hop | None
    results: list[Claim]
    foreign: list[Claim]
    passes: list[Authentication]  # those that the sender cannot have written
    receivers: set[str]  # the sites of the recipient's servers
    may_be_from_outside: bool
    failed_behind_gateway: bool  # DMARC failed at the provider, which may only be the gateway's doing


def _claims(headers: Headers, hops: dict[int, Hop]) -> Iterator[Claim]:
    for number, (name, value) in enumerate(headers):
        if name.lower() not in _HEADERS:
            continue
        without_arc_instance = re.sub(r"\A\s*i\s*=\s*\d+\s*;", "", without_comments(value))
        statements = without_arc_instance.split(";")
        by = as_ascii(next(iter(statements[0].split()), "").partition("/")[0])[:MAX_NAME]
        if "=" in by:  # Microsoft's servers often do not name themselves.
            nearest = min(hops, key=lambda at: abs(at - number), default=None)
            by = hops[nearest].by if nearest is not None and is_under(hops[nearest].by, MICROSOFT) else "no server"
        for found in filter(None, map(_RESULT.match, statements)):
            about = _ABOUT.search(found[3])
            domain = as_ascii(about[1])[:MAX_NAME] if about else ""
            yield Claim(number, Authentication(found[1].lower(), found[2].lower()[:20], domain, by, trusted=False))


def _operator(server: str) -> str:
    """Name who runs a server. Microsoft and Proofpoint use one name in results and another in Received lines."""
    if is_under(server, MICROSOFT):
        return "outlook.com"
    return "pphosted.com" if is_under(server, ["ppops.net"]) else site_of(server)


def _badness(claim: Claim) -> int:
    result = claim.result.result
    return _WORST_FIRST.index(result) if result in _WORST_FIRST else len(_WORST_FIRST)


def _worst(claims: list[Claim]) -> Claim:
    """Choose among claims for one method. Of one header's several signatures, one that holds is enough."""
    by_header: dict[int, list[Claim]] = {}
    for claim in claims:
        by_header.setdefault(claim.header, []).append(claim)
    choose = max if claims[0].result.method == "dkim" else min
    return min((choose(of_one, key=_badness) for of_one in by_header.values()), key=_badness)


class _Records:
    """Answers, for each claim in one mail, how far it can be believed."""

    def __init__(self, headers: Headers, path: Path, ours: Organisation) -> None:
        self._headers = headers
        self._path = path
        self._ours = ours
        self._last_receiver = max(path.receivers, default=-1)
        self._first_of_sender = min((at for at in path.hops if at > self._last_receiver), default=len(headers))
        self.operators = {_operator(path.hops[at].by) for at in path.receivers}
        self.came_through_ours = any(hop.trusted for hop in path.hops.values())

    def _follows_googles_line(self, header: int) -> bool:
        """Tell Google's own record. It always writes one, directly below its Received and Received-SPF lines."""
        above = header - 1
        if above >= 0 and self._headers[above][0].lower() == "received-spf":
            above -= 1
        return above in self._path.receivers and self._path.hops[above].by == "mx.google.com"

    def is_certain(self, claim: Claim) -> bool:
        """Tell whether the sender cannot have written it."""
        handover = self._path.handover
        if handover and not handover.is_certain:
            return claim.header < handover.header
        is_googles = is_under(claim.result.by, GOOGLE) and self._follows_googles_line(claim.header)
        return is_googles or claim.header < self._last_receiver

    def is_near(self, claim: Claim) -> bool:
        """Tell whether it stands above the sender's own Received lines."""
        return claim.header < self._first_of_sender

    def is_a_receivers(self, claim: Claim) -> bool:
        """Tell whether it bears the name of a server that received the mail."""
        by = claim.result.by
        if is_under(by, (*MICROSOFT, *GOOGLE)) and not self.is_certain(claim):
            return False  # The sender's own provider uses the same name.
        if self.came_through_ours:
            return self.is_ours(claim) or (self.is_certain(claim) and _operator(by) in self.operators)
        return _operator(by) in self.operators or (not self._ours.servers and self.is_near(claim))

    def is_ours(self, claim: Claim) -> bool:
        by = claim.result.by
        return self.came_through_ours and (self._ours.runs(by) or self._ours.runs(_operator(by)))

    def blames_the_gateway(self, claim: Claim) -> bool:
        """Tell whether the provider checked our gateway in place of the sender, and found fault."""
        handover = self._path.handover
        if not handover or claim.result.result == "pass" or not is_under(claim.result.by, (*MICROSOFT, *GOOGLE)):
            return False
        checked = _CHECKED_ADDRESS.search(self._headers[claim.header][1])
        return not checked or checked[1] == handover.address

    def counted(self, claims: list[Claim]) -> list[Claim]:
        """Pick the claims for one method among which the worst is the result."""
        failures = [one for one in claims if one.result.result in _FAILURES]
        if certain := [one for one in claims if self.is_certain(one)]:
            near_headers = {one.header for one in failures if self.is_near(one)}
            return certain + [one for one in claims if one.header in near_headers]
        failing_headers = {one.header for one in failures}
        return [
            one
            for one in claims
            if self.is_near(one)
            or one.header in failing_headers
            or self._path.handover
            or is_under(one.result.by, _GATEWAYS_THAT_WRITE_LAST)
        ]


def read_route(headers: Headers, ours: Organisation) -> Route:
    path = read_path(headers, ours)
    records = _Records(headers, path, ours)
    claims = list(_claims(headers, path.hops))
    of_receivers = [claim for claim in claims if records.is_a_receivers(claim)]
    of_the_gateway = [claim for claim in of_receivers if records.blames_the_gateway(claim)]
    heard = [claim for claim in of_receivers if not records.blames_the_gateway(claim)]

    results = []
    passes = []
    accepted = set(of_the_gateway)
    for method in _METHODS:
        counted = records.counted([claim for claim in heard if claim.result.method == method])
        if not counted:
            continue
        worst = _worst(counted)
        has_passed = worst.result.result == "pass"
        is_trusted = records.is_ours(worst) and (records.is_certain(worst) or not has_passed)
        results.append(Claim(worst.header, replace(worst.result, trusted=is_trusted)))
        accepted.update(one for one in counted if one.header == worst.header or _badness(one) == _badness(worst))
        if has_passed:
            passes += [one.result for one in counted if one.result.result == "pass" and records.is_certain(one)]

    return Route(
        hops=path.hops,
        entry=None if path.entered is None else path.hops[path.entered],
        results=results,
        foreign=[one for one in claims if one not in accepted and headers[one.header][0].lower() == _USUAL_HEADER],
        passes=passes,
        receivers={site_of(path.hops[at].by) for at in path.receivers},
        may_be_from_outside=path.entered is not None or path.handover is not None,
        failed_behind_gateway=any(one.result.method == "dmarc" and _badness(one) == 0 for one in of_the_gateway),
    )
