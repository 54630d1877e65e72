"""The facts in a mail's headers: who it says it is from, and what speaks against that."""

import re
from collections.abc import Iterator
from functools import cached_property

from blastcell.facts._addresses import ADDRESS, Mailbox, addresses, mailbox
from blastcell.facts._domains import Organisation, as_ascii, domain_of
from blastcell.facts._lookalikes import likeness, writing
from blastcell.facts._route import read_route
from blastcell.model.display import defang
from blastcell.model.domains.free_mail import is_free_mail
from blastcell.model.domains.sites import has_public_suffix, site_of
from blastcell.model.facts import Fact, fact
from blastcell.model.results.documents import Sender
from blastcell.model.results.report import Mail

_RECIPIENTS = ("delivered-to", "x-original-to", "to", "cc")
_OF_A_LIST = ("list-id", "list-post", "list-unsubscribe")
_OF_A_DISCUSSION = ("list-post", "x-beenthere", "mailing-list")
_NAMES_A_SERVICE = re.compile(rf"\W*{ADDRESS}\W*(via |\()[^@]+")
_MAX_RECIPIENT_SITES = 50
_MAX_REPLY_TO = 100
_GIST = 1000


def is_same_party(address: str, sender: str) -> bool:
    """Compare by site. At a provider of free mail, though, another address is another person's."""
    domain = domain_of(address)
    return address == sender or (site_of(domain) == site_of(domain_of(sender)) and not is_free_mail(domain))


