"""Reading the mail and documents of one sample: in the time that it has, and with the passwords that they give."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from blastcell.config.settings import Limits
from blastcell.intake._containers import Container
from blastcell.intake._documents import Documents
from blastcell.intake._readable import MAILS
from blastcell.intake._readers.choosing import TOO_SLOW, read_in_child
from blastcell.intake._readers.notes import Noted, Notes, Source
from blastcell.model.display import some_of
from blastcell.model.results import gaps
from blastcell.model.results.report import Gap, MemberState

USUAL_PASSWORDS = ("infected", "malware", "virus")
_SHARE_OF_THE_STAGE = 3 / 4  # Reading must end before its process is ended, to say which limit it met.
_SHARE_OF_ONE_FILE = 2 / 3  # of the time that is left
_LEAST_SECONDS = 0.1


class Reading:
    def __init__(self, limits: Limits, passwords: Sequence[str], *, is_for_a_check: bool = False) -> None:
        self.is_for_a_check = is_for_a_check
        self._limits = limits
        self._passwords = passwords
        self._deadline = time.monotonic() + _SHARE_OF_THE_STAGE * limits.stage_seconds
        self.collected = Documents(limits)

    def passwords_for(self, container: Container) -> list[str]:
        likely = (*self._passwords, *self.collected.passwords(container.holder), *USUAL_PASSWORDS)
        return [password for password in dict.fromkeys(likely) if password]

    def read(self, container: Container, kind: str, data: bytes, room: int) -> tuple[int, Noted]:
        """Read a file, or one mail of a mailbox. Return its number among the documents, and all that was found."""
        seconds = (self._deadline - time.monotonic()) * _SHARE_OF_ONE_FILE
        if seconds < _LEAST_SECONDS:
            noted = Noted(limits=[TOO_SLOW])
        else:
            wants_words = not self.is_for_a_check or kind in MAILS or self.collected.has_mail()
            source = Source(data, container.name, self.passwords_for(container), wants_words)
            noted = read_in_child(kind, source, self._limits, room, seconds)
            self._limits = replace(self._limits, ocr_pictures=self._limits.ocr_pictures - noted.pictures_read)
        return self.collected.add(container.path, kind, container.holder, noted), noted

    def read_what_was_shown(self, kind: str, links: Sequence[tuple[str, str]]) -> int:
        """Note the links that scripts added during a visit.

        Return the number of the document that owns its artifacts.
        """
        notes = Notes(self._limits, 0)
        for url, text in links:
            if not url.startswith(("file:", "blob:", "javascript:")):
                notes.link(url, "link", text)
        known = {link.url for link in self.collected.links}
        notes.noted.links = [link for link in notes.noted.links if link.url not in known]
        if not self.collected.has_any():
            return self.collected.add("", kind, None, notes.noted)
        return self.collected.add("", kind, 0, notes.noted) if notes.noted.links else 0


def why_reading_is_not_enough(noted: Noted) -> str:
    """Say why a file must be opened as well as read, or return "" if nothing in it would run."""
    return f"its active content was read and not run ({some_of(noted.active)})" if noted.active else ""


def state_after_reading(noted: Noted) -> tuple[MemberState, str]:
    """Return a member's state after reading, and the reason for it. One that was read in part has gaps of its own."""
    if noted.is_locked:
        return "locked", "locked, not analysed"
    if noted.active:
        return "unsupported", why_reading_is_not_enough(noted)
    is_whole = not (noted.unread or noted.limits)
    return "harmless" if is_whole else "container", ""


def own_gaps(noted: Noted, kind: str) -> list[Gap]:
    """Return the gaps of the sample itself or of a mail. For any other file, its state says what is missing."""
    if noted.is_locked:
        return [gaps.LOCKED.gap()]
    if noted.active and kind in MAILS:
        return [gaps.NOT_RUN.gap(f"It is an e-mail, and {why_reading_is_not_enough(noted)}.")]
    return []
