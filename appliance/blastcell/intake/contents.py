"""The files inside a package, a repository or an image, and the language of each, for whoever reads their code."""

import contextlib
import posixpath
from collections.abc import Iterator

from blastcell.intake._archives import entries
from blastcell.intake._formats import libarchive
from blastcell.intake._formats.entries import DamagedError, Entry, ExpansionError, Keys, LockedError
from blastcell.intake._identifying.editing import undo_editing
from blastcell.intake._identifying.identify import container_type
from blastcell.intake._identifying.scripts import identify_script
from blastcell.intake._identifying.shebang import read_shebang
from blastcell.intake._identifying.types import DEB, known_type

_MAX_DEPTH = 3
_RPM_START = b"\xed\xab\xee\xdb"
# How a gzip, zip, xz, zstd and bzip2 file begins. A tar has its mark further in.
_ARCHIVE_STARTS = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh")


class TooLargeError(Exception):
    """A package expands to more than its reader may hold."""


def as_it_runs(script: bytes) -> bytes:
    """Return a script in UTF-8 and with the line ends of Linux."""
    return undo_editing(script)[0]


def launcher_by_shebang(script: bytes) -> str | None:
    return read_shebang(script).launcher if script.startswith(b"#!") else None


def launcher_by_content(script: bytes, name: str) -> str | None:
    """Return the launcher that a text would get if it were submitted."""
    return identify_script(script, name)[0].launcher


def _entries(data: bytes, room: int) -> Iterator[Entry]:
    if data.startswith(_RPM_START):
        return libarchive.read(data, "cpio", "all")
    if known_type(data) == DEB:
        return libarchive.read(data, "ar")
    kind = container_type(data)
    return entries(data, kind, Keys((), room)) if kind else iter(())


def files_in(package: bytes, room: int, depth: int = 1) -> Iterator[tuple[str, bytes]]:
    """Yield the path and the content of each file in a package, and in the archives inside it.

    What is damaged or locked is passed over, since identifying the package has reported that.
    """
    with contextlib.suppress(DamagedError, LockedError):
        try:
            for entry in _entries(package, room):
                room -= max(entry.size, 0)
                if room < 0:
                    raise TooLargeError
                with contextlib.suppress(DamagedError, LockedError):
                    yield from _one_file(
                        posixpath.normpath(f"/{entry.name}")[1:], b"".join(entry.blocks or ()), room, depth
                    )
        except ExpansionError as error:
            raise TooLargeError from error


def _one_file(path: str, content: bytes, room: int, depth: int) -> Iterator[tuple[str, bytes]]:
    is_an_archive = content.startswith(_ARCHIVE_STARTS) or content[257:262] == b"ustar"
    if not (is_an_archive and depth < _MAX_DEPTH):
        yield path, content
        return
    for inner, inner_content in files_in(content, room, depth + 1):
        yield (f"{path}/{inner}" if inner else posixpath.splitext(path)[0]), inner_content
