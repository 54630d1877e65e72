"""RAR, by two readers.

libarchive alone gives some locked RARs' ciphertext as their content, cannot read a solid RAR 4, takes a RAR 5 reference
for an empty file, and passes over a file that began in an earlier volume. unar gives all of an archive or none.
"""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from blastcell.intake._formats import libarchive
from blastcell.intake._formats.entries import (
    DamagedError,
    Entry,
    Keys,
    LockedError,
    Volumes,
    locked,
    on_disk,
    remainder,
    running,
)

_RAR_5 = b"Rar!\x1a\x07\1"
_END_BLOCK = rb"\xc4\x3d\x7b\x00\x40\x07\x00|\x1d\x77\x56\x51\x03\x05\x04\x00|\x19\xb2\x3a\x35\x03\x05\x00\x00"
_MAX_LISTING_BYTES = 64 << 20


class _RarListing(NamedTuple):
    files: list[dict[str, Any]]
    broke_off: bool
    volumes: int


def _options(password: str) -> tuple[str, ...]:
    return "-password", password or "-", "-no-recursion"


def _list(path: str, password: str, *options: str) -> _RarListing:
    with running("/usr/bin/lsar", *_options(password), "-json", *options, path) as (_, output):
        text = output.read(_MAX_LISTING_BYTES)
    try:
        answer = json.loads(text)
    except ValueError:
        return _RarListing([], broke_off=True, volumes=0)
    files = [one for one in answer.get("lsarContents", []) if not one.get("XADIsDirectory")]
    return _RarListing(files, "lsarError" in answer, len(answer.get("lsarProperties", {}).get("XADVolumes", ())))


def _checksums_hold(path: str, password: str) -> bool:
    """Test an archive's checksums. unar skips them when it writes to stdout, so a wrong password could give noise."""
    tested = _list(path, password, "-test")
    with_sums = [facts for facts in tested.files if facts.get("RARCRC32") or facts.get("RAR5CRC32")]
    return not tested.broke_off and all(facts.get("lsarTestResult") in ("ok", "not_tested") for facts in with_sums)


def _with_unar(path: str, password: str, room: int) -> list[Entry]:
    """Extract an archive with unar, or return nothing if the password is wrong.

    unar writes every file to its output, end to end, in the order of its listing.
    """
    found = list[Entry]()
    if not (listed := _list(path, password).files):
        return []
    with running("/usr/bin/unar", *_options(password), "-quiet", "-output-directory", "-", path) as (process, output):
        for facts in listed:
            name = facts.get("XADFileName", "")
            size = facts.get("XADFileSize", 0)
            if (room := room - size) < 0:
                return [*found, Entry(name, size, [])]
            if facts.get("XADIsLink") or facts.get("XADIsHardLink"):
                output.read(0 if "XADLinkDestination" in facts else size)  # Else where it leads is its content.
                found.append(Entry(name, size, None))
            elif len(content := output.read(size)) == size:
                found.append(Entry(name, size, [content]))
            else:
                return []
        return [] if output.read(1) or process.wait() or not _checksums_hold(path, password) else found


def _unlocked(path: str, listing: _RarListing, keys: Keys) -> list[Entry]:
    for password in keys.passwords:
        if found := _with_unar(path, password, keys.room):
            return found
    encrypted = [locked(facts.get("XADFileName", ""), facts.get("XADFileSize", 0)) for facts in listing.files]
    return encrypted or [locked("(its contents)", 0)]


def _with_libarchive(data: bytes, listing: _RarListing) -> Iterator[Entry]:
    links = {facts.get("XADFileName") for facts in listing.files if facts.get("XADIsLink")}
    count = 0
    for entry in libarchive.read(data, "rar5" if data.startswith(_RAR_5) else "rar"):
        count += 1
        yield entry._replace(blocks=None) if entry.name in links and not entry.size else entry
    lacks_its_end = data.startswith(_RAR_5) and not re.search(_END_BLOCK, data)  # Older ones need have none.
    if count < len(listing.files) or (listing.files and listing.broke_off) or lacks_its_end:
        raise DamagedError("it is cut short, or one volume of several")


def _end(data: bytes) -> int:
    """Return the offset where an archive ends.

    An archive that is stored inside it has an end block too, but no further archive straight after that.
    """
    if joined := re.search(rb"(?:%b)(?=Rar!)" % _END_BLOCK, data):
        return joined.end()
    return max((block.end() for block in re.finditer(_END_BLOCK, data)), default=len(data))


def entries(volumes: Volumes, keys: Keys) -> Iterator[Entry]:
    data = next(iter(volumes.values()))
    is_split = len(volumes) > 1
    if not is_split:
        yield from remainder(data, _end(data), len(data))
    with on_disk(volumes) as path:
        listing = _list(path, "")
        if not any(facts.get("XADIsEncrypted") for facts in listing.files):
            suits_unar = is_split or not data.startswith(_RAR_5)
            found = _with_unar(path, "", keys.room) if suits_unar else []
            with contextlib.suppress(LockedError):  # Then even its names are locked.
                yield from found or _with_libarchive(data, listing)
                return
        yield from _unlocked(path, listing, keys)


def uses_all(volumes: Volumes) -> bool:
    with on_disk(volumes) as path:
        return _list(path, "").volumes == len(volumes)
