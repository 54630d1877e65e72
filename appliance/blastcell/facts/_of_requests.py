"""The facts of what a mail asks for, of who asks, and of what is known of them."""

from collections.abc import Iterator, Sequence

from blastcell.facts._domains import Organisation
from blastcell.facts._names import brand_domains, brands_in, brands_on, executives_in, is_shown_as_our_it
from blastcell.facts._of_mail import MailMessage, is_same_party
from blastcell.model.display import one_line
from blastcell.model.domains.free_mail import is_free_mail
from blastcell.model.domains.reputation import is_well_known
from blastcell.model.domains.sites import is_under
from blastcell.model.facts import Fact, fact
from blastcell.model.mail_history import Known
from blastcell.model.results import gaps
from blastcell.model.results.documents import IN_CODE, Ask, Document, Link, SenderHistory, SenderState
from blastcell.model.results.report import FLAGGED, Gap
from blastcell.model.results.sentences import ASKED_FOR

_OF_MONEY = ("payment", "gift_cards", "payroll")
_HEADING = 300  # characters


def _leads(links: Sequence[Link]) -> str:
    """Say where the worst of some links leads. A site that was found harmless on one visit is still unknown."""
    followed = [link for link in links if link.cleared != "picture" and link.how != IN_CODE]
    if any(link.cleared in ("", "visited") for link in followed):
        return "unknown"
    return "known" if followed else "nowhere"


def page_facts(number: int, document: Document, page_host: str, ours: Organisation) -> Iterator[Fact]:
    """Yield a fact for each brand that a page with a form shows, if neither the page nor its form is that brand's."""
    forms = [one.details.get("host") or page_host for one in document.features if one.kind == "form"]
    for brand in brands_on(document.text[:_HEADING], ours) if forms else ():
        if not all(ours.trusts(host) or is_under(host, brand_domains(ours)[brand]) for host in forms):
            yield fact("poses_as", brand, f"document-{number}", kind="brand", role="page", leads="unknown")


class Requests:
    """The requests and the links of one mail with its attachments, or of a document that came in none."""

    def __init__(
        self, message: MailMessage | None, asks: Sequence[Ask], links: Sequence[Link], known: Known, ours: Organisation
    ) -> None:
        self._message = message
        self._leads = _leads(links)
        # A passing mention of signing in asks for nothing, if there is nowhere to do so.
        real = (ask for ask in asks if ask.pressing or ask.kind != "sign_in" or self._leads != "nowhere")
        self.asks = tuple(sorted(real, key=lambda ask: not ask.pressing))
        self._known = known
        self._ours = ours
        self._asker = self._who_asks()

    def _state(self, message: MailMessage) -> SenderState:
        review = self._known.sender_review
        if message.is_internal:
            return "ours"
        if review and review.verdict in FLAGGED:
            return "flagged"
        is_trusted = message.is_authenticated and self._ours.trusts(message.domain)
        if is_trusted or (review and review.verdict == "clean"):
            return "established"
        return "seen" if self._known.earlier else "first_contact"

    def _who_asks(self) -> str:
        message = self._message
        if message is None:
            return "nobody"
        is_a_colleagues_note = message.is_a_report and not (message.mail.sender and message.mail.sender.entry)
        if is_a_colleagues_note or message.is_internal:
            return "ours"
        if self._state(message) == "established":
            return "established"
        is_a_known_firm = is_well_known(message.site) and not is_free_mail(message.site)
        return "well_known" if message.is_authenticated and is_a_known_firm else "stranger"

    def _usual_address(self, message: MailMessage) -> str:
        usual = self._known.usual_address
        return usual if usual and self._asker == "stranger" and not is_same_party(usual, message.address) else ""

    def history(self, message: MailMessage) -> SenderHistory:
        review = self._known.sender_review
        reviewed_in = review.analysis if review else None
        return SenderHistory(self._state(message), self._known.earlier, reviewed_in, self._usual_address(message))

    def _poses(self, message: MailMessage) -> Iterator[tuple[str, str]]:
        """Yield whom a stranger's display names claim to be, each with its kind."""
        for author in message.authors if self._asker == "stranger" else ():
            executives = executives_in(author, self._ours, is_authenticated=message.is_authenticated)
            yield from ((name, "executive") for name in executives)
            yield from ((brand, "brand") for brand in brands_in(author, self._ours))
            if is_shown_as_our_it(author, self._ours):
                yield "our IT", "it"
        if usual := self._usual_address(message):
            yield usual, "correspondent"

    def _of_the_sender(self, message: MailMessage) -> Iterator[Fact]:
        at = message.location("from")
        state = self._state(message)
        yield fact("history", state, at, earlier=str(self._known.earlier))
        for name, kind in self._poses(message):
            yield fact("poses_as", name, at, kind=kind, role="sender", leads=self._leads)
        # A forged copy of an established sender's mail must not bring the real one down with it.
        campaign_review = None if state == "established" else self._known.campaign_review
        for what, review in (("sender", self._known.sender_review), ("campaign", campaign_review)):
            if review:
                yield fact("reviewed", what, at, verdict=review.verdict, analysis=str(review.analysis))

    def facts(self) -> Iterator[Fact]:
        for ask in self.asks:
            at = f"document-{ask.document}"
            yield fact(
                "asks", ask.words, at, kind=ask.kind, pressing=ask.pressing, asker=self._asker, leads=self._leads
            )
        if self._message and not self._message.is_a_report:
            yield from self._of_the_sender(self._message)

    def blocking(self) -> list[Ask]:
        """List the requests that rule out `clean`: any from outside, and elsewhere a pressing one."""
        if self._asker == "ours":
            return [ask for ask in self.asks if ask.pressing and ask.kind in _OF_MONEY]
        return [ask for ask in self.asks if ask.pressing or self._message]

    def gaps(self) -> Iterator[Gap]:
        for ask in self.blocking()[:1]:
            yield gaps.ASKS.gap(f'It seems to ask for {ASKED_FOR[ask.kind]}: "{one_line(ask.words, 240)}"')
