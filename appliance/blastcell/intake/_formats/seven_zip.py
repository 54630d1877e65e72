"""7z, disc images, rarer formats and rarer methods of zip, by 7-Zip. One password must open all of an archive."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager
from subprocess import Popen
from typing import IO, BinaryIO, NamedTuple

from blastcell.config.userland import system_path
from blastcell.intake._formats.entries import (
    DamagedError,
    Entry,
    ExpansionError,
    Keys,
    LockedError,
    Volumes,
    entry_name,
    locked,
    on_disk,
    remainder,
    running,
    unreadable,
)

_PROGRAM = "/usr/bin/7zz" if system_path("/usr/bin/7zz").exists() else "/usr/bin/7z"  # Debian 12, Debian 13
_NO_PASSWORD = "-"
_BLOCK_BYTES = 1 << 20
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


class _Archive(NamedTuple):
    """An archive on disk. With `descend`, its only member is opened in its place, as a disk's partition should be."""

    path: str
    descend: bool = False
    stdin: BinaryIO | None = None

    def given_to(self, password: str, *command: str) -> AbstractContextManager[tuple[Popen[bytes], IO[bytes]]]:
        """Run 7-Zip on it. With -t*, that goes by the content, and does not descend."""
        options = (f"-p{password}", *(() if self.descend else ("-t*",)), "-mmt=off")
        return running(_PROGRAM, *command, *options, "--", self.path, stdin=self.stdin)


def _is_folder(facts: Facts) -> bool:
    return facts.get("Folder") == "+" or facts.get("Attributes", "").startswith("D")


def _is_special(facts: Facts) -> bool:
    mode = facts.get("Mode") or facts.get("Attributes", "").rpartition(" ")[2]
    return bool(re.fullmatch(r"[lbcps][-rwxsStT]{9}", mode))


def _size(facts: Facts) -> int | None:
    return int(size) if (size := facts.get("Size", "")).isdecimal() else None


def _list(archive: _Archive, password: str) -> _SevenZipListing:
    with archive.given_to(password, "l", "-slt") as (process, output):
        text = entry_name(output.read(_MAX_LISTING_BYTES))
        is_sound = not output.read(1) and process.wait() == 0
    about, _, rest = text.partition("\n----------\n")
    listed = (dict(_FACT.findall(block)) for block in rest.split("\n\n"))
    files = [facts for facts in listed if "Size" in facts and not _is_folder(facts)]
    return _SevenZipListing(dict(_FACT.findall(about)), files, is_sound)


def _extract(archive: _Archive, password: str, listing: _SevenZipListing, room: int) -> _Extracted:
    """Extract an archive. 7-Zip writes every file to its output, end to end, in the order of its listing."""
    found = list[Entry]()
    with archive.given_to(password, "x", "-so") as (process, output):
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


def _unlocked(archive: _Archive, listing: _SevenZipListing, keys: Keys) -> tuple[_SevenZipListing, list[Entry]]:
    for password in keys.passwords:
        opened = listing if listing.files else _list(archive, password)
        if opened.files and (extracted := _extract(archive, password, opened, keys.room)).is_sound:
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


def entries(volumes: Volumes, keys: Keys, *, descend: bool = False) -> Iterator[Entry]:
    data = next(iter(volumes.values()))
    with on_disk(volumes) as path:
        archive = _Archive(path, descend)
        listing = _list(archive, _NO_PASSWORD)
        if _has_locked_names(data, listing) or any(facts.get("Encrypted") == "+" for facts in listing.files):
            listing, found = _unlocked(archive, listing, keys)
            is_sound = True
        else:
            found, is_sound = _extract(archive, _NO_PASSWORD, listing, keys.room)
            is_sound = is_sound and listing.is_sound
    yield from found
    yield from () if descend else _outside(data, listing.archive)
    if not is_sound:
        raise DamagedError(_CORRUPT)


def remainders(data: bytes) -> list[Entry]:
    with on_disk({"": data}) as path:
        return list(_outside(data, _list(_Archive(path), _NO_PASSWORD).archive))


def uses_all(volumes: Volumes) -> bool:
    with on_disk(volumes) as path:
        return _list(_Archive(path), _NO_PASSWORD).archive.get("Volumes") == str(len(volumes))


def _next_blocks(output: IO[bytes], size: int) -> Iterator[bytes]:
    while size:
        if not (block := output.read(min(size, _BLOCK_BYTES))):
            raise DamagedError(_CORRUPT)
        size -= len(block)
        yield block


def _outside_of_large(file: BinaryIO, archive: Facts) -> Iterator[Entry]:
    """Yield the data before and after an archive, unless it is only zeros."""
    before, after = (int(text) if (text := archive.get(key, "")).isdecimal() else 0 for key in ("Offset", "Tail Size"))
    for start, size in ((0, before), (file.seek(0, os.SEEK_END) - after, after)):
        file.seek(start)
        if any(block.strip(b"\0") for block in _next_blocks(file, size)):
            yield unreadable(f"(bytes {start} to {start + size})", "this data lies outside its files")


def stream(file: BinaryIO, *, descend: bool) -> Iterator[Entry]:
    """Yield the files of an archive that is too large to hold. Each one's blocks must be read before the next is."""
    archive = _Archive("/proc/self/fd/0", descend, file)
    listing = _list(archive, _NO_PASSWORD)
    if any(facts.get("Encrypted") == "+" for facts in listing.files):
        raise LockedError
    with archive.given_to(_NO_PASSWORD, "x", "-so") as (process, output):
        for facts in listing.files:
            blocks = _next_blocks(output, size := _size(facts) or 0)
            yield Entry(facts.get("Path", ""), size, None if _is_special(facts) else blocks)
            deque(blocks, maxlen=0)
        if output.read(1) or process.wait() or not listing.is_sound:
            raise DamagedError(_CORRUPT)
    yield from () if descend else _outside_of_large(file, listing.archive)
