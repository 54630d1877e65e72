"""Reading the structure of pictures, sound and video: that the file is whole, and that nothing is hidden in it."""

import io

from blastcell.intake._formats.entries import DamagedError
from blastcell.intake._formats.media import end_of_media
from blastcell.intake._hidden_programs import hidden_files
from blastcell.intake._readers.notes import Notes, Source


def note_hidden_files(data: bytes, end: int, notes: Notes) -> None:
    """Make members of what is hidden in a file whose own content stops at `end`."""
    for start, stop in hidden_files(data, end):
        notes.unread("what is hidden inside it")
        notes.remainder(data, start, stop)
    notes.remainder(data, end, len(data))


def read_structure(data: bytes, notes: Notes, end_if_unknown: int | None = None) -> None:
    """Follow the structure of a picture or a recording, and make members of whatever else it holds."""
    end = None
    try:
        end = end_of_media(io.BytesIO(data)) or end_if_unknown
        if end is None:
            notes.unread("its structure, which is of no known kind")
    except DamagedError as error:
        notes.unread(f"its end, as {error}")
    note_hidden_files(data, end or len(data), notes)


def read_recording(source: Source, notes: Notes) -> None:
    read_structure(source.data, notes)
