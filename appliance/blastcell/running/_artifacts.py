"""The artifacts of a visit that are analysed in turn: downloads, commands to paste, and links."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from blastcell.model.display import some_of
from blastcell.model.guest.frames import Frame, FrameType
from blastcell.model.guest.visit import MAX_NOTES_BYTES, VisitNote, read_note
from blastcell.model.intake import VisitArtifacts
from blastcell.model.results import gaps
from blastcell.model.results.report import Gap

_RUN_BOX = re.compile(r"(\bwin(dows)?( key| button)?|⊞)\W{0,5}r\b|\brun (box|dialog)", re.IGNORECASE)
_DIGEST = re.compile(r"[0-9a-f]{64}")


class VisitNotes:
    """Collects a visit's notes during the run. Judging reads them again from the trace, and reports malformed ones."""

    def __init__(self, is_a_visit: Callable[[int], bool]) -> None:
        self._is_a_visit = is_a_visit
        self._lines = bytearray()

    def see(self, frame: Frame) -> None:
        if frame.type == FrameType.STDOUT and self._is_a_visit(frame.stream) and len(self._lines) < MAX_NOTES_BYTES:
            self._lines += frame.payload

    def all(self) -> tuple[VisitNote, ...]:
        return tuple(filter(None, map(read_note, bytes(self._lines).split(b"\n"))))


def visited(notes: Sequence[VisitNote]) -> tuple[str, ...]:
    """List the URLs that the browser requested."""
    asked = (note.subject for note in notes if note.what in ("navigate", "request"))
    return tuple(dict.fromkeys(url for url in asked if url.startswith("http")))


def take_artifacts(
    notes: Sequence[VisitNote], files: Path, is_made_up: Callable[[str], bool]
) -> tuple[VisitArtifacts, list[Path], list[Gap]]:
    """Return a visit's artifacts, the files that hold its downloads, and a gap for any download that was lost."""
    names: dict[Path, str] = {}
    lost = []
    for note in notes:
        if note.what != "download" or is_made_up(note.detail("url")):
            continue
        digest = note.detail("sha256")
        if _DIGEST.fullmatch(digest) and (files / digest).exists():
            names.setdefault(files / digest, note.subject)
        else:
            lost.append(note.subject)
    artifacts = VisitArtifacts(
        downloads=tuple((name, path.stat().st_size) for path, name in names.items()),
        pasted=tuple(dict.fromkeys(note.subject for note in notes if note.what in ("clipboard", "paste"))),
        links=tuple((note.subject, note.detail("text")) for note in notes if note.what == "link"),
        names_the_run_box=any(_RUN_BOX.search(note.detail("text")) for note in notes if note.what == "page"),
    )
    found = [gaps.FILES_CUT.gap(f"These downloads were not analysed: {some_of(lost)}.")] if lost else []
    return artifacts, list(names), found
