"""Reading the entries of one archive, locked or not. Nothing is ever written under an entry's name."""

import contextlib
import ctypes
import json
import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

import libarchive

from blastcell.model._display import one_line

TAR, ZIP = "tar archive", "zip archive"
_FORMATS = {
    ZIP: "zip",
    "7z archive": "7zip",
    "RAR archive": "rar",
    "RAR 5 archive": "rar5",
    "ISO image": "iso9660",
    TAR: "tar",
}
FILTERS = {"gzip data": "gzip", "bzip2 data": "bzip2", "xz data": "xz", "zstd data": "zstd"}
ARCHIVE_TYPES = (*_FORMATS, *FILTERS)
_ABOUT_PASSWORDS = re.compile(r"passphrase|password|encrypt", re.IGNORECASE)
_MISSES_PER_PASSWORD = 8


class LockedError(Exception):
    pass


class DamagedError(Exception):
    pass


class Entry(NamedTuple):
    """`size` is what the archive claims. Reading `blocks` may raise either error; it is None for a link or device."""

    name: str
    size: int
    blocks: Iterable[bytes] | None


def _name(raw: str | bytes | None) -> str:
    """A zip that does not say is in UTF-8 if it can be, and else in the DOS code page."""
    data = raw if isinstance(raw, bytes) else (raw or "").encode(errors="surrogateescape")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp437")


@contextlib.contextmanager
def _named_errors() -> Iterator[None]:
    try:
        yield
    except libarchive.ArchiveError as error:
        message = one_line(str(error.msg or "it is cut short or corrupt"), 200)
        raise (LockedError if _ABOUT_PASSWORDS.search(message) else DamagedError)(message) from error


def _blocks(entry: libarchive.ArchiveEntry) -> Iterator[bytes]:
    """Not `get_blocks`, which takes a warning, such as that of a wrong checksum, for data."""
    buffer = ctypes.create_string_buffer(min(1 << 18, (entry.size or 1 << 18) + 1))
    with _named_errors():
        while length := libarchive.ffi.read_data(entry._archive_p, buffer, len(buffer)):
            if length < 0:
                raise DamagedError("its checksum or its length is wrong")
            yield ctypes.string_at(buffer, length)


def _locked() -> Iterator[bytes]:
    yield from ()
    raise LockedError


def _read(data: bytes, form: str, compression: str = "none", password: str | None = None) -> Iterator[Entry]:
    with _named_errors(), libarchive.memory_reader(data, form, compression, password) as archive:
        for entry in archive:
            if not entry.isdir:
                is_file = entry.isreg and not entry.islnk
                yield Entry(_name(entry.pathname), entry.size or 0, _blocks(entry) if is_file else None)


def holds_tar(data: bytes, kind: str) -> bool:
    if kind not in FILTERS:
        return kind == TAR
    with contextlib.suppress(DamagedError, LockedError):
        for entry in _read(data, "raw", FILTERS[kind]):
            return next(iter(entry.blocks or ()), b"")[257:262] == b"ustar"
    return False


def _by_two_readers(data: bytes, kind: str, room: int) -> Iterator[Entry]:
    """libarchive alone gives some locked RARs' ciphertext as their content, cannot read a solid RAR 4, takes a RAR 5
    reference for an empty file, and passes over a file that began in an earlier volume."""
    with _as_file(data) as fd:
        listed, broke_off = _listing(fd, "")
        if any(facts.get("XADIsEncrypted") for facts in listed):
            found = [Entry(facts.get("XADFileName", ""), facts.get("XADFileSize", 0), _locked()) for facts in listed]
        else:
            found = _with_unar(fd, "", room) if kind == "RAR archive" else []
    if found:
        yield from found
        return
    links, count = {facts.get("XADFileName") for facts in listed if facts.get("XADIsLink")}, 0
    for entry in _read(data, _FORMATS[kind]):
        count += 1
        yield entry._replace(blocks=None) if entry.name in links and not entry.size else entry
    if count < len(listed) or (listed and broke_off):
        raise DamagedError("it is cut short, or one volume of several")


