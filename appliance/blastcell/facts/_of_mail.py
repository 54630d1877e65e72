"""The facts in a mail's headers: who it says it is from, and what speaks against that."""

import re
from collections.abc import Iterator
from functools import cached_property

from blastcell.facts._addresses import ADDRESS, addresses, mailbox
from blastcell.facts._domains import Organisation, as_ascii, domain_of, has_public_suffix, is_free_mail, site_of
from blastcell.facts._fact import Fact, fact
from blastcell.facts._lookalikes import writing
from blastcell.facts._route import read_route
from blastcell.model._documents import Sender
from blastcell.model._report import Mail

_RECIPIENTS = ("delivered-to", "x-original-to", "to", "cc")
_OF_A_LIST = ("list-id", "list-post", "list-unsubscribe")
_OF_A_DISCUSSION = ("list-post", "x-beenthere", "mailing-list")
_MAX_RECIPIENT_SITES = 20
_MAX_REPLY_TO = 20
_GIST = 1000


class Letter:
    """One mail. `number` is its place among the report's."""

    def __init__(self, mail: Mail, number: int, ours: Organisation) -> None:
        self._mail = mail
        self._number = number
        self._ours = ours
        self._route = read_route(mail.headers, ours)
        self._name, self.address = mailbox(mail.header("From"))
        self.domain = domain_of(self.address)
        self.site = site_of(self.domain)
        self.reply_to = addresses(mail.header("Reply-To"))[:_MAX_REPLY_TO]
        self._return_path = next(iter(addresses(mail.header("Return-Path"))), "")

    def _has(self, names: tuple[str, ...]) -> bool:
        return any(name.lower() in names for name, _ in self._mail.headers)

    def place(self, header: str | int) -> str:
        """Of a header, by its name or its number."""
        if isinstance(header, str):
            names = [name.lower() for name, _ in self._mail.headers]
            header = names.index(header) if header in names else 0
        return f"header-{self._number}-{header}"

    @cached_property
    def recipient_sites(self) -> list[str]:
        found = (one for name, value in self._mail.headers if name.lower() in _RECIPIENTS for one in addresses(value))
        sites = dict.fromkeys(site_of(domain_of(address)) for address in found)
        return [site for site in sites if "." in site and not is_free_mail(site)][:_MAX_RECIPIENT_SITES]

    @property
    def is_of_a_list(self) -> bool:
        return self._has(_OF_A_LIST)

    @property
    def gist(self) -> str:
        """Its subject and its first words, which tell what its attachments are meant to be."""
        return " ".join(f"{self._mail.header('Subject')} {self._mail.text[:_GIST]}".split())

    def result(self, method: str) -> str:
        return next((one.result for _, one in self._route.results if one.method == method), "")

    def _is_the_senders(self, address: str) -> bool:
        """At a provider of free mail, another address is another person's."""
        domain = domain_of(address)
        return address == self.address or (site_of(domain) == self.site and not is_free_mail(domain))

    def sender(self, reported_to: set[str]) -> Sender:
        """`reported_to` are the sites of all recipients in the sample, among which is whoever forwarded it."""
        is_the_reporter = self._mail.wrapper and self.site in reported_to
        foreign = [one for one in self.reply_to if not (self._is_the_senders(one) or self._ours.owns(domain_of(one)))]
        return Sender(
            name=self._name,
            address=self.address,
            reply_to=tuple(self.reply_to),
            return_path=self._return_path,
            route=tuple(self._route.hops.values()),
            entry=self._route.entry,
            authentication=tuple(result for _, result in self._route.results),
            is_ours=self._ours.owns(self.domain) or is_the_reporter,
            foreign_reply_to=() if self._has(_OF_A_DISCUSSION) else tuple(foreign),
        )

    def _imitated(self) -> tuple[str, str]:
        """What in the display name passes for an address or a domain that is not the sender's, and its site."""
        name = re.sub(r"\s*([@\uff20])\s*", "@", self._name)
        for address in re.findall(ADDRESS, name):
            domain = domain_of(address)
            if has_public_suffix(domain) and not self._is_the_senders(address.lower().strip("'")):
                return "address", site_of(domain)
        for domain in map(as_ascii, re.findall(r"[\w-]+(?:\.[\w-]+)+", name)):
            is_telling = self._ours.trusts(domain) or site_of(domain) in self.recipient_sites
            if is_telling and site_of(domain) != self.site:
                return "domain", site_of(domain)
        return "nothing", ""

    def _of_sender(self) -> Iterator[Fact]:
        at = self.place("from")
        values = [value for name, value in self._mail.headers if name.lower() == "from"]
        yield fact(
            "from",
            self.address or "nobody",
            at,
            ours=self._ours.owns(self.domain),
            free=is_free_mail(self.domain),
            outside=bool(self._route.entry and self._route.entry.trusted),
            headers=str(len(values)),
        )
        if self._name:
            imitates, site = self._imitated()
            is_ours = self._ours.owns(site) or site in self.recipient_sites
            is_mixed = any(writing(word) == "mixed" for word in self._name.split())
            yield fact(
                "display_name", self._name, at, imitates=imitates, ours=is_ours, mixed=is_mixed, address=self.address
            )
        for address in self.reply_to:
            domain = domain_of(address)
            is_same = self._is_the_senders(address) or self._ours.owns(domain)
            yield fact(
                "reply_to",
                address,
                self.place("reply-to"),
                same=is_same,
                free=is_free_mail(domain),
                sender=self.address,
            )
        if self._return_path:
            is_same = site_of(domain_of(self._return_path)) == self.site
            yield fact("return_path", self._return_path, self.place("return-path"), same=is_same, sender=self.address)

    def facts(self) -> Iterator[Fact]:
        for number, (name, value) in enumerate(self._mail.headers):
            yield fact("header", f"{name}: {value}", self.place(number))
        if self._mail.header("From"):
            yield from self._of_sender()
        if self.is_of_a_list:
            yield fact("list", "discussion" if self._has(_OF_A_DISCUSSION) else "bulk", self.place("list-id"))
        for number, hop in self._route.hops.items():
            is_entry = hop is self._route.entry
            yield fact(
                "hop",
                hop.address or "unknown",
                self.place(number),
                trusted=hop.trusted,
                entry=is_entry,
                host=hop.host,
                by=hop.by,
            )
        for number, one in self._route.results:
            yield fact(
                "auth",
                f"{one.method}={one.result}",
                self.place(number),
                trusted=one.trusted,
                domain=one.domain,
                by=one.by,
            )
        receivers = {site_of(hop.by) for hop in (self._route.entry,) if hop}
        for number, one in self._route.foreign:
            is_in_our_name = self._ours.runs(one.by) if self._ours.servers else site_of(one.by) in receivers
            yield fact("foreign_auth", f"{one.method}={one.result}", self.place(number), ours=is_in_our_name, by=one.by)
