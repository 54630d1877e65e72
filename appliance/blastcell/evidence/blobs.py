"""Files stored by SHA-256. Each analysis holds a hard link to the blobs that it uses, which counts their users."""

import contextlib
import hashlib
import os
import secrets
from pathlib import Path


def _are_equal(one: Path, other: Path) -> bool:
    with one.open("rb") as first, other.open("rb") as second:
        while block := first.read(1 << 20):
            if block != second.read(len(block)):
                return False
        return not second.read(1)


class BlobWriter:
    """Collects one file's content in `folder`, then names it by its digest and shares it."""

    def __init__(self, blobs: Path, folder: Path) -> None:
        self._blobs = blobs
        self._folder = folder
        self._partial = folder / f".partial-{secrets.token_hex(8)}"
        self._file = self._partial.open("xb")
        self._digest = hashlib.sha256()
        self.size = 0

    def write(self, data: bytes) -> None:
        """Add to the content."""
        self._file.write(data)
        self._digest.update(data)
        self.size += len(data)

    def discard(self) -> None:
        """Drop what has been written."""
        with contextlib.suppress(OSError):
            self._file.close()
        self._partial.unlink(missing_ok=True)

    def keep(self) -> str:
        """Store the content under its digest, and return that digest."""
        digest = self._digest.hexdigest()
        own = self._folder / digest
        shared = self._blobs / digest
        self._file.close()
        try:
            if not _are_equal(shared, self._partial):  # It was damaged, or cut short by a power failure.
                shared.unlink()
            os.link(shared, own)
        except FileExistsError:
            pass
        except OSError:  # The first of its kind, or the file system's limit on links.
            self._partial.rename(own)
            with contextlib.suppress(FileExistsError):
                os.link(own, shared)
        self.discard()
        return digest


def collect(blobs: Path, digests: list[str]) -> None:
    """Remove those of the blobs that no analysis uses. A concurrent writer keeps its own link."""
    for digest in digests:
        with contextlib.suppress(FileNotFoundError):
            if (blobs / digest).stat().st_nlink == 1:
                (blobs / digest).unlink()