def entries(data: bytes, kind: str, room: int = 0) -> Iterator[Entry]:
    """Without any password. Compressed data that is not a tar gives one entry, with no name. A RAR 4 is read ahead, as
    far as `room` bytes."""
    if kind.startswith(("7z", "RAR")):
        return _by_two_readers(data, kind, room)
    if kind not in FILTERS:
        return _read(data, _FORMATS[kind])
    if holds_tar(data, kind):
        return _read(data, "tar", FILTERS[kind])
    return (entry._replace(name="") for entry in _read(data, "raw", FILTERS[kind]))


def _whole(blocks: Iterable[bytes], room: int) -> list[bytes]:
    """Stops once it has more than `room`, which the caller then notices."""
    taken = []
    for block in blocks:
        taken.append(block)
        if (room := room - len(block)) < 0:
            break
    return taken


def _unlock_zip(data: bytes, locked: set[int], passwords: Sequence[str], room: int) -> Iterator[tuple[int, Entry]]:
    """Each entry may have a password of its own. ZipCrypto takes one wrong password in 256, until the checksum."""
    for password in passwords:
        misses = 0
        for number, entry in enumerate(_read(data, "zip", password=password) if locked else ()):
            if number in locked:
                try:
                    content = _whole(entry.blocks or (), room)
                except (LockedError, DamagedError):
                    if (misses := misses + 1) == _MISSES_PER_PASSWORD:
                        break
                else:
                    locked.remove(number)
                    yield number, entry._replace(blocks=content)


@contextlib.contextmanager
def _unar(tool: str, fd: int, password: str, *options: str) -> Iterator[tuple[subprocess.Popen[bytes], IO[bytes]]]:
    command = [f"/usr/bin/{tool}", "-password", password or "-", "-no-recursion", *options, f"/proc/self/fd/{fd}"]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet, pass_fds=[fd]) as process:
        try:
            assert process.stdout
            yield process, process.stdout
        finally:
            process.kill()


@contextlib.contextmanager
def _as_file(data: bytes) -> Iterator[int]:
    with open(os.memfd_create("archive"), "wb") as file:
        file.write(data)
        file.flush()
        yield file.fileno()


def _listing(fd: int, password: str, *options: str) -> tuple[list[dict[str, Any]], bool]:
    """The files, and whether the list broke off."""
    with _unar("lsar", fd, password, "-json", *options) as (_, output), contextlib.suppress(ValueError):
        answer = json.loads(output.read(64 << 20))
        return [one for one in answer.get("lsarContents", []) if not one.get("XADIsDirectory")], "lsarError" in answer
    return [], True


def _checksums_hold(fd: int, password: str) -> bool:
    """unar checks none when it writes to its output, where a wrong password can give noise of the right length."""
    tested, broke_off = _listing(fd, password, "-test")
    with_sums = [facts for facts in tested if any(facts.get(f"{form}CRC32") for form in ("7z", "RAR", "RAR5"))]
    return not broke_off and all(facts.get("lsarTestResult") in ("ok", "not_tested") for facts in with_sums)


def _with_unar(fd: int, password: str, room: int) -> list[Entry]:
    """Nothing if the password is wrong. unar writes every file to its output, end to end, in the order of its list."""
    found = list[Entry]()
    if not (listed := _listing(fd, password)[0]):
        return []
    with _unar("unar", fd, password, "-quiet", "-output-directory", "-") as (process, output):
        for facts in listed:
            name, size = facts.get("XADFileName", ""), facts.get("XADFileSize", 0)
            if (room := room - size) < 0:
                return [*found, Entry(name, size, [])]
            if facts.get("XADIsLink") or facts.get("XADIsHardLink"):
                output.read(0 if "XADLinkDestination" in facts else size)  # Else where it leads is its content.
                found.append(Entry(name, size, None))
            elif len(content := output.read(size)) == size:
                found.append(Entry(name, size, [content]))
            else:
                return []
        return [] if output.read(1) or process.wait() or not _checksums_hold(fd, password) else found


def unlock(
    data: bytes, kind: str, locked: set[int], passwords: Sequence[str], room: int
) -> Iterator[tuple[int, Entry]]:
    """The entries that some password opens, by number. libarchive decrypts only zips; unar gives all or none."""
    if kind == ZIP:
        yield from _unlock_zip(data, locked, passwords, room)
        return
    with _as_file(data) as fd:
        for password in passwords:
            if found := _with_unar(fd, password, room):
                yield from enumerate(found)
                return
