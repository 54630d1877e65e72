"""What the scripts that fetch dependencies share. blastcell/running/_dependencies.py reads their output.

They run while the way to the mirror is open, so they only ever read a package, and run no line of one.
"""

import hashlib
import json
import os
import re
import tarfile
import zipfile
from urllib.parse import parse_qs, unquote

from steps import FETCHED

MAX_FILE = 4 << 20


class FetchError(Exception):
    pass


def folder(name):
    os.makedirs(f"{FETCHED}/{name}", exist_ok=True)
    return f"{FETCHED}/{name}"


def tell(name, version, digest, is_the_sample=False):
    print(json.dumps({"name": name, "version": version, "digest": digest, "is_the_sample": is_the_sample}), flush=True)


def complain(problem):
    print(json.dumps({"problem": str(problem)[:300]}), flush=True)


def digests_of(content, methods=("sha512", "sha384", "sha256", "sha1")):
    return {f"{method}:{hashlib.new(method, content).hexdigest()}" for method in methods}


def as_text(data):
    is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    return data.decode("utf-16" if is_wide else "utf-8-sig", "replace")


def reference(path):
    """Return the name, the version and the digests, if the file holds only a package URL."""
    with open(path, "rb") as file:
        found = re.fullmatch(r"\s*pkg:\w+/(.+)@([^?#\s]+)\??(\S*)\s*", as_text(file.read(1 << 18)))
    if found is None:
        return None
    digests = ",".join(parse_qs(found[3]).get("checksum", []))
    return unquote(found[1]), unquote(found[2]), set(filter(None, digests.split(",")))


def files_in(path, pattern):
    """Return the text of the archive's files whose paths match, by path. The least deep come first."""
    found = {}
    if tarfile.is_tarfile(path):
        with tarfile.open(path) as archive:
            for entry in archive:
                if entry.isfile() and re.fullmatch(pattern, entry.name.removeprefix("./")):
                    found[entry.name] = archive.extractfile(entry).read(MAX_FILE)
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            found = {
                name: archive.open(name).read(MAX_FILE) for name in archive.namelist() if re.fullmatch(pattern, name)
            }
    return {name: as_text(found[name]) for name in sorted(found, key=lambda name: name.count("/"))}


def script_text(path):
    """Return the text of a script, or "" for an archive."""
    with open(path, "rb") as file:
        start = file.read(MAX_FILE)
    return "" if b"\0" in start else start.decode("utf-8-sig", "replace")
