"""Domain names: whose a host is, and which of them are the admin's."""

import contextlib
import ipaddress
import re

from blastcell.config.settings import MailSettings
from blastcell.model.domains.sites import is_under

MICROSOFT = ("outlook.com", "office365.com", "exchangelabs.com", "mx.microsoft.com")
GOOGLE = ("google.com",)
_PROVIDERS = {"microsoft365": MICROSOFT, "google": ("mx.google.com",)}


def as_ascii(host: str) -> str:
    """Return a host name in lower case and in punycode."""
    labels = host.lower().strip(".").split(".")
    return ".".join(label if label.isascii() else f"xn--{label.encode('punycode').decode()}" for label in labels)


def as_read(host: str) -> str:
    """Return a host name as a person sees it, with punycode decoded."""

    def decoded(label: re.Match[str]) -> str:
        with contextlib.suppress(UnicodeError):
            return label[1].encode().decode("punycode").encode(errors="replace").decode()
        return label[0]

    return re.sub(r"(?<![^.])xn--([a-z0-9-]+)", decoded, host)


def domain_of(address: str) -> str:
    return as_ascii(address.rpartition("@")[2]) if "@" in address else ""


def _as_network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    try:
        return ipaddress.ip_network(text, strict=False)
    except ValueError:
        return None


class Organisation:
    """The admin's own domains, mail servers and trusted domains."""

    def __init__(self, settings: MailSettings) -> None:
        self.domains = tuple(map(as_ascii, settings.domains))
        self.executives = settings.executives
        self.brands = settings.brands
        self.trusted = (*self.domains, *map(as_ascii, settings.trusted_domains))
        self.server_networks = tuple(filter(None, map(_as_network, settings.servers)))
        named = tuple(as_ascii(server) for server in settings.servers if not _as_network(server))
        of_provider = _PROVIDERS.get(settings.provider or "", ())
        if any(name in MICROSOFT for name in named):  # One of Microsoft's names stands for all of them.
            of_provider += MICROSOFT
        self.servers = (*(named or self.domains), *of_provider)

    def owns(self, host: str) -> bool:
        return is_under(host, self.domains)

    def runs(self, server: str) -> bool:
        return is_under(server, self.servers)

    def runs_itself(self, server: str) -> bool:
        """Tell whether a server is ours, and is not one that a provider shares among its customers."""
        return self.runs(server) and not is_under(server, (*MICROSOFT, *GOOGLE))

    def has_server_at(self, address: str) -> bool:
        return bool(address) and any(ipaddress.ip_address(address) in network for network in self.server_networks)

    def trusts(self, host: str) -> bool:
        return is_under(host, self.trusted)
