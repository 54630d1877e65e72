"""Allowlists: the only hosts outside its slot that a guest can reach."""

import ipaddress
import re
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

_ENDPOINT = r"\s*(\[[0-9a-fA-F:.]+\]|[A-Za-z0-9_](?:[A-Za-z0-9_.-]{0,251})):(\d{1,5})\s*"


class Endpoint(NamedTuple):
    """A host's name or address, and a port."""

    host: str
    port: int


def literal(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Parse an IP address, or return None for a name. An IPv4-mapped IPv6 address counts as IPv4."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _parse_endpoint(text: str) -> Endpoint:
    found = re.fullmatch(_ENDPOINT, text)
    if not found or not 0 < int(found[2]) < 65536:
        raise ValueError(f"{text!r} is not HOST:PORT")
    host = found[1].strip("[]").rstrip(".").lower()
    return Endpoint(str(literal(host) or host), int(found[2]))


class Allowlist(Struct, frozen=True, forbid_unknown_fields=True):
    """Each of `hosts` is HOST:PORT, or HOST:PORT=HOST:PORT: what the guest asks for, then where that really is.

    With a `proxy`, all other HTTP and HTTPS goes through that.
    """

    hosts: tuple[str, ...] = ()
    authority: str = ""  # PEM certificates to trust
    analyses: bool = False  # Analyses may choose it too.
    proxy: Annotated[str, Meta(pattern=r"^(https?://(\[[0-9a-fA-F:.]+\]|[\w.-]+):\d{1,5}/?)?\Z")] = ""
    proxy_checks_addresses: bool = False  # so names are not looked up here

    def __post_init__(self) -> None:
        self.routes()

    def routes(self) -> dict[Endpoint, Endpoint]:
        """Map each endpoint that a guest may ask for to the endpoint that it really reaches."""
        return {
            _parse_endpoint(entry.partition("=")[0]): _parse_endpoint(entry.split("=", 1)[-1]) for entry in self.hosts
        }
