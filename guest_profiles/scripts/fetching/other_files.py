"""Reading the files of a version that pip would not pick here: its source package, and wheels for other systems."""

import hashlib
import io
import os
import re
import tarfile
import zipfile

from fetching import MAX_FILE, folder

SCRIPT = re.compile(r".*\.(py|pyw|pth|sh|bat|cmd|ps1)|.*\.data/scripts/.*|.*/(entry_points\.txt|pyproject\.toml)")
NEVER_INSTALLED = re.compile(r"[^/]+/(tests?|testing|docs?|examples?|benchmarks?)/.*")


def scripts_in(name, content):
    """Yield the path and the text of each script in a package's file, with plain line ends."""
    if name.endswith((".whl", ".zip")):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for path in filter(SCRIPT.fullmatch, archive.namelist()):
                yield path, archive.open(path).read(MAX_FILE).replace(b"\r\n", b"\n")
    else:
        with tarfile.open(fileobj=io.BytesIO(content), mode="r|*") as archive:
            for entry in archive:
                if entry.isfile() and SCRIPT.fullmatch(entry.name) and not NEVER_INSTALLED.fullmatch(entry.name):
                    yield entry.name, archive.extractfile(entry).read(MAX_FILE).replace(b"\r\n", b"\n")


class OtherFiles:
    """Keeps each script that the file which is run does not have, for the host to scan."""

    def __init__(self, name, content):
        self._run = {hashlib.sha256(text).digest() for _, text in scripts_in(name, content)}
        self._kept = set()

    def read(self, name, content):
        """Return the paths of its scripts that are not run."""
        unrun = []
        for path, text in scripts_in(name, content):
            digest = hashlib.sha256(text).digest()
            if digest in self._run or not text.strip():
                continue
            unrun.append(path)
            if digest not in self._kept:
                self._kept.add(digest)
                location = folder(f"other-files/{os.path.basename(name)}")
                with open(f"{location}/{len(self._kept)}-{os.path.basename(path)[-100:]}", "wb") as file:
                    file.write(text)
        return unrun
