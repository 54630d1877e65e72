"""Files that a profile needs and Debian lacks. Each is pinned by its digest, and fetched once."""

import posixpath
import shutil
import urllib.request
from pathlib import Path

from blastcell.config.profiles import Download
from blastcell.guest.integrity import digest_of
from blastcell.model.errors import ApplianceError

_SECONDS = 120


def fetch(download: Download, images: Path) -> Path:
    """Download a file and return its path. A copy that an operator has already put there is used instead."""
    path = images / "downloads" / posixpath.basename(download.url)
    if path.exists() and digest_of(path) == download.sha256:
        return path
    path.parent.mkdir(exist_ok=True)
    try:
        with urllib.request.urlopen(download.url, timeout=_SECONDS) as answer, path.open("wb") as file:
            shutil.copyfileobj(answer, file)
    except OSError as error:
        raise ApplianceError(f"Could not fetch {download.url}: {error}. You can put it at {path} by hand.") from error
    if digest_of(path) != download.sha256:
        path.unlink()
        raise ApplianceError(f"{download.url} does not have the digest that the profile gives for it.")
    return path
