"""What a reader is given, and the notes that it takes."""

import contextlib
import hashlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from blastcell.config.settings import Limits
from blastcell.intake._formats.entries import ExpansionError
from blastcell.intake._readers._links.unwrapping import destinations
from blastcell.intake._readers._links.urls import addresses_in, as_url, host_of
from blastcell.model.display import one_line, shorten
from blastcell.model.results.documents import Code, Feature, Link

_MAX_URL = 8192
_MAX_LINK_TEXT = 300
_MAX_SUBJECT = 2000
_MAX_FEATURES = 2000
_MAX_BODY = 2 << 20
_MAX_CODE = 1 << 20
_MAX_CODE_IN_ALL = 4 << 20
_MAX_PIECES_OF_CODE = 500

Headers = list[tuple[str, str]]


class Source(NamedTuple):
    """One file to read."""

    data: bytes
    name: str
    passwords: Sequence[str] = ()
    wants_words: bool = True


class Embedded(Struct, frozen=True):
    name: str
    content: bytes
    is_remainder: bool = False


class Noted(Struct):
    """All that a reader found. `decoded` is what a scan of the file's own bytes would miss."""

    headers: Headers | None = None  # only for a mail
    texts: list[str] = []
    links: list[Link] = []
    features: list[Feature] = []
    code: list[Code] = []
    embedded: list[Embedded] = []
    pictures: list[bytes] = []
    decoded: list[bytes] = []
    active: list[str] = []
    unread: list[str] = []
    limits: list[str] = []  # a sentence for each that was reached
    shortcut: tuple[str, ...] = ()  # its target and its arguments
    body: str = ""  # a mail's HTML
    by_content_id: dict[str, int] = {}  # the embedded files that this HTML may show, by their positions
    pictures_read: int = 0
    is_locked: bool = False
    is_encrypted_mail: bool = False
    is_too_large: bool = False


class LimitError(Exception):
    """A reader reached a limit. The message is a sentence that names the limit."""


def valid(text: str) -> str:
    """Replace lone surrogates, which cannot be stored."""
    return text.encode(errors="replace").decode()


def _once(found: list[str], what: str) -> None:
    if what not in found:
        found.append(what)


