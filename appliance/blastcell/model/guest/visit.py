"""A visit: a page or a document is opened on the guest's screen, and a victim's part is played."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

TYPED_PASSWORD = "typed password"  # the kind of decoy that goes into login forms
MAX_NOTES_BYTES = 16 << 20

NoteKind = Literal[
    "program", "opened", "navigate", "request", "page", "link", "dialog", "clipboard", "paste", "download", "type",
    "press", "error", "failed", "unfinished", "done",
]  # fmt: skip


class VisitNote(Struct, frozen=True):
    """One line of the log that visit.py writes in the desktop guest while it opens a page or a document."""

    what: NoteKind
    subject: str = ""
    details: Annotated[dict[Annotated[str, Meta(pattern=r"^[a-z0-9]{1,12}\Z")], str], Meta(max_length=8)] = {}

    def detail(self, name: str) -> str:
        """Return the detail with this name, or an empty string."""
        return self.details.get(name, "")


def read_note(line: bytes) -> VisitNote | None:
    """Parse one line of a visit's log. Return None if it is malformed."""
    try:
        return msgspec.json.decode(line, type=VisitNote)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


class Page(Struct, frozen=True):
    """A page or a frame, as it was last seen."""

    url: str
    title: str
    text: str


class VisitStep(Struct, frozen=True):
    """One of the events that tell the story of a visit."""

    event: int
    seconds: float
    action: str
    subject: str
    sentence: str


class Visit(Struct, frozen=True):
    """What happened on the screen, in order, and the pages that were shown."""

    steps: tuple[VisitStep, ...] = ()
    pages: tuple[Page, ...] = ()
