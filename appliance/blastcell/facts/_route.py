"""The way that a mail came, and what the servers on it recorded.

Each server adds its lines above those that it was given. So only those down to where the mail entered the admin's
servers are theirs, and all below may be the sender's invention.
"""

import ipaddress
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from blastcell.facts._domains import Organisation, as_ascii, is_an_address, is_under, site_of
from blastcell.model._documents import Authentication, Hop

Headers = Sequence[tuple[str, str]]

_INSIDE = [
    ipaddress.ip_network(network)
    for network in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8", "::1/128", "fc00::/7", "fe80::/10")
]
_COMMENT = re.compile(r'\([^()]*\)|"[^"]*"')
_FROM = re.compile(r"from\s+(\S+)(?:\s+\(([\w-]+\.[\w.-]*[a-z])\.?\s+\[)?", re.IGNORECASE)
_METHODS = ("spf", "dkim", "dmarc")
_RESULT = re.compile(rf"\s*({'|'.join(_METHODS)})(?:/\d)?\s*=\s*(\w+)(.*)", re.IGNORECASE)
_ABOUT = re.compile(r"(?:smtp\.mailfrom|header\.(?:from|d|i)|smtp\.helo)\s*=\s*(?:[^\s@]*@)?([\w.-]+)", re.IGNORECASE)
_WORST_FIRST = ("fail", "softfail", "permerror", "temperror", "policy", "neutral", "none")
_MICROSOFT = ("outlook.com", "office365.com", "exchangelabs.com")  # Its servers do not name themselves in the header.


class Claim(NamedTuple):
    """A result, and which of the mail's headers gives it."""

    header: int
    result: Authentication


class Route(NamedTuple):
    """`hops` are by the number of their header. `foreign` are the claims that no trusted server made."""

    hops: dict[int, Hop]
    entry: Hop | None
    results: list[Claim]
    foreign: list[Claim]


def _bare(value: str) -> str:
    """Without comments and quoted text, where a sender's own words end up."""
    for _ in range(4):
        value = _COMMENT.sub(lambda found: " " * len(found[0]), value)
    return value


def _hop(value: str) -> Hop:
    clauses, _, time = value.rpartition(";") if ";" in value else (value, "", "")
    by = next(reversed([*re.finditer(r"(?i)(?:^|\s)by\s+([^\s;]+)", _bare(clauses))]), None)
    origin = clauses[: by.start()] if by else clauses
    # The sender chooses its greeting, which may look like an address. What the server saw comes after.
    seen = re.sub(r"(?i)\b[he]{2}lo[= ]\S+", "", origin)
    written = re.findall(r"(?i)[\[(](?:IPv6:)?([0-9a-f:.]{3,45})[\])]", seen)
    address = next(filter(is_an_address, reversed(written)), "")
    named = _FROM.match(origin)
    host = (named[2] or named[1]) if named else ""
    return Hop(as_ascii(host)[:253], address, as_ascii(by[1])[:253] if by else "", time.strip()[:80], trusted=False)


def _is_inside(address: str) -> bool:
    return not address or any(ipaddress.ip_address(address) in network for network in _INSIDE)


def _is_from_a_peer(hop: Hop, line: str, ours: Organisation) -> bool:
    """By the name that the server looked up, and not by the greeting, which the sender chooses."""
    if is_under(hop.by, _MICROSOFT):
        return is_under(hop.host, _MICROSOFT) and not hop.by.endswith(".mail.protection.outlook.com")
    named = _FROM.match(line)
    is_looked_up = bool(named and named[2])
    return is_looked_up and (ours.runs(hop.host) if ours.servers else site_of(hop.host) == site_of(hop.by))


def _hops(headers: Headers, ours: Organisation) -> tuple[dict[int, Hop], int | None]:
    """And the number of the header at which it entered."""
    hops = {number: _hop(value) for number, (name, value) in enumerate(headers) if name.lower() == "received"}
    last = max(hops, default=0)
    for number, hop in hops.items():
        is_ours = ours.runs(hop.by)
        is_local_delivery = _is_inside(hop.address) and not re.search(r"\.[a-z]", hop.by)
        if ours.servers and not (is_ours or is_local_delivery):
            return hops, None
        hops[number] = replace(hop, trusted=is_ours)
        if not (_is_inside(hop.address) or (number != last and _is_from_a_peer(hop, headers[number][1], ours))):
            return hops, number
    return hops, None


def _claims(headers: Headers, hops: dict[int, Hop]) -> Iterator[Claim]:
    for number, (name, value) in enumerate(headers):
        if name.lower() != "authentication-results":
            continue
        statements = _bare(value).split(";")
        by = as_ascii(next(iter(statements[0].split()), "").partition("/")[0])[:253]
        if "=" in by:
            nearest = min(hops, key=lambda at: abs(at - number), default=None)
            by = hops[nearest].by if nearest is not None and is_under(hops[nearest].by, _MICROSOFT) else "no server"
        for found in filter(None, map(_RESULT.match, statements)):
            about = _ABOUT.search(found[3])
            domain = as_ascii(about[1])[:253] if about else ""
            yield Claim(number, Authentication(found[1].lower(), found[2].lower()[:20], domain, by, trusted=False))


def _badness(claim: Claim) -> int:
    result = claim.result.result
    return _WORST_FIRST.index(result) if result in _WORST_FIRST else len(_WORST_FIRST)


def _one_for_each_method(claims: list[Claim]) -> list[Claim]:
    """Of one header's several signatures, one that holds is enough. Where headers differ, the worst counts."""
    chosen = []
    for method in _METHODS:
        by_header: dict[int, list[Claim]] = {}
        for claim in claims:
            if claim.result.method == method:
                by_header.setdefault(claim.header, []).append(claim)
        choose = max if method == "dkim" else min
        if best := [choose(of_one, key=_badness) for of_one in by_header.values()]:
            chosen.append(min(best, key=_badness))
    return chosen


def read_route(headers: Headers, ours: Organisation) -> Route:
    """Until the admin names their servers, the last server on the way is heard, and is not trusted."""
    hops, entered = _hops(headers, ours)
    last_of_ours = entered if entered is not None else max((at for at in hops if hops[at].trusted), default=-1)
    is_bounded = entered is not None or bool(ours.servers)
    below = min((at for at in hops if at > last_of_ours and is_bounded), default=len(headers))
    claims = list(_claims(headers, hops))
    above = [claim for claim in claims if claim.header < below]
    if ours.servers:
        came_through_ours = any(hop.trusted for hop in hops.values())
        heard = [claim for claim in above if came_through_ours and ours.runs(claim.result.by)]
    else:
        receivers = {site_of(hop.by) for at, hop in hops.items() if at < below}
        heard = [claim for claim in above if site_of(claim.result.by) in receivers] or above
    results = [
        Claim(header, replace(result, trusted=bool(ours.servers))) for header, result in _one_for_each_method(heard)
    ]
    chosen = {claim.result.method: claim.result.result for claim in results}
    counted = set(heard)
    outvoted = {claim.header for claim in heard} - {claim.header for claim in results}
    foreign = [
        claim
        for claim in claims
        if claim not in counted or (claim.header in outvoted and chosen[claim.result.method] != claim.result.result)
    ]
    return Route(hops, None if entered is None else hops[entered], results, foreign)
