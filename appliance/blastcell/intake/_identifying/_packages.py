"""Identifying archives that have a meaning of their own: packages, JARs and documents."""

import contextlib
import io
import itertools
import zipfile
import zlib
from collections.abc import Iterable

from msgspec.structs import replace

from blastcell.intake._archives import entries, holds_tar
from blastcell.intake._formats import libarchive, seven_zip, zip
from blastcell.intake._formats.entries import DamagedError, Entry, ExpansionError, Keys, LockedError
from blastcell.intake._identifying.types import BZIP2, GZIP, MSIX, OFFICE, TAR, XZ, ZIP
from blastcell.model.display import some_of
from blastcell.model.intake import Identity, Outline
from blastcell.model.job import UNPACK
from blastcell.model.results import gaps
from blastcell.platforms.kinds import recognise

_MAX_NAMES = 100_000
_MAX_MANIFEST_BYTES = 1 << 20
_MAX_EXPANDED_BYTES = 512 << 20
_MSIX_MANIFESTS = {"AppxManifest.xml", "AppxMetadata/AppxBundleManifest.xml"}
_SUFFIXES = {ZIP: ".zip", TAR: ".tar", GZIP: ".tar.gz", BZIP2: ".tar.bz2", XZ: ".tar.xz"}


def _names_in_zip(data: bytes) -> set[str]:
    """List the names in a zip. A locked zip gives none, because no installer opens it."""
    found = zip.directory(data)
    if found is None or any(one.flag_bits & 1 for one in found.members):
        return set()
    return {one.filename for one in found.members}


def _own_manifest(data: bytes, names: set[str]) -> str:
    """Return the start of a zip's manifest.json, if that is at its top level."""
    if "manifest.json" not in Outline("", names=frozenset(names)).at_the_top():
        return ""
    name = min((name for name in names if name.rpartition("/")[2] == "manifest.json"), key=len)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, archive.open(name) as file:
            return file.read(_MAX_MANIFEST_BYTES).decode(errors="replace")
    except (zipfile.BadZipFile, zlib.error, KeyError, OSError, EOFError, NotImplementedError, ValueError):
        return ""


def _names_in_tar(data: bytes, kind: str) -> set[str]:
    names = set[str]()
    skipped = 0
    with contextlib.suppress(DamagedError, LockedError):
        for entry in itertools.islice(libarchive.read(data, "tar", "all") if holds_tar(data, kind) else (), _MAX_NAMES):
            names.add(entry.name.removeprefix("./"))
            if (skipped := skipped + entry.size) > _MAX_EXPANDED_BYTES:
                break
    return names


def _with_remainders(identity: Identity, found: Iterable[Entry]) -> Identity:
    """Add gaps for data outside a package and for damage, both of which an installer passes over quietly."""
    try:
        outside = [entry.name for entry in found if entry.is_remainder]
    except DamagedError as error:
        return replace(identity, gaps=(gaps.MEMBER_DAMAGED.gap(f"The package is damaged: {error}."),))
    except ExpansionError:
        return replace(identity, gaps=(gaps.ARCHIVE_LIMIT.gap("The package expands to more than 512 MiB."),))
    return (
        replace(identity, gaps=(gaps.UNREAD_DATA.gap(f"Outside the package: {some_of(outside)}."),))
        if outside
        else identity
    )


def _not_run(names: set[str]) -> Identity | None:
    """Return the identity of a zip that is a document, an Android package, or a package for Windows."""
    if names & _MSIX_MANIFESTS and "_rels/.rels" not in names:  # With that, Office would open it.
        return Identity(MSIX, UNPACK)
    if "[Content_Types].xml" in names or {"mimetype", "content.xml"} <= names:
        return Identity(OFFICE)
    return Identity("Android package") if "AndroidManifest.xml" in names else None


def identify_package(data: bytes, kind: str) -> Identity | None:
    """Identify a package, or return None for a plain archive."""
    if kind not in _SUFFIXES:
        return None
    names = _names_in_zip(data) if kind == ZIP else _names_in_tar(data, kind)
    other = _not_run(names) if kind == ZIP else None
    text = _own_manifest(data, names) if kind == ZIP else ""
    identity = recognise(Outline(other.type if other else kind, None, _SUFFIXES[kind], frozenset(names), text))
    if identity is None:
        return other
    if kind == ZIP and (directory := zip.directory(data)):
        return _with_remainders(identity, zip.remainders(data, directory))
    return _with_remainders(identity, entries(data, kind, Keys((), _MAX_EXPANDED_BYTES)))


def with_what_lies_outside(identity: Identity, data: bytes) -> Identity:
    """Add gaps for data outside a package whose format only 7-Zip reads."""
    return _with_remainders(identity, seven_zip.remainders(data))
