"""Checking that a built folder is unchanged. Hashing an image takes seconds, so a recent result is remembered."""

import contextlib
import hashlib
import time
from pathlib import Path

import msgspec

from blastcell.evidence.durable import write_whole
from blastcell.model.errors import ApplianceError

DIGESTS = "digests.json"
_REMEMBERED_SECONDS = 24 * 3600  # A failing disk changes content without changing a file's times.

# For each file: its inode, its size, and when it last changed, which no writer can set back.
Stamps = dict[str, tuple[int, int, int]]


class DamagedImageError(ApplianceError):
    pass


def digest_of(path: Path) -> str:
    """Return the SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def recorded_digests(folder: Path) -> dict[str, str]:
    """Return the digests that were recorded when the folder was built, by file name."""
    return msgspec.json.decode((folder / DIGESTS).read_bytes(), type=dict[str, str])


def is_intact(folder: Path) -> bool:
    """Hash every file, and tell whether all are as they were when the folder was built."""
    try:
        return all(digest_of(folder / name) == digest for name, digest in recorded_digests(folder).items())
    except (OSError, ValueError):
        return False


def _stamps(folder: Path) -> Stamps:
    facts = {path.name: path.stat() for path in folder.iterdir()}
    return {name: (one.st_ino, one.st_size, one.st_ctime_ns) for name, one in facts.items()}


def _record_of(folder: Path) -> Path:
    return folder.parent / ".verified" / folder.name


def remember_intact(folder: Path, stamps: Stamps | None = None) -> None:
    """Note that the folder has just been built or hashed. A read-only folder of images is hashed every time."""
    with contextlib.suppress(OSError):
        _record_of(folder).parent.mkdir(exist_ok=True)
        write_whole(_record_of(folder), msgspec.json.encode(stamps or _stamps(folder)))


def forget(folder: Path) -> None:
    """Have the folder hashed when it is next wanted."""
    with contextlib.suppress(OSError):
        _record_of(folder).unlink()


def _remembered(folder: Path) -> Stamps | None:
    with contextlib.suppress(OSError, ValueError):
        if time.time() - _record_of(folder).stat().st_mtime < _REMEMBERED_SECONDS:
            return msgspec.json.decode(_record_of(folder).read_bytes(), type=Stamps)
    return None


def require_intact(folder: Path) -> Stamps:
    """Raise DamagedImageError unless the folder matches its digests. Return the stamps for `is_unchanged`."""
    stamps = _stamps(folder)
    if stamps != _remembered(folder):
        if not is_intact(folder):
            raise DamagedImageError(
                f"{folder} is damaged: it does not match its digests, so no sample is run on it. "
                "Install the bundle again, or in a checkout run blastcell guest build with its profile."
            )
        remember_intact(folder, stamps)
    return stamps


def is_unchanged(folder: Path, stamps: Stamps) -> bool:
    """Tell whether a folder is still intact, given the stamps that it had when it was last checked."""
    return _stamps(folder) == stamps or is_intact(folder)