class MailMessage:
    """One mail's headers. `number` is its index among the report's mails.

    A sender can repeat any header, and mail programs differ in which one they show. So every copy is read.
    """

    def __init__(self, mail: Mail, number: int, ours: Organisation, *, may_be_made_up: bool = False) -> None:
        self.mail = mail
        self._number = number
        self._ours = ours
        self._route = read_route(mail.headers, ours)
        self._may_be_made_up = may_be_made_up
        self._passes = [] if may_be_made_up else self._route.passes
        self.authors = [mailbox(value) for value in self._values("from") if value]
        self.name, self.address = self.authors[0] if self.authors else ("", "")
        self.domain = domain_of(self.address)
        self.site = site_of(self.domain)
        self.reply_to = list(dict.fromkeys(self._addresses("reply-to")))[:_MAX_REPLY_TO]
        self._return_path = next(iter(addresses(mail.header("Return-Path"))), "")
        self.receiving_sites = self._route.receivers

    def _values(self, wanted: str) -> list[str]:
        return [value for name, value in self.mail.headers if name.lower() == wanted]

    def _addresses(self, wanted: str) -> list[str]:
        return [address for value in self._values(wanted) for address in addresses(value)]

    def _has(self, names: tuple[str, ...]) -> bool:
        return any(name.lower() in names for name, _ in self.mail.headers)

    def location(self, header: str | int) -> str:
        """Return the location of a header in the report, given its name or its number."""
        if isinstance(header, str):
            names = [name.lower() for name, _ in self.mail.headers]
            header = names.index(header) if header in names else 0
        return f"header-{self._number}-{header}"

    @cached_property
    def recipients(self) -> list[str]:
        return list(dict.fromkeys(address for name in _RECIPIENTS for address in self._addresses(name)))

    @property
    def subjects(self) -> list[str]:
        return self._values("subject")

    @cached_property
    def recipient_sites(self) -> list[str]:
        sites = dict.fromkeys(site_of(domain_of(address)) for address in self.recipients)
        return [site for site in sites if "." in site and not is_free_mail(site)][:_MAX_RECIPIENT_SITES]

    @property
    def gist(self) -> str:
        """Return the subject and the start of the body, which say what the attachments are meant to be."""
        return " ".join(" ".join([*self.subjects, self.mail.text[:_GIST]]).split())

    def is_confirmed(self, site: str) -> bool:
        """Tell whether a receiving server found that the mail's author is at that site."""
        if any(one.method == "dmarc" and one.result == "fail" for _, one in self._route.results):
            return False
        for one in self._passes:
            is_about_the_only_author = one.method == "dmarc" and not one.domain and len(self.authors) == 1
            if site and site == (self.site if is_about_the_only_author else site_of(one.domain)):
                return True
        return False

    @cached_property
    def is_authenticated(self) -> bool:
        """Tell whether one of the admin's own servers found that the mail's only author is at its address's site."""
        is_by_our_server = any(one.trusted and one.result == "pass" for _, one in self._route.results)
        return len(self.authors) == 1 and is_by_our_server and self.is_confirmed(self.site)

    @cached_property
    def is_from_our_domain(self) -> bool:
        """Tell whether its only author is ours, and nothing shows that an outsider wrote it."""
        is_unchallenged = self.is_authenticated or not (self._route.may_be_from_outside or self._may_be_made_up)
        return len(self.authors) == 1 and self._ours.owns(self.domain) and is_unchallenged

    @cached_property
    def is_internal(self) -> bool:
        """Tell whether our own servers bear out that a colleague wrote it."""
        return self.is_from_our_domain and not self.doubt()

    @property
    def is_a_report(self) -> bool:
        """Tell whether it is the note with which a colleague passed on another mail."""
        return self.mail.wrapper and self.mail.sender is not None and self.mail.sender.is_ours

    @property
    def is_automatic(self) -> bool:
        """Tell whether a program sent it, by RFC 3834, so that an answer could start a loop."""
        is_marked = any(value.strip().lower() != "no" for value in self._values("auto-submitted"))
        is_bulk = any(value.strip().lower() in ("bulk", "list", "junk") for value in self._values("precedence"))
        is_a_bounce = any(value.strip() == "<>" for value in self._values("return-path"))
        return is_marked or is_bulk or is_a_bounce or self._has(_OF_A_LIST)

    @cached_property
    def _trusted_relay(self) -> str:
        """Name the domain, if the admin trusts it, that our server found to have passed the mail on."""
        authors = {site_of(domain_of(author.address)) for author in self.authors}
        domains = (one.domain for one in self._passes if site_of(one.domain) not in authors)
        return next(filter(self._ours.trusts, domains), "")

    def _is_by_a_service(self, author: Mailbox) -> bool:
        """Tell whether a confirmed sender says openly that it writes for someone, as calendars and lists do."""
        if not (_NAMES_A_SERVICE.fullmatch(author.name) and self.is_confirmed(site_of(domain_of(author.address)))):
            return False
        named = addresses(re.findall(ADDRESS, author.name)[0].strip("'"))
        return all(one in named or is_same_party(one, author.address) for one in self.reply_to)

    def doubt(self) -> str:
        """Say why the mail cannot be taken to be from whom it claims, or return nothing."""
        for author in self.authors:
            domain = domain_of(author.address)
            is_confirmed = self.is_confirmed(site_of(domain))
            claim = f"It claims to be from {defang(author.address)}"
            if self._ours.owns(domain) and not any(hop.trusted for hop in self._route.hops.values()):
                return f"{claim}, and no server on its route is one of ours."
            if self._ours.owns(domain) and self._may_be_made_up:
                return f"{claim}, and only the stranger who forwarded it says so."
            if self._ours.owns(domain) and self._route.may_be_from_outside and not is_confirmed:
                return f"{claim}. It came from outside, and no check by our servers bears that out."
            if self._route.failed_behind_gateway and not is_confirmed:
                return f"{claim}. It failed DMARC behind our gateway, and no check before that bears it out."
            if self._imitated(author)[0] == "address":
                return f"Its sender, {defang(author.address)}, says that it writes for another address."
        return ""

    def _lookalikes(self) -> tuple[str, ...]:
        """List its own domains that imitate ours. The same name under another suffix may well be ours too."""
        genuine = [site_of(domain) for domain in self._ours.trusted] or self.receiving_sites
        domains = dict.fromkeys(map(domain_of, (*(author.address for author in self.authors), *self.reply_to)))
        return tuple(
            domain
            for domain in domains
            if not (self._ours.trusts(domain) or is_free_mail(domain))
            and any(likeness(domain, site) not in (None, "suffix") for site in genuine)
        )

    def sender(self, reported_to: set[str]) -> Sender:
        """Describe the sender.

        `reported_to` has the sites of all recipients in the sample, including the reporter's.
        """
        is_the_reporter = self.mail.wrapper and self.site in reported_to
        foreign = [
            one for one in self.reply_to if not (is_same_party(one, self.address) or self._ours.owns(domain_of(one)))
        ]
        # Our own contact form names its visitor there, and a list names itself.
        is_passed_on = self._trusted_relay or (self._ours.owns(self.domain) and self.is_confirmed(self.site))
        return Sender(
            name=self.name,
            address=self.address,
            reply_to=tuple(self.reply_to),
            return_path=self._return_path,
            route=tuple(self._route.hops.values()),
            entry=self._route.entry,
            authentication=tuple(result for _, result in self._route.results),
            is_ours=self._ours.owns(self.domain) or is_the_reporter,
            foreign_reply_to=() if is_passed_on else tuple(foreign),
            lookalikes=self._lookalikes(),
            authenticated=self.is_authenticated,
        )

    def _imitated(self, author: Mailbox) -> tuple[str, str]:
        """Find what in the display name passes for an address or a domain that is not the sender's, and its site."""
        name = re.sub(r"\s*([@\uff20])\s*", "@", author.name)
        for address in re.findall(ADDRESS, name):
            domain = domain_of(address)
            if has_public_suffix(domain) and not is_same_party(address.lower().strip("'"), author.address):
                return "address", site_of(domain)
        for domain in map(as_ascii, re.findall(r"[\w-]+(?:\.[\w-]+)+", name)):
            is_telling = self._ours.trusts(domain) or site_of(domain) in self.recipient_sites
            if is_telling and site_of(domain) != site_of(domain_of(author.address)):
                return "domain", site_of(domain)
        return "nothing", ""

    def _of_author(self, author: Mailbox) -> Iterator[Fact]:
        at = self.location("from")
        domain = domain_of(author.address)
        yield fact(
            "from",
            author.address or "nobody",
            at,
            ours=self._ours.owns(domain),
            free=is_free_mail(domain),
            outside=bool(self._route.entry and any(hop.trusted for hop in self._route.hops.values())),
            headers=str(len(self._values("from"))),
            confirmed=self.is_confirmed(site_of(domain)),
        )
        if author.name:
            imitates, site = self._imitated(author)
            yield fact(
                "display_name",
                author.name,
                at,
                imitates=imitates,
                ours=self._ours.owns(site) or site in self.recipient_sites,
                mixed=any(writing(word) == "mixed" for word in re.split(r"[\s\-\u2010-\u2015/|(),]+", author.name)),
                address=author.address,
                service=self._is_by_a_service(author),
            )
        for address in self.reply_to:
            yield fact(
                "reply_to",
                address,
                self.location("reply-to"),
                same=is_same_party(address, author.address) or self._ours.owns(domain_of(address)),
                free=is_free_mail(domain_of(address)),
                sender=author.address,
            )
        if self._return_path:
            is_same = site_of(domain_of(self._return_path)) == site_of(domain)
            yield fact(
                "return_path", self._return_path, self.location("return-path"), same=is_same, sender=author.address
            )

    def facts(self) -> Iterator[Fact]:
        for number, (name, value) in enumerate(self.mail.headers):
            yield fact("header", f"{name}: {value}", self.location(number))
        for author in self.authors:
            yield from self._of_author(author)
        if self._trusted_relay:
            yield fact("trusted_relay", self._trusted_relay, self.location("authentication-results"))
        if self._has(_OF_A_LIST):
            yield fact("list", "discussion" if self._has(_OF_A_DISCUSSION) else "bulk", self.location("list-id"))
        for number, hop in self._route.hops.items():
            is_entry = hop is self._route.entry
            yield fact(
                "hop",
                hop.address or "unknown",
                self.location(number),
                trusted=hop.trusted,
                entry=is_entry,
                host=hop.host,
                by=hop.by,
            )
        for number, one in self._route.results:
            yield fact(
                "auth",
                f"{one.method}={one.result}",
                self.location(number),
                trusted=one.trusted,
                domain=one.domain,
                by=one.by,
            )
        not_passed = {one.method for _, one in self._route.results if one.result != "pass"}
        for number, one in self._route.foreign:
            yield fact(
                "foreign_auth",
                f"{one.method}={one.result}",
                self.location(number),
                ours=self._ours.runs(one.by) if self._ours.servers else site_of(one.by) in self.receiving_sites,
                by=one.by,
                contradicted=one.method in not_passed,
            )
