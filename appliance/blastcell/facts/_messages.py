"""The mails of one sample: who sent each, and which documents and links belong to it."""

from collections import defaultdict

from msgspec.structs import replace

from blastcell.facts._domains import Organisation
from blastcell.facts._of_mail import MailMessage
from blastcell.model.evidence import Manifest
from blastcell.model.results.report import Mail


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


class Messages:
    """A sample's mails. `mail` is as the report lists them, and `by_document` has the headers of each."""

    def __init__(self, manifest: Manifest, ours: Organisation) -> None:
        self._documents = manifest.documents
        self.mail, is_from_a_stranger = _with_senders(manifest.mail, ours)
        self.by_document = {
            one.document: MailMessage(one, number, ours, may_be_made_up=is_from_a_stranger and bool(one.forwarded))
            for number, one in enumerate(self.mail)
            if one.document is not None
        }
        self.quoted_by = _quoted_by_strangers(manifest, self.mail)

    def owner(self, document: int) -> int | None:
        """Return the number of the mail that a document is, or that it was attached to."""
        number: int | None = document
        while number is not None and number not in self.by_document:
            parent = self._documents[number].parent
            number = parent if parent is not None and parent < number else None
        return number

    def of(self, document: int) -> MailMessage | None:
        """Return the mail that a document is, or that it was attached to."""
        owner = self.owner(document)
        return None if owner is None else self.by_document[owner]

    def reporter_of(self, message: MailMessage) -> MailMessage | None:
        """Return the outermost mail in which a colleague passed this one on."""
        reporter = None
        number = message.mail.document
        while number is not None and (parent := self._documents[number].parent) is not None and parent < number:
            number = self.owner(parent)
            if number is not None and self.by_document[number].is_a_report:
                reporter = self.by_document[number]
        return reporter
