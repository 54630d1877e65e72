"""Writing so that a power failure leaves either all or nothing."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_AT_ONCE = 16


def sync(path: Path) -> None:
    """Return once a file's content, or a folder's list of names, is on the disk."""
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def write_whole(path: Path, data: bytes) -> None:
    """Replace a file atomically, and return once it is on the disk."""
    partial = path.with_name(f".partial-{os.urandom(8).hex()}")
    try:
        partial.write_bytes(data)
        sync(partial)
        partial.rename(path)
    finally:
        partial.unlink(missing_ok=True)
    sync(path.parent)


def sync_all(paths: Iterable[Path]) -> None:
    """Sync many paths in parallel, which is much faster because the file system commits them together."""
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        list(threads.map(sync, paths))


def sync_tree(folder: Path) -> None:
    """Sync a folder, or a file, and all that is beneath it."""
    sync_all(path for path in (folder, *folder.rglob("*")) if not path.is_symlink())