class Notes:
    """A reader's notes, which are kept within the limits. `room` is how many bytes may still be unpacked.

    Unless it `wants_words`, what pictures show is not read.
    """

    def __init__(self, limits: Limits, room: int, *, wants_words: bool = True) -> None:
        self.wants_words = wants_words
        self.limits = limits
        self.room = room
        self.noted = Noted()
        self._text_left = limits.document_text_mib << 20
        self._code_left = _MAX_CODE_IN_ALL
        self._seen = set[object]()

    def _is_new(self, *key: object) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    @contextlib.contextmanager
    def part(self, what: str) -> Iterator[None]:
        """Guard the reading of one part. If it cannot be parsed, it is noted as unread, and the rest goes on."""
        try:
            yield
        except ExpansionError:
            raise
        except LimitError as error:
            self.limit(str(error))
        except MemoryError:
            self.limit(f"There was not enough memory to read {what} (limits.stage_memory_mib).")
        except Exception as error:  # noqa: BLE001 - a crafted file can make a parser raise anything
            self.unread(f"{what} ({type(error).__name__})")

    def spend(self, size: int) -> None:
        """Count bytes that are unpacked. Raises ExpansionError when there is no room for them."""
        self.room -= size
        if self.room < 0:
            raise ExpansionError

    def limit(self, sentence: str) -> None:
        _once(self.noted.limits, sentence)

    def unread(self, what: str) -> None:
        if len(self.noted.unread) < _MAX_FEATURES:
            _once(self.noted.unread, one_line(what, 200))

    def active(self, what: str) -> None:
        """Note something that would run or act if the file were opened. Reading alone cannot make such a file clean."""
        _once(self.noted.active, what)

    def feature(self, kind: str, subject: str, /, **details: str) -> None:
        if len(self.noted.features) >= _MAX_FEATURES:
            self.unread(f"its forms, objects and settings past the first {_MAX_FEATURES:,}")
        elif self._is_new(kind, subject, *details.items()):
            short = {name: valid(shorten(value, _MAX_LINK_TEXT)) for name, value in details.items()}
            self.noted.features.append(Feature(kind, valid(shorten(subject, _MAX_SUBJECT)), short))

    def link(self, written: str, how: str, text: str = "") -> None:
        """Note a link as it is written. One that leads nowhere, such as an anchor in the same page, is left out."""
        shown = valid(shorten(" ".join(text.split()), _MAX_LINK_TEXT))
        url = as_url(valid(written))
        if url is None or not self._is_new(url, how, shown):
            return
        for found in destinations(url):
            if len(self.noted.links) > self.limits.links:  # The one too many tells the caller.
                return
            via = tuple(shorten(wrapper, _MAX_URL) for wrapper in found.via)
            self.noted.links.append(Link(shorten(found.url, _MAX_URL), host_of(found.url), how, shown, via))

    def within_limit(self, text: str) -> str:
        """Return as much of a text as the limit still allows."""
        taken = text[: self._text_left]
        self._text_left -= len(taken)
        if len(taken) < len(text):
            self.limit(f"It has more than {self.limits.document_text_mib} MiB of text (limits.document_text_mib).")
        return valid(taken)

    def text(self, text: str) -> None:
        """Note text that a person would read, and the addresses in it as links."""
        text = self.within_limit(text).strip()
        if text and self._is_new("text", text):
            self.noted.texts.append(text)
            for address in addresses_in(text):
                self.link(address, "text")

    def code(self, name: str, language: str, text: str, layer: int = 0) -> bool:
        """Note a piece of code. Return False if it is known already, or if there is too much."""
        if not text.strip() or not self._is_new("code", text):
            return False
        kept = text[: min(_MAX_CODE, self._code_left)]
        is_full = not kept or len(self.noted.code) >= _MAX_PIECES_OF_CODE
        if is_full or kept != text:
            self.unread("the end of its code, which is too long to match rules against")
        if not is_full:
            self._code_left -= len(kept)
            self.noted.code.append(Code(one_line(name, 200), language, valid(kept), layer))
        return not is_full

    def may_read_picture(self, pixels: bytes) -> bool:
        """Count a picture whose words are to be read. Return False if it has been read, or if there are too many."""
        if not self._is_new("picture", hashlib.sha256(pixels).digest()):
            return False
        if self.noted.pictures_read >= self.limits.ocr_pictures:
            self.limit("It has too many pictures to read the words in all of them (limits.ocr_pictures).")
            return False
        self.noted.pictures_read += 1
        return True

    def body(self, html: str) -> None:
        """Note the HTML of a mail, so that it can be drawn."""
        self.noted.body = (self.noted.body + valid(html))[:_MAX_BODY]

    def embed(self, name: str, content: bytes, *, is_remainder: bool = False, content_id: str = "") -> None:
        """Note an embedded file, which becomes a member."""
        self.spend(len(content))
        if len(self.noted.embedded) <= self.limits.archive_members:  # The one too many stops the unpacking.
            if content_id:
                self.noted.by_content_id[valid(content_id).strip("<> ")] = len(self.noted.embedded)
            self.noted.embedded.append(Embedded(valid(name), content, is_remainder))

    def remainder(self, data: bytes, start: int, end: int) -> None:
        """Note data that lies outside the format, unless it is only zeros and blank space."""
        if data[start:end].strip(b"\0\r\n\t \x1a"):
            self.embed(f"(bytes {start} to {end})", data[start:end], is_remainder=True)

    def to_scan(self, content: bytes) -> None:
        """Note content that was compressed or encoded and is no member, so that content rules see it."""
        self.spend(len(content))
        self.noted.decoded.append(content)
