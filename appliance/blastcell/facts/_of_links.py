"""The facts of links and of the names in them: what each shows, where it leads, and what it resembles."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from blastcell.facts._domains import Organisation, as_ascii, as_read, domain_of
from blastcell.facts._lookalikes import likeness, skeleton, writing
from blastcell.facts._of_mail import MailMessage
from blastcell.model.domains.free_mail import is_free_mail
from blastcell.model.domains.gateways import hides_its_target
from blastcell.model.domains.redirectors import counts_clicks
from blastcell.model.domains.reputation import is_popular, is_well_known
from blastcell.model.domains.sites import has_public_suffix, is_an_address, site_of
from blastcell.model.facts import Fact, fact
from blastcell.model.results.documents import Link

# A word such as report.zip or Node.js is not taken for a host, though it could be one.
_SHOWN_HOST = re.compile(
    r"(?:\bhttps?://|\b(?=www\.))([\w-]+(?:\.[\w-]+)+)"
    r"|\A\W*([\w-]+(?:\.[\w-]+)*\.(?:[a-z]{2,}(?=/)|com|net|org|gov|edu|co\.uk|de|example|test))(?:[/?]\S*)?\W*\Z",
    re.IGNORECASE,
)
_WITH_A_USER = re.compile(r"[a-z]+://[^/\\?#@]*\.[^/\\?#@]*@", re.IGNORECASE)
_ONLY_BY_CHANCE = ("suffix", "word")  # One firm has many such names.


class Use(NamedTuple):
    """One mention of a host. `role` is `sender`, `reply_to` or `link`."""

    host: str
    role: str
    location: str


def shown_host(text: str) -> str:
    """Return the host that a link's visible text names, if it names one."""
    found = _SHOWN_HOST.search(text)
    host = as_ascii(found[1] or found[2]) if found else ""
    return host if has_public_suffix(host) else ""


class Links:
    """The links of one document. `message` is the mail that the document is, or was attached to."""

    def __init__(self, links: Mapping[int, Link], message: MailMessage | None, ours: Organisation) -> None:
        self._links = links
        self._message = message
        self._ours = ours
        self._recipients = message.recipient_sites if message else []

    def _is_ours(self, host: str) -> bool:
        """Tell whether a host is ours. Until the admin names their domains, the receiving servers' stand in."""
        if self._ours.domains:
            return self._ours.owns(host)
        return self._message is not None and site_of(host) in self._message.receiving_sites

    def _of_link(self, link: Link, at: str) -> Iterator[Fact]:
        yield fact(
            "link",
            link.url,
            at,
            how=link.how,
            trusted=link.trusted,
            ours=self._is_ours(link.host),
            number=is_an_address(link.host),
            user=bool(_WITH_A_USER.match(link.url)),
            wrappers=str(len(link.via)),
            host=link.host,
        )
        yield fact("site", link.site or "none", at, group=link.group)
        if link.text:
            yield fact("link_text", link.text, at, trusted=link.trusted)
        shown = shown_host(link.text)
        if shown and re.search(r"[.:]", link.host) and not link.trusted and site_of(shown) != site_of(link.host):
            # A site's owner may send its readers through a service that counts clicks.
            is_tracking = self._message is not None and self._message.is_confirmed(site_of(shown))
            is_ours = self._ours.owns(shown) or site_of(shown) in self._recipients
            is_ours &= not is_tracking
            # Newsletters count the clicks on links to small sites, which an impostor gains little by showing.
            is_worth_imitating = is_ours or self._ours.trusts(shown) or is_well_known(site_of(shown))
            path = link.url.partition(link.host)[2].partition("?")[0]
            is_a_counter = counts_clicks(link.host, path) or (link.group != "open" and is_popular(link.site))
            is_tracking |= is_a_counter and not is_worth_imitating
            if is_ours or not hides_its_target(link.host):
                yield fact("misleading", link.url, at, tracking=is_tracking, ours=is_ours, shown=shown)

    def _genuine_sites(self, uses: Sequence[Use]) -> dict[str, str]:
        """Return the domains that an attacker might imitate, each with its owner."""
        of_the_sender = [site_of(use.host) for use in uses if use.role == "sender"]
        of_the_sender += [self._message.site] if self._message else []
        return {
            **{site: "other" for site in of_the_sender if "." in site and not is_an_address(site)},
            **dict.fromkeys(self._recipients, "recipient"),
            **dict.fromkeys(map(site_of, self._ours.trusted), "trusted"),
            **dict.fromkeys(map(site_of, self._ours.domains), "ours"),
        }

    def _of_hosts(self, uses: Sequence[Use]) -> Iterator[Fact]:
        genuine = self._genuine_sites(uses)
        first_with_look: dict[str, str] = {}
        for host, role, at in uses:
            site = site_of(host)
            twin = first_with_look.setdefault(skeleton(site.partition(".")[0]), site)
            if self._ours.trusts(host) or is_an_address(host) or is_free_mail(host):
                continue
            if "xn--" in host:
                worst = {writing(label) for label in as_read(host).split(".")} - {"plain"}
                yield fact("host", host, at, writing=max(worst, default="plain"), role=role, reads=as_read(host))
            for other, whose in ({twin: "other"} | genuine).items():
                how = likeness(host, other)
                is_chance = whose in ("other", "trusted") and how in _ONLY_BY_CHANCE
                if how and not is_chance:
                    yield fact("lookalike", host, at, how=how, whose=whose, role=role, of=other)

    def facts(self, *, is_the_mail: bool) -> Iterator[Fact]:
        uses: dict[tuple[str, str], Use] = {}
        if is_the_mail and (message := self._message):
            for domain in (domain_of(author.address) for author in message.authors):
                uses[domain, "sender"] = Use(domain, "sender", message.location("from"))
            for domain in map(domain_of, message.reply_to):
                uses[domain, "reply_to"] = Use(domain, "reply_to", message.location("reply-to"))
        for number, link in self._links.items():
            yield from self._of_link(link, f"link-{number}")
            uses.setdefault((link.host, "link"), Use(link.host, "link", f"link-{number}"))
        yield from self._of_hosts([use for use in uses.values() if use.host])
