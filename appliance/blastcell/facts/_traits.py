"""The traits by which a mail is remembered, and compared with others."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence

from blastcell.facts._link_groups import group_of
from blastcell.facts._messages import Messages
from blastcell.facts._names import name_key
from blastcell.facts._of_mail import MailMessage
from blastcell.model.domains.sites import site_of
from blastcell.model.evidence import Manifest
from blastcell.model.mail_history import MailTraits
from blastcell.model.results.documents import PICTURE, Ask, Link
from blastcell.model.results.report import Member

_COMPARED = 2000  # characters
_PERSONAL = re.compile(r"https?://\S+|\S{0,64}@[\w.-]+|\d+")
_MAX_SITES = 200
_MAX_RECIPIENTS = 50


def _digest(*traits: object) -> str:
    return hashlib.sha256(repr(traits).encode()).hexdigest()[:32]


def _wording(message: MailMessage) -> str:
    """Return the start of a mail without the addresses and numbers that differ from one copy to the next."""
    text = f"{message.mail.header('Subject')} {message.mail.text[: 2 * _COMPARED]}"
    return " ".join(_PERSONAL.sub("", text).casefold().split())[:_COMPARED]


def _traits(document: int, messages: Messages, links: list[Link], members: list[Member], asks: list[Ask]) -> MailTraits:
    message = messages.by_document[document]
    sites = sorted({site_of(link.host) for link in links})
    outline = _digest(sites, sorted({one.type for one in members}), sorted({ask.kind for ask in asks if ask.pressing}))
    on_open_sites = sorted({link.url for link in links if group_of(link) == "open"})
    contents = sorted({one.sha256 or one.path for one in members})
    sender = (message.address, message.is_authenticated, message.reply_to)
    reporter = messages.reporter_of(message)
    return MailTraits(
        document=document,
        address=message.address,
        name=name_key(message.name),
        is_authenticated=message.is_authenticated,
        outline=outline,
        origin=_digest(outline, sender, on_open_sites, contents),
        wording=_wording(message),
        sites=tuple(sites[:_MAX_SITES]),
        recipients=tuple(message.recipients[:_MAX_RECIPIENTS]),
        reporter=reporter.address if reporter else "",
        may_be_answered=reporter is not None and reporter.is_from_our_domain and not reporter.is_automatic,
    )


def traits_of(manifest: Manifest, messages: Messages, asks: Sequence[Ask]) -> tuple[MailTraits, ...]:
    """Return the traits of each mail, in the report's order. Colleagues' covering notes are left out."""
    links = defaultdict[int | None, list[Link]](list)
    for link in manifest.links:
        if link.how != PICTURE:
            links[messages.owner(link.document)].append(link)
    by_path = {member.path: member for member in manifest.members}
    members = defaultdict[int | None, list[Member]](list)
    for number, document in enumerate(manifest.documents):
        members[messages.owner(number)] += (by_path[path] for path in document.members if path in by_path)
    asked = defaultdict[int | None, list[Ask]](list)
    for ask in asks:
        asked[messages.owner(ask.document)].append(ask)
    return tuple(
        _traits(number, messages, links[number], members[number], asked[number])
        for number, message in messages.by_document.items()
        if not message.is_a_report
    )
