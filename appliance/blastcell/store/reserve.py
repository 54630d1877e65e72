"""Room that is held back on the data folder's disk. Deleting and closing must write a little, also when it is full."""

import contextlib
import os
import shutil
from pathlib import Path

_NAME = ".reserve"
_BYTES = 32 << 20


def hold_reserve(store: Path) -> None:
    """Reserve the disk space, unless it is already reserved or the disk cannot spare it."""
    path = store / _NAME
    if not path.exists() and shutil.disk_usage(store).free > 4 * _BYTES:
        with contextlib.suppress(OSError), path.open("xb") as file:
            os.posix_fallocate(file.fileno(), 0, _BYTES)


def release_reserve_if_full(store: Path) -> None:
    if shutil.disk_usage(store).free < _BYTES:
        (store / _NAME).unlink(missing_ok=True)
