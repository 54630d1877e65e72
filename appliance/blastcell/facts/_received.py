"""One Received line, as Postfix, Exim, Exchange, Sendmail, qmail and the large providers write it."""

import ipaddress
import re
from typing import NamedTuple

from blastcell.facts._domains import as_ascii
from blastcell.model.domains.sites import is_an_address
from blastcell.model.results.documents import Hop

MAX_NAME = 253
_INSIDE = [
    ipaddress.ip_network(network)
    for network in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8", "::1/128", "fc00::/7", "fe80::/10")
]
_COMMENT = re.compile(r'\([^()]*\)|"[^"]*"')
_BY = re.compile(r"(?:^|\s)by\s+([^\s;]+)", re.IGNORECASE)
_FROM = re.compile(r"from\s+(\S+)(?:\s+\(([\w-]+\.[\w.-]*[a-z])\.?\s+\[)?", re.IGNORECASE)
_CLIENT = re.compile(r"from\s+\S+\s+\((?:[\w.@-]+\s+)?\[(?:IPv6:)?([0-9a-f:.]{3,45})\]", re.IGNORECASE)
_ADDRESS = re.compile(r"[\[(](?:IPv6:)?([0-9a-f:.]{3,45})[\])]", re.IGNORECASE)
_EXIM_GREETING = re.compile(r"\bhelo=", re.IGNORECASE)


class Received(NamedTuple):
    """A hop. Unless `is_looked_up`, its host is only the name with which the client greeted the server."""

    hop: Hop
    is_looked_up: bool


def without_comments(value: str) -> str:
    """Blank out comments and quoted text, where text that the sender chose ends up."""
    for _ in range(4):
        value = _COMMENT.sub(lambda found: " " * len(found[0]), value)
    return value


def is_inside(address: str) -> bool:
    return not address or any(ipaddress.ip_address(address) in network for network in _INSIDE)


def _client_address(origin: str) -> str:
    """Find the address that the server saw.

    The client chooses its greeting, which may look like an address. So an outside address wins over a private one.
    """
    usual = _CLIENT.match(origin)
    before_greeting = _EXIM_GREETING.split(origin)[0]
    likeliest_first = [
        *(usual.groups() if usual else ()),
        *reversed(_ADDRESS.findall(before_greeting)),
        *reversed(_ADDRESS.findall(origin)),
    ]
    addresses = [one for one in likeliest_first if is_an_address(one)]
    return min(addresses, key=is_inside, default="")


def read_received(value: str) -> Received:
    clauses, _, time = value.rpartition(";") if ";" in value else (value, "", "")
    by = next(reversed([*_BY.finditer(without_comments(clauses))]), None)
    origin = clauses[: by.start()] if by else clauses
    named = _FROM.match(origin)
    host = (named[2] or named[1]) if named else ""
    # Exim puts the name that it looked up where other servers put the greeting.
    is_by_exim = bool(by and re.search(r"\(Exim \d", clauses[by.end() :].partition("(envelope-from")[0]))
    is_looked_up = bool(named and (named[2] or is_by_exim)) and "may be forged" not in origin
    hop = Hop(
        host=as_ascii(host)[:MAX_NAME],
        address=_client_address(origin),
        by=as_ascii(by[1])[:MAX_NAME] if by else "",
        time=time.strip()[:80],
        trusted=False,
    )
    return Received(hop, is_looked_up)
