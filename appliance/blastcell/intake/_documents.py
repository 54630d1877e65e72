"""Collecting the documents, mail and links of one sample, each with the document that contains it."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from blastcell.config.settings import Limits
from blastcell.intake._readers.mail.body import self_contained
from blastcell.intake._readers.mail.forwarding import quoted_mail
from blastcell.intake._readers.mail.passwords import password_guesses
from blastcell.intake._readers.notes import Headers, Noted
from blastcell.model.display import one_line, shorten, some_of
from blastcell.model.intake import Extract
from blastcell.model.results import gaps
from blastcell.model.results.documents import IN_CODE, SHOWN_TEXT, Document, Feature, Link
from blastcell.model.results.report import Gap, Mail

_MAX_TEXT = 1 << 20
_MAX_TEXT_IN_ALL = 16 << 20
_MAX_CODE_IN_ALL = 16 << 20
_OTHER_MAILS_ASKED = 3
_MAX_QUOTING = 8  # forwards inside each other


@dataclass
class _Draft:
    document: Document
    headers: Headers | None
    forwarded: str = ""
    is_wrapper: bool = False
    members: list[str] = field(default_factory=list)
    features: list[Feature] = field(default_factory=list)

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers or () if key.lower() == name), "")

    @cached_property
    def passwords(self) -> list[str]:
        return password_guesses(f"{self.document.text[:SHOWN_TEXT]}\n{self.header('subject')}")


def _distinct(links: list[Link]) -> list[Link]:
    """Drop repeats, since a mail says the same in text and in HTML."""
    labelled = {link.url for link in links if link.text}
    followed = {link.url for link in links if link.how != "text"}
    pointed_to = {link.url for link in links if link.how in ("target", "icon")}
    repeats = {"text": followed, "link": labelled, IN_CODE: pointed_to}
    return [
        link
        for link in dict.fromkeys(links)
        if link.text or not {link.url, *link.via[:1]} & repeats.get(link.how, set())
    ]


class Documents:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._drafts: list[_Draft] = []
        self._text_left = _MAX_TEXT_IN_ALL
        self._code_left = _MAX_CODE_IN_ALL
        self.links: list[Link] = []
        self.gaps: list[Gap] = []
        self.extracts: dict[Extract, bytes] = {}

    def _extract(self, content: bytes, scanned_as: str = "") -> str:
        digest = hashlib.sha256(content).hexdigest()
        self.extracts[Extract(digest, len(content), scanned_as)] = content
        return digest

    def _new(self, document: Document, headers: Headers | None) -> int:
        kept = shorten(document.text, max(min(_MAX_TEXT, self._text_left), 1000))
        self._text_left -= len(kept)
        if headers is not None and kept != document.text:
            self.gaps.append(gaps.MAIL_NOT_READ.gap("Its text is too long, so rules did not see the end."))
        self._drafts.append(_Draft(replace(document, text=kept), headers))
        return len(self._drafts) - 1

    def _author_of(self, link: Link, number: int) -> int:
        """Find the mail whose text has a link. A link in a forwarder's signature is not the forwarded mail's."""
        if self._drafts[number].forwarded != "inline":
            return number
        forms = [form for form in (link.text, *link.via[:1], link.url.partition("://")[2].rstrip("/")) if form]
        author = number
        while not any(form in self._drafts[author].document.text[:SHOWN_TEXT] for form in forms):
            if self._drafts[author].forwarded != "inline":
                return number
            author -= 1
        return author

    def _add_links(self, links: list[Link], number: int) -> None:
        room = self._limits.links - len(self.links)
        distinct = _distinct(links)
        self.links += (replace(link, document=self._author_of(link, number)) for link in distinct[:room])
        if len(distinct) > room or len(links) > self._limits.links:
            self.gaps.append(gaps.READING_LIMIT.gap(f"It has more than {self._limits.links:,} links (limits.links)."))

    def _add_gaps(self, document: Document, noted: Noted) -> None:
        where = f"In {one_line(document.path, 120)}: " if document.path else ""
        self.gaps += (gaps.READING_LIMIT.gap(where + sentence) for sentence in noted.limits)
        if noted.is_encrypted_mail:
            self.gaps.append(
                gaps.MAIL_ENCRYPTED.gap(f"The encrypted mail is {one_line(document.path, 120)}." if where else "")
            )
        if document.unread:
            kind = gaps.DOCUMENT_NOT_READ if noted.headers is None else gaps.MAIL_NOT_READ
            self.gaps.append(kind.gap(f"{where}Not read: {some_of(document.unread)}."))

    def _forward(self, outer: int, inner: int, how: str) -> None:
        self._drafts[outer].is_wrapper = True
        self._drafts[inner].forwarded = how

    def _add_mail(self, document: Document, headers: Headers) -> int:
        """Add a mail. Return the number of the innermost mail that it quotes, which owns its links and files."""
        subject = next((value for name, value in headers if name.lower() == "subject"), "")
        quoted = quoted_mail(subject, document.text) if len(self._lineage(document.parent)) < _MAX_QUOTING else None
        if quoted:
            number = self._new(Document(document.path, document.type, document.parent, quoted.comment), headers)
            innermost = self._add_mail(replace(document, parent=number, text=quoted.text), quoted.headers)
            self._forward(number, number + 1, "inline")
        else:
            innermost = number = self._new(document, headers)
        holder = document.parent
        is_a_page = document.path.lower().endswith((".mht", ".mhtml")) or not self._drafts[number].header("from")
        if holder is not None and self._drafts[holder].headers is not None and not is_a_page:
            self._forward(holder, number, "attached")
        return innermost

    def add(self, path: str, kind: str, parent: int | None, noted: Noted) -> int:
        """Add a document, and return the number by which its members refer to it."""
        self._code_left -= sum(len(code.text) for code in noted.code)
        has_room_for_code = self._code_left >= 0 or not noted.code
        document = Document(
            path=path,
            type=kind,
            parent=parent,
            text="\n\n".join(noted.texts),
            features=tuple(noted.features),
            code=tuple(noted.code) if has_room_for_code else (),
            pictures=tuple(map(self._extract, noted.pictures)),
            active=tuple(noted.active),
            body=self._extract(self_contained(noted)) if noted.body.strip() else None,
            unread=(*noted.unread, *(() if has_room_for_code else ("its code, as the sample has too much",))),
        )
        if decoded := b"\n".join(filter(None, noted.decoded)):
            self._extract(decoded, f"{path or 'the sample'} (decoded)")
        number = self._new(document, None) if noted.headers is None else self._add_mail(document, noted.headers)
        self._add_links(noted.links, number)
        self._add_gaps(document, noted)
        return number

    def has_any(self) -> bool:
        return bool(self._drafts)

    def has_any_but(self, kinds: Collection[str]) -> bool:
        return any(draft.document.type not in kinds for draft in self._drafts)

    def has_mail(self) -> bool:
        return any(draft.headers is not None for draft in self._drafts)

    def add_member(self, number: int, path: str) -> None:
        self._drafts[number].members.append(path)

    def add_feature(self, number: int, feature: Feature) -> None:
        self._drafts[number].features.append(feature)

    def _lineage(self, number: int | None) -> list[_Draft]:
        found = []
        while number is not None:
            found.append(self._drafts[number])
            number = found[-1].document.parent
        return found

    def passwords(self, number: int | None) -> list[str]:
        """Guess passwords from the documents around a file, and then from other mail, where they often are."""
        others = [draft for draft in self._drafts if draft.headers is not None][:_OTHER_MAILS_ASKED]
        return [password for draft in (*self._lineage(number), *others) for password in draft.passwords]

    def documents(self) -> tuple[Document, ...]:
        return tuple(
            replace(draft.document, members=tuple(draft.members), features=(*draft.document.features, *draft.features))
            for draft in self._drafts
        )

    def mail(self) -> tuple[Mail, ...]:
        """Return all mail, with a reported mail before the mail that reports it."""
        links: dict[int, list[str]] = {}
        for link in self.links:
            links.setdefault(link.document, []).extend((*link.via[:1], link.url))
        found = [
            Mail(
                path=draft.document.path,
                headers=tuple(draft.headers),
                links=tuple(dict.fromkeys(links.get(number, ()))),
                attachments=tuple(path.removeprefix(f"{draft.document.path}/") for path in draft.members),
                text=shorten(draft.document.text, SHOWN_TEXT),
                document=number,
                forwarded=draft.forwarded,
                wrapper=draft.is_wrapper,
            )
            for number, draft in enumerate(self._drafts)
            if draft.headers is not None
        ]
        return tuple(sorted(found, key=lambda mail: mail.wrapper))
