"""The log of a visit, turned into events, a summary, and the proof that the sample was opened."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from blastcell.behaviour._state.events import EventLog
from blastcell.behaviour._state.processes import Task
from blastcell.model.display import defang, one_line, shorten, some_of
from blastcell.model.guest.visit import MAX_NOTES_BYTES, Page, Visit, VisitNote, VisitStep, read_note
from blastcell.model.job import staged_url_key
from blastcell.model.results import gaps
from blastcell.model.results.proofs import Ran
from blastcell.model.results.report import Gap, Network
from blastcell.model.results.sentences import sentence

_ACTIONS = {
    "navigate": "navigate", "request": "request", "page": "page", "dialog": "dialog", "clipboard": "clipboard",
    "paste": "paste", "download": "save", "type": "type", "press": "press",
}  # fmt: skip
_STORY = ("navigate", "dialog", "clipboard", "paste", "save", "type", "press", "login", "document")
# What a page only shows cannot change what it does.
_ONLY_SHOWN = (
    "Image",
    "Font",
    "Media",
    "Stylesheet",
    "Ping",
    "Manifest",
    "TextTrack",
    "Prefetch",
    "Preflight",
    "Other",
)
_SHOWN_SCHEMES = ("http:", "https:", "file:")
_MAX_STEPS = 500
_MAX_PAGES = 100
_MAX_SUBJECT = 8192
_MAX_GAPS = 5


def _host(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


class VisitLog:
    """The notes of a visit. `program` is the browser or the office program, once a note has named it."""

    def __init__(self) -> None:
        self.program: Task | None = None
        self.malformed = 0
        self._unread: dict[int, bytes] = {}
        self._size = 0
        self._notes: list[VisitNote] = []

    def notes_in(self, stream: int, data: bytes) -> Iterator[VisitNote]:
        """Yield the notes that this piece of a command's output completes."""
        self._size += len(data)
        if self._size > MAX_NOTES_BYTES:
            self.malformed += 1
            return
        *lines, self._unread[stream] = (self._unread.get(stream, b"") + data).split(b"\n")
        for note in map(read_note, lines):
            if note is None:
                self.malformed += 1
            else:
                self._notes.append(note)
                yield note

    def log(self, note: VisitNote, seconds: float, log: EventLog) -> None:
        """Log a note as an event, if it describes an action of the page or the document."""
        action = _ACTIONS.get(note.what)
        if note.what == "opened" and "://" not in note.subject:
            action = "document"
        if action:
            details = {"words" if name == "text" else name: value for name, value in sorted(note.details.items())}
            log.add(seconds, self.program, action, shorten(note.subject, _MAX_SUBJECT), "ok", details)

    def _of(self, *kinds: str) -> list[VisitNote]:
        return [note for note in self._notes if note.what in kinds]

    def where_it_was_typed(self, host: str) -> str:
        """Say where a password that reached `host` was typed: in a local file, on that same host, or on another."""
        pages = [note.detail("page") for note in self._of("type") if note.detail("bait") == "password"]
        if not all(page.startswith("http") for page in pages):
            return "file"
        return "same host" if all(_host(page) == _host(f"//{host}") for page in pages) else "other host"

    def story(self, log: EventLog) -> Visit | None:
        """Summarise the visit's steps and pages. Return None if the run opened nothing."""
        if self.program is None:
            return None
        events = sorted(log.of(*_STORY), key=lambda event: event.time)[:_MAX_STEPS]
        pages = {
            note.subject: Page(note.subject, note.detail("title"), note.detail("text")) for note in self._of("page")
        }
        return Visit(
            steps=tuple(VisitStep(one.id, one.time, one.action, one.subject, sentence(one)) for one in events),
            pages=tuple(pages.values())[-_MAX_PAGES:],
        )

    def _unanswered(self, network: Network) -> list[str]:
        """List the URLs that could have changed what the page does, and that got only made-up content."""
        real = {staged_url_key(download.url) for download in network.downloads if download.staged}
        asked = (note.subject for note in self._of("navigate", "request") if note.detail("type") not in _ONLY_SHOWN)
        on_the_web = dict.fromkeys(url for url in asked if url.startswith(("http", "ws")))
        return [url for url in on_the_web if staged_url_key(url) not in real]

    def prove(self, network: Network) -> tuple[Ran | None, list[Gap]]:
        kinds = {"failed": gaps.NOT_OPENED, "error": gaps.UNCAUGHT_ERROR, "unfinished": gaps.NOT_ALL_TRIED}
        found = [
            kinds[note.what].gap(f"Details: {one_line(note.subject, 300).replace('://', '[://]').rstrip('.')}.")
            for note in self._of(*kinds)[:_MAX_GAPS]
        ]
        gone_to = (one_line(note.subject, 120) for note in self._of("navigate"))
        if elsewhere := [url for url in gone_to if not url.startswith(_SHOWN_SCHEMES)]:
            found.append(gaps.NOT_OPENED.gap(f"No program here opens {some_of(elsewhere)}."))
        if unanswered := self._unanswered(network):
            found.append(
                gaps.NOT_STAGED.gap(f"It asked for {some_of([defang(shorten(url, 200)) for url in unanswered])}.")
            )
        is_through = self._of("opened") and self._of("done")
        return Ran("it was opened, and gone through") if is_through else None, found
