"""Indicators that would do harm if they were blocked. They stay in the report, as context, with the reason."""

import contextlib
import ipaddress
import re
from collections.abc import Iterable, Sequence
from urllib.parse import urlsplit

from msgspec.structs import replace

from blastcell.model.domains.free_mail import is_free_mail
from blastcell.model.domains.gateways import hides_its_target
from blastcell.model.domains.reputation import is_dynamic_dns, is_open, listed_in, with_parents
from blastcell.model.domains.sites import site_of
from blastcell.model.results.report import Indicator

_Address = ipaddress.IPv4Address | ipaddress.IPv6Address
_BY_THE_ADMIN = "on the admin's list"
# MISP's lists, by folder. Those of clouds and CDNs are left out, since anyone can rent an address there, and so are
# those of documentation addresses and reserved names, which only an exercise would name.
_NETWORKS = {"rfc1918": "a private address", "rfc6598": "a private address", "multicast": "a multicast address"}
_RESOLVERS = dict.fromkeys(("public-dns-v4", "public-dns-v6"), "a public DNS resolver")
_SERVICES = {
    "whats-my-ip": "tells any client its address",
    "findip-host": "tells any client its address",
    "captive-portals": "a connectivity check",
}
_SITES = {"tranco10k": "a popular site", "cisco_top20k": "a popular site", "url-shortener": "a link shortener"}
_RESERVED_SITES = ("example.com", "example.net", "example.org")
_SITES_OWN_PAGE = re.compile(r"/(privacy|legal|terms|tos|policy|policies|about|help|login|signin)/?")
_HASHES = dict.fromkeys(("empty-hashes", "common-ioc-false-positive", "ti-falsepositives"), "a common, harmless file")


def _is_within(address: _Address, networks: Iterable[str]) -> bool:
    for network in networks:
        with contextlib.suppress(ValueError):
            if address in ipaddress.ip_network(network, strict=False):
                return True
    return False


def _listed(lists: dict[str, str], *values: str) -> str:
    return next((reason for name, reason in lists.items() if not listed_in(name).isdisjoint(values)), "")


def _wholly_harmless(host: str, own: Sequence[str]) -> str:
    """Return the reason why nothing on this host should be blocked, not even a URL, or "" if there is none."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        if not set(own).isdisjoint(with_parents(host)):
            return _BY_THE_ADMIN
        if hides_its_target(host):
            return "a mail gateway, whose target is unknown"
        return _listed({"whats-my-ip": _SERVICES["whats-my-ip"]}, *with_parents(host)[:-1])
    if _is_within(address, own):
        return _BY_THE_ADMIN
    if address.is_loopback or address.is_link_local or _is_within(address, ["fc00::/7"]):
        return "a private address"
    within = (reason for name, reason in _NETWORKS.items() if _is_within(address, listed_in(name)))
    return next(within, "") or _listed(_RESOLVERS, str(address), f"{address}/32", f"{address}/128")


def _well_known(host: str) -> str:
    """Give the reason, if the host belongs to a site that everyone uses. A dynamic DNS name is its user's own."""
    if reason := _listed(_SERVICES | _SITES, host, host.removeprefix("www.")):
        return reason
    site = site_of(host)
    if site in _RESERVED_SITES or is_dynamic_dns(site):
        return ""
    return _listed(_SITES, site) or ("a site where anyone can publish" if is_open(host, with_subdomains=False) else "")


def _of_host(host: str, own: Sequence[str]) -> str:
    return _wholly_harmless(host, own) or _well_known(host)


def _of_mailbox(address: str) -> str:
    """Return the reason not to block a well-known site's address. It is either forged, or used to write to everyone."""
    domain = address.rpartition("@")[2]
    return "" if is_free_mail(domain) else _well_known(domain)


def _of_url(url: str, own: Sequence[str]) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    host = (parts.hostname or "").rstrip(".")
    is_everyones = (
        re.fullmatch(r"/?|/(dns-query|gen(erate)?_204|(success|ncsi|connecttest)\.txt)", parts.path) and not parts.query
    )
    is_a_customers_host = not (_listed(_SITES, host, host.removeprefix("www.")) or is_open(host, with_subdomains=False))
    is_a_users_page = is_a_customers_host or not (is_everyones or _SITES_OWN_PAGE.fullmatch(parts.path))
    return _wholly_harmless(host, own) if is_open(host) and is_a_users_page else _of_host(host, own)


def _reason(indicator: Indicator, own: Sequence[str]) -> str:
    value = indicator.value.lower()
    if value in own:
        return _BY_THE_ADMIN
    match indicator.type:
        case "domain" | "ipv4" | "ipv6":
            return _of_host(value.rstrip("."), own)
        case "url":
            return _of_url(value, own)
        case "mining_pool":
            return _wholly_harmless(value.rpartition(":")[0], own)
        case "email":
            return _wholly_harmless(value.rpartition("@")[2], own) or _of_mailbox(value)
        case "sha256":
            return _listed(_HASHES, value)
    return ""


def with_context(found: Iterable[Indicator], never_block: Sequence[str] = ()) -> tuple[Indicator, ...]:
    """Give each indicator its reason not to be blocked, if any. `never_block` has names, networks and exact values."""
    own = [entry.lower().strip().removeprefix("*").strip(".") for entry in never_block]
    return tuple(one if one.context else replace(one, context=_reason(one, own)) for one in found)
