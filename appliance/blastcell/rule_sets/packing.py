"""Packing a folder of rules, so that it reaches the confined child as an archive would."""

import io
import tarfile
from collections.abc import Iterable
from typing import IO

from blastcell.model.rules import RULE_SUFFIXES


def is_rule_file(path: str) -> bool:
    """Tell whether a path is named like a file of rules or of extractors."""
    return path.lower().endswith(RULE_SUFFIXES)


def pack_folder(files: Iterable[tuple[str, IO[bytes]]]) -> bytes:
    """Return a tar archive of these files, each under its path."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        folder = tarfile.TarInfo("rules")  # With no entry at all, it would not be taken for an archive.
        folder.type = tarfile.DIRTYPE
        archive.addfile(folder)
        for path, content in files:
            entry = tarfile.TarInfo(path)
            entry.size = content.seek(0, io.SEEK_END)
            content.seek(0)
            archive.addfile(entry, content)
    return packed.getvalue()
