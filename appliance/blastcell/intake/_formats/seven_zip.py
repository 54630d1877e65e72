"""7z, disc images, rarer formats and rarer methods of zip, by 7-Zip. One password must open all of an archive."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from blastcell.config.userland import system_path
from blastcell.intake._formats.entries import (
    DamagedError,
    Entry,
    ExpansionError,
    Keys,
    Volumes,
    entry_name,
    locked,
    on_disk,
    remainder,
    running,
)

_PROGRAM = "/usr/bin/7zz" if system_path("/usr/bin/7zz").exists() else "/usr/bin/7z"  # Debian 12, Debian 13
_NO_PASSWORD = "-"
_MAX_LISTING_BYTES = 64 << 20
_FACT = re.compile(r"^([\w ]+) = (.*)$", re.MULTILINE)
_CORRUPT = "it is cut short or corrupt, or one volume of several"
Facts = dict[str, str]


class _SevenZipListing(NamedTuple):
    archive: Facts
    files: list[Facts]
    is_sound: bool


class _Extracted(NamedTuple):
    entries: list[Entry]
    is_sound: bool


def _options(password: str) -> tuple[str, ...]:
    """Return 7-Zip's options. With -t*, it goes by the content, and does not descend into an archive's only member."""
    return f"-p{password}", "-t*", "-mmt=off", "--"


def _is_folder(facts: Facts) -> bool:
    return facts.get("Folder") == "+" or facts.get("Attributes", "").startswith("D")


def _is_special(facts: Facts) -> bool:
    mode = facts.get("Mode") or facts.get("Attributes", "").rpartition(" ")[2]
    return bool(re.fullmatch(r"[lbcps][-rwxsStT]{9}", mode))


def _size(facts: Facts) -> int | None:
    return int(size) if (size := facts.get("Size", "")).isdecimal() else None


def _list(path: str, password: str) -> _SevenZipListing:
    with running(_PROGRAM, "l", "-slt", *_options(password), path) as (process, output):
        text = entry_name(output.read(_MAX_LISTING_BYTES))
        is_sound = not output.read(1) and process.wait() == 0
    about, _, rest = text.partition("\n----------\n")
    listed = (dict(_FACT.findall(block)) for block in rest.split("\n\n"))
    files = [facts for facts in listed if "Size" in facts and not _is_folder(facts)]
    return _SevenZipListing(dict(_FACT.findall(about)), files, is_sound)


def _extract(path: str, password: str, listing: _SevenZipListing, room: int) -> _Extracted:
    """Extract an archive. 7-Zip writes every file to its output, end to end, in the order of its listing."""
    found = list[Entry]()
    with running(_PROGRAM, "x", "-so", *_options(password), path) as (process, output):
        for facts in listing.files:
            name = facts.get("Path", "") if _size(facts) is not None else ""
            size = _size(facts)
            if (size or 0) > room:
                return _Extracted([*found, Entry(name, size or 0, [])], is_sound=True)
            content = output.read(room + 1 if size is None else size)
            if len(content) > room:
                raise ExpansionError
            if size is not None and len(content) < size:
                return _Extracted(found, is_sound=False)
            room -= len(content)
            found.append(Entry(name, len(content), None if _is_special(facts) else [content]))
        return _Extracted(found, is_sound=not output.read(1) and process.wait() == 0)


def _unlocked(path: str, listing: _SevenZipListing, keys: Keys) -> tuple[_SevenZipListing, list[Entry]]:
    for password in keys.passwords:
        opened = listing if listing.files else _list(path, password)
        if opened.files and (extracted := _extract(path, password, opened, keys.room)).is_sound:
            return opened, extracted.entries
    encrypted = [locked(facts.get("Path", ""), _size(facts) or 0) for facts in listing.files]
    return listing, encrypted or [locked("(its contents)", 0)]


def _has_locked_names(data: bytes, listing: _SevenZipListing) -> bool:
    """Tell whether even the file names in a 7z are encrypted. Its header names the method that it is packed with."""
    aes = b"\x06\xf1\x07\x01"
    return not listing.files and data.startswith(b"7z") and aes in data


def _outside(data: bytes, archive: Facts) -> Iterator[Entry]:
    if (offset := archive.get("Offset", "")).isdecimal():
        yield from remainder(data, 0, int(offset))
    if (tail := archive.get("Tail Size", "")).isdecimal():
        yield from remainder(data, len(data) - int(tail), len(data))


def entries(volumes: Volumes, keys: Keys) -> Iterator[Entry]:
    data = next(iter(volumes.values()))
    with on_disk(volumes) as path:
        listing = _list(path, _NO_PASSWORD)
        if _has_locked_names(data, listing) or any(facts.get("Encrypted") == "+" for facts in listing.files):
            listing, found = _unlocked(path, listing, keys)
            is_sound = True
        else:
            found, is_sound = _extract(path, _NO_PASSWORD, listing, keys.room)
            is_sound = is_sound and listing.is_sound
    yield from found
    yield from _outside(data, listing.archive)
    if not is_sound:
        raise DamagedError(_CORRUPT)


def remainders(data: bytes) -> list[Entry]:
    with on_disk({"": data}) as path:
        return list(_outside(data, _list(path, _NO_PASSWORD).archive))


def uses_all(volumes: Volumes) -> bool:
    with on_disk(volumes) as path:
        return _list(path, _NO_PASSWORD).archive.get("Volumes") == str(len(volumes))
