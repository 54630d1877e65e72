"""The content of a check's files, from its arrival until it has been analysed or opened."""

import contextlib
import hashlib
import os
import secrets
import shutil
from collections.abc import Collection
from pathlib import Path

from blastcell.config.settings import Home


class ContentWriter:
    """Collects one file's content, and then names it by its digest. Identical content is stored once."""

    def __init__(self, folder: Path) -> None:
        self._partial = folder / f".partial-{secrets.token_hex(8)}"
        self._file = self._partial.open("xb")
        self._partial.chmod(
            0o644
        )  # 7-Zip opens it anew, under a child's own account. The folders above keep others out.
        self._digest = hashlib.sha256()
        self.size = 0

    def write(self, data: bytes) -> None:
        self._file.write(data)
        self._digest.update(data)
        self.size += len(data)

    def keep(self) -> str:
        """Store the content durably, and return its digest."""
        self._file.flush()
        os.fsync(self._file.fileno())
        self._partial.rename(self._partial.with_name(self._digest.hexdigest()))
        return self._digest.hexdigest()

    def close(self) -> None:
        """Drop the content, unless it has been kept."""
        with contextlib.suppress(OSError):
            self._file.close()
        self._partial.unlink(missing_ok=True)


class CheckContent:
    def __init__(self, home: Home) -> None:
        self._root = home.checks

    def writer(self, check: int) -> ContentWriter:
        self._root.mkdir(0o770, exist_ok=True)
        folder = self._root / str(check)
        folder.mkdir(exist_ok=True)
        return ContentWriter(folder)

    def path(self, check: int, sha256: str) -> Path:
        return self._root / str(check) / sha256

    def folders(self) -> list[Path]:
        return list(self._root.glob("*"))

    def remove(self, folders: Collection[Path], *, unless_of: Collection[int]) -> None:
        """Remove those of some folders that belong to none of these checks."""
        for folder in folders:
            if folder.name not in map(str, unless_of):
                shutil.rmtree(folder, ignore_errors=True)
