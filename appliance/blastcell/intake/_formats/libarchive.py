"""libarchive's entries, with its errors told apart."""

import contextlib
import ctypes
import re
from collections.abc import Iterator

import libarchive

from blastcell.intake._formats.entries import DamagedError, Entry, LockedError, entry_name
from blastcell.model.display import one_line

_ABOUT_PASSWORDS = re.compile(r"passphrase|password|encrypt", re.IGNORECASE)


@contextlib.contextmanager
def _named_errors() -> Iterator[None]:
    try:
        yield
    except libarchive.ArchiveError as error:
        message = one_line(str(error.msg or "it is cut short or corrupt"), 200)
        raise (LockedError if _ABOUT_PASSWORDS.search(message) else DamagedError)(message) from error


def _blocks(entry: libarchive.ArchiveEntry) -> Iterator[bytes]:
    """Yield an entry's content. The library's `get_blocks` would take a warning, such as a wrong checksum, for data."""
    buffer = ctypes.create_string_buffer(min(1 << 18, (entry.size or 1 << 18) + 1))
    with _named_errors():
        while length := libarchive.ffi.read_data(entry._archive_p, buffer, len(buffer)):
            if length < 0:
                raise DamagedError("its checksum or its length is wrong")
            yield ctypes.string_at(buffer, length)


def read(data: bytes, form: str, compression: str = "none", password: str | None = None) -> Iterator[Entry]:
    with _named_errors(), libarchive.memory_reader(data, form, compression, password) as archive:
        for entry in archive:
            if not entry.isdir:
                is_file = entry.isreg and not entry.islnk
                yield Entry(entry_name(entry.pathname), entry.size or 0, _blocks(entry) if is_file else None)
