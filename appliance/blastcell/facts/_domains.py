"""Domain names: whose a host is, and which of them are the admin's."""

import contextlib
import ipaddress
import re
from collections.abc import Iterable
from functools import cache

import tldextract

from blastcell.config._settings import MailSettings

# Only the list that comes with the library is used. Under a hosting service, each customer is a site of its own.
_SUFFIXES = tldextract.TLDExtract(cache_dir=None, suffix_list_urls=(), include_psl_private_domains=True)
_FREE_MAIL = re.compile(
    r"(gmail|googlemail|outlook|hotmail|live|msn|yahoo|ymail|aol|icloud|me|proton|protonmail|gmx|web|mail|email|yandex"
    r"|zoho|zohomail|qq|163|126|tutanota|tuta|fastmail|t-online|orange|libero|seznam)\.[a-z.]+"
)


def as_ascii(host: str) -> str:
    """In lower case, and in punycode."""
    labels = host.lower().strip(".").split(".")
    return ".".join(label if label.isascii() else f"xn--{label.encode('punycode').decode()}" for label in labels)


def as_read(host: str) -> str:
    """As a person sees it."""

    def decoded(label: re.Match[str]) -> str:
        with contextlib.suppress(UnicodeError):
            return label[1].encode().decode("punycode").encode(errors="replace").decode()
        return label[0]

    return re.sub(r"(?<![^.])xn--([a-z0-9-]+)", decoded, host)


def is_an_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


@cache
def site_of(host: str) -> str:
    """The name that someone registered: `corp.co.uk` for `mail.corp.co.uk`."""
    if is_an_address(host):
        return host
    return _SUFFIXES(host).top_domain_under_public_suffix or ".".join(host.split(".")[-2:])


def has_public_suffix(host: str) -> bool:
    return bool(_SUFFIXES(host).suffix) or host.endswith((".example", ".test"))


def domain_of(address: str) -> str:
    return as_ascii(address.rpartition("@")[2]) if "@" in address else ""


def is_free_mail(domain: str) -> bool:
    """Anyone can have an address there, so it says nothing of who they are."""
    return bool(_FREE_MAIL.fullmatch(domain)) and site_of(domain) == domain and not domain.endswith(".test")


def is_under(host: str, names: Iterable[str]) -> bool:
    return any(host == name or host.endswith(f".{name}") for name in names)


class Organisation:
    """What the admin has said of the people whom the appliance serves."""

    def __init__(self, settings: MailSettings) -> None:
        self.domains = tuple(map(as_ascii, settings.domains))
        self.servers = tuple(map(as_ascii, settings.servers)) or self.domains
        self.trusted = (*self.domains, *map(as_ascii, settings.trusted_domains))

    def owns(self, host: str) -> bool:
        return is_under(host, self.domains)

    def runs(self, server: str) -> bool:
        return is_under(server, self.servers)

    def trusts(self, host: str) -> bool:
        return is_under(host, self.trusted)
