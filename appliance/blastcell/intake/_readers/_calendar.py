"""Calendar entries and invitations."""

import base64

import icalendar

from blastcell.intake._readers._code import as_text
from blastcell.intake._readers._links.urls import addresses_in
from blastcell.intake._readers._markup import read_html
from blastcell.intake._readers.notes import Notes, Source

_SHOWN = ("SUMMARY", "LOCATION", "DESCRIPTION", "COMMENT")
_NAMES_ONLY = ("PRODID", "UID", "TZURL", "TZID")


def _property(name: str, value: str, parameters: icalendar.Parameters, notes: Notes) -> None:
    if str(parameters.get("ENCODING", "")).upper() == "BASE64":
        named = (parameters.get(key) for key in ("X-FILENAME", "FILENAME", "X-APPLE-FILENAME"))
        notes.embed(str(next(filter(None, named), "attachment")).rpartition("/")[2], base64.b64decode(value))
    elif name == "X-ALT-DESC" or (name in _SHOWN and "<a " in value):
        read_html(value, notes)
    elif name in _SHOWN:
        notes.text(value)
    elif name == "ORGANIZER":
        notes.feature("organizer", value.partition(":")[2], name=str(parameters.get("CN", "")))
    elif name == "ACTION" and value.upper() == "PROCEDURE":
        notes.active("an alarm that starts a program")
    elif name in ("URL", "ATTACH"):
        notes.link(value, "link")
    elif name not in _NAMES_ONLY:
        for address in addresses_in(value):
            notes.link(address, "text")
    if "ALTREP" in parameters:
        notes.link(str(parameters["ALTREP"]), "link")


def read_calendar(source: Source, notes: Notes) -> None:
    """Read a calendar entry line by line, so that a date which the library would refuse loses nothing else."""
    text = notes.within_limit(as_text(source.data))
    for line in filter(None, icalendar.parser.Contentlines.from_ical(text)):  # type: ignore[no-untyped-call]
        try:
            name, parameters, value = line.parts()
        except ValueError:  # Some programs do not fold a description of several lines.
            notes.text(line)
            continue
        with notes.part(f"its {name[:30]}"):
            _property(name.upper(), value.replace("\\n", "\n"), parameters, notes)
            if name.lower() in ("http", "https"):
                notes.text(line)
    if not text.rstrip().upper().endswith("END:VCALENDAR"):
        notes.unread("its end, as it is cut short")
