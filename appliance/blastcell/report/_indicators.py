"""What to block: the names, addresses, URLs and files that the sample itself brought into play."""

import contextlib
import ipaddress
import re
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from blastcell.model._evidence import Behaviour
from blastcell.model._machine import GATEWAY_ADDRESSES
from blastcell.model._report import Indicator, Mail

_RECIPIENT = re.compile(r"^RCPT TO: ?<([^>\s]{3,254})>", re.IGNORECASE | re.MULTILINE)
_LOCAL_SUFFIXES = (".arpa", ".local", ".localdomain")


def _is_worth_blocking(address: str) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    reserved = parsed.is_multicast or parsed.is_link_local or parsed.is_loopback or address.endswith(".255")
    return not reserved and address not in GATEWAY_ADDRESSES


def _candidates(behaviour: Behaviour) -> Iterator[tuple[str, str]]:
    network = behaviour.network
    simulated = {answer for query in network.dns for answer in query.answers}
    yield from behaviour.mentions
    for url in (*(request.url for request in network.http), *(download.url for download in network.downloads)):
        yield "url", url
    for message in network.messages:
        yield from (("email", address) for address in _RECIPIENT.findall(message.text) if message.protocol == "smtp")
    for name in (*(query.name for query in network.dns), *(hello.sni or "" for hello in network.tls)):
        if "." in name.strip(".") and not name.endswith(_LOCAL_SUFFIXES):
            yield "domain", name.lower()
    for connection in network.connections:
        scanned = (connection.summary or "").startswith("scan")
        if connection.address not in simulated and not scanned and _is_worth_blocking(connection.address):
            yield "ipv6" if ":" in connection.address else "ipv4", connection.address
    made_up = {None, *(download.sha256 for download in network.downloads if not download.staged)}
    for file in behaviour.files:
        # A file that the run only added to is mostly the guest's, and a tiny one matches countless others.
        if file.sha256 not in made_up and (file.size or 0) >= 32 and {"create", "rename"} & {*file.actions}:
            yield "sha256", str(file.sha256)


def _in_link(link: str) -> Iterator[tuple[str, str]]:
    yield "url", link
    with contextlib.suppress(ValueError):
        host = urlsplit(link).hostname or ""
        if _is_worth_blocking(host):
            yield "ipv6" if ":" in host else "ipv4", host
        elif re.search(r"\.[^\d.]", host):
            yield "domain", host


def indicators(behaviour: Behaviour, mails: Sequence[Mail] = ()) -> tuple[Indicator, ...]:
    """Those of the run, then the links of each e-mail."""
    linked = (found for mail in mails for link in mail.links for found in _in_link(link))
    return tuple(Indicator(*candidate) for candidate in dict.fromkeys((*_candidates(behaviour), *linked)))
