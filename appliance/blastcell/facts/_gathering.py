"""The text of facts: for each mail and document, a block of lines. docs/mail.md describes it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import BinaryIO

from msgspec.structs import replace

from blastcell.config.settings import MailSettings
from blastcell.facts._domains import Organisation
from blastcell.facts._of_links import Links, shown_host
from blastcell.facts._of_mail import MailMessage
from blastcell.model.display import defang, some_of
from blastcell.model.evidence import Facts, Manifest
from blastcell.model.facts import Fact, fact
from blastcell.model.results import gaps
from blastcell.model.results.documents import IN_CODE, PICTURE, Document, Link
from blastcell.model.results.proofs import Ran
from blastcell.model.results.report import Gap, Mail, Member

_VISITED_SAFELY = ("http://", "https://")
_MAX_DOUBTS = 5


def _members_by_document(manifest: Manifest) -> dict[int, list[tuple[Member, str]]]:
    """List each document's members, also inside archives, each with the type of the archive that holds it."""
    holders = {path: number for number, document in enumerate(manifest.documents) for path in document.members}
    types = {member.path: member.type for member in manifest.members}
    found = defaultdict(list)
    for member in manifest.members:
        is_direct = member.path in holders
        if is_direct or member.inside in holders:
            number = holders.setdefault(member.path, holders.get(member.inside, 0))
            found[number].append((member, "nothing" if is_direct else types[member.inside]))
    return found


def _lines_of(text: str) -> Iterator[str]:
    return filter(None, (" ".join(line.split()) for line in text.split("\n")))


def _of_content(number: int, document: Document, members: list[tuple[Member, str]]) -> Iterator[Fact]:
    at = f"document-{number}"
    for member, archive in members:
        yield fact("member", member.name, at, type=member.type, state=member.state, archive=archive)
    for feature in document.features:
        yield Fact(feature.kind, feature.subject, at, feature.details)
    for index, code in enumerate(document.code):
        for line in _lines_of(code.text):
            yield fact(
                "code", line, f"code-{number}-{index}", language=code.language, layer=str(code.layer), name=code.name
            )
    # Where a line breaks is chance, so a paragraph is one line.
    for paragraph in document.text.split("\n\n"):
        if line := " ".join(paragraph.split()):
            yield fact("words", line, at)


def _with_senders(mail: tuple[Mail, ...], ours: Organisation) -> tuple[tuple[Mail, ...], bool]:
    """Return the mail with its senders, and whether a stranger forwarded some of it.

    A stranger who forwards a mail reports nothing, and may have made it up. So theirs comes first.
    """
    messages = [MailMessage(one, number, ours) for number, one in enumerate(mail)]
    reported_to = {site for message in messages for site in message.recipient_sites}
    by_strangers = []
    others = []
    for one, message in zip(mail, messages, strict=True):
        sender = message.sender(reported_to)
        if one.wrapper and sender.entry and not sender.is_ours:
            by_strangers.append(replace(one, sender=sender, wrapper=False))
        else:
            others.append(replace(one, sender=sender))
    return (*by_strangers, *others), bool(by_strangers)


def _quoted_by_strangers(manifest: Manifest, mail: tuple[Mail, ...]) -> dict[int, list[int]]:
    """Map each stranger's mail to the mails that it quotes inline. Those count as the stranger's own text."""
    inline = {one.document for one in mail if one.forwarded == "inline"}
    by_strangers = {one.document for one in mail if one.sender and not one.sender.is_ours}
    found = defaultdict[int, list[int]](list)
    for number in sorted(filter(None, inline)):
        outer: int | None = number
        while outer is not None and outer in inline:
            parent = manifest.documents[outer].parent
            outer = parent if parent is not None and parent < outer else None
        if outer is not None and outer in by_strangers:
            found[outer].append(number)
    return found


def _message_of(number: int | None, manifest: Manifest, messages: dict[int | None, MailMessage]) -> MailMessage | None:
    """Return the mail that a document is, or that it was attached to."""
    while number is not None and number not in messages:
        parent = manifest.documents[number].parent
        number = parent if parent is not None and parent < number else None
    return messages.get(number)


def _unvisited(links: tuple[Link, ...], visited: set[str], ours: Organisation) -> tuple[Gap, ...]:
    """Return a gap for the links that nobody visited. URLs in code are left out, since unrun code has its own gap."""
    waiting = [
        link for link in links if not (link.trusted or link.how == IN_CODE or link.url.partition("#")[0] in visited)
    ]
    urls = list(dict.fromkeys(link.url for link in sorted(waiting, key=lambda link: link.how == PICTURE)))
    # A reader may type in the address that a link shows, wherever that link leads.
    listed_hosts = {link.host for link in waiting}
    urls += dict.fromkeys(
        link.text
        for link in links
        if link.trusted and (host := shown_host(link.text)) and not (ours.trusts(host) or host in listed_hosts)
    )
    if not urls:
        return ()
    listed = some_of([defang(url) for url in urls])
    return (
        gaps.LINKS_NOT_FOLLOWED.gap(f"There are {len(urls):,}: {listed}." if urls[1:] else f"There is one: {listed}."),
    )


def gather(manifest: Manifest, settings: MailSettings, text: BinaryIO) -> Facts:
    """Write the facts to `text`, and return the mail and the links as the report gives them."""
    ours = Organisation(settings)
    links = tuple(
        replace(link, trusted=ours.trusts(link.host) and link.url.lower().startswith(_VISITED_SAFELY))
        for link in manifest.links
    )
    links_by_document = defaultdict[int, dict[int, Link]](dict)
    for number, link in enumerate(links):
        links_by_document[link.document][number] = link
    mail, is_from_a_stranger = _with_senders(manifest.mail, ours)
    messages = {
        one.document: MailMessage(one, number, ours, may_be_made_up=is_from_a_stranger and bool(one.forwarded))
        for number, one in enumerate(mail)
    }
    members = _members_by_document(manifest)

    quoted_by = _quoted_by_strangers(manifest, mail)

    for number, document in enumerate(manifest.documents):
        at = f"document-{number}"
        quoted = quoted_by[number]
        own_links = {key: link for one in (number, *quoted) for key, link in links_by_document[one].items()}
        message = _message_of(number, manifest, messages)
        is_mail = number in messages
        found = [
            fact(
                "document", document.type, at, mail=is_mail, attached=bool(message and not is_mail), path=document.path
            ),
            fact("name", document.path.rpartition("/")[2] or manifest.sample.name, at),
            *(message.facts() if message and is_mail else ()),
            *([fact("mail_says", message.gist, message.location("subject"))] if message and not is_mail else ()),
            *Links(own_links, message, ours).facts(is_the_mail=is_mail),
            *_of_content(number, document, members[number]),
            *(found for one in quoted for found in _of_content(one, manifest.documents[one], members[one])),
        ]
        text.writelines(dict.fromkeys(line for one in found for line in one.lines()))
        text.write(b"\n")

    unvisited = _unvisited(links, {*manifest.visited}, ours)
    doubts = dict.fromkeys(filter(None, (message.doubt() for message in messages.values())))
    missing = (*unvisited, *(gaps.SENDER_UNCONFIRMED.gap(doubt) for doubt in list(doubts)[:_MAX_DOUBTS]))
    return Facts(mail, links, missing, None if unvisited else Ran("it has no link that waits for a visit"))
