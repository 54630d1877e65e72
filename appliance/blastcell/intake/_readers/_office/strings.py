"""Addresses among binary data, for the parts of a format that no parser here reads."""

import re

from blastcell.intake._readers._links.urls import addresses_in_code
from blastcell.intake._readers.notes import Notes

_WIDE = re.compile(rb"(?:[!-~]\0){8,}")


def wide_strings(data: bytes) -> list[str]:
    return [found.decode("utf-16-le") for found in _WIDE.findall(data)]


def note_addresses(data: bytes, notes: Notes, how: str = "text") -> None:
    """Note the URLs that binary data holds in UTF-16, as Windows stores them."""
    for address in addresses_in_code("\n".join(wide_strings(data))):
        notes.link(address, how)
