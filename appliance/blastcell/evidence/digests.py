"""Sealing a folder of evidence with the size and digest of each file, and checking it against them."""

import zlib
from collections.abc import Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from blastcell.evidence._upgrades import upgrade_manifest
from blastcell.evidence.durable import sync_all, write_whole
from blastcell.evidence.folder import DamagedManifestError, Folder, manifest_digest, measure_file
from blastcell.model.display import some_of
from blastcell.model.evidence import EVIDENCE_VERSION, Manifest, Sealed
from blastcell.model.results import gaps
from blastcell.model.results.proofs import Whole
from blastcell.model.results.report import Gap

_MANIFEST = "manifest.json"


class Checked(Struct, frozen=True):
    """The result of checking a folder. `manifest` is None if the manifest itself is missing or damaged."""

    manifest: Manifest | None
    whole: Whole | None
    gaps: tuple[Gap, ...]


def measure_contents(folder: Folder, earlier: Mapping[str, Sealed]) -> dict[str, Sealed]:
    """Return the size and digest of every evidence file. Values measured `earlier`, as at a pause, are kept."""
    listed = {f"files/{path.name}": Sealed(path.stat().st_size, path.name) for path in folder.kept_files()}
    listed |= {path.name: measure_file(path) for path in folder.segments() if path.name not in earlier}
    return listed | dict(earlier)


def seal(folder: Folder, manifest: Manifest) -> None:
    """Add every file of the evidence to the manifest's contents, and write that last."""
    kept = folder.kept_files()
    listed = measure_contents(folder, manifest.contents)
    sync_all((*kept, folder.files, *folder.path.glob("segment-*")))
    manifest = replace(manifest, version=EVIDENCE_VERSION, contents=listed)
    manifest = replace(manifest, digest=manifest_digest(msgspec.json.decode(msgspec.json.encode(manifest))))
    write_whole(folder.path / _MANIFEST, msgspec.json.encode(manifest))


def _faults(folder: Folder, expected: Mapping[str, Sealed]) -> tuple[list[str], list[str]]:
    """Return the names of the missing files, and of the damaged ones."""
    missing = []
    damaged = []
    for name, sealed in expected.items():
        try:
            found = measure_file(folder.path / name)
        except FileNotFoundError:
            missing.append(name)
        except (OSError, EOFError, zlib.error):
            damaged.append(name)
        else:
            if found.sha256 != sealed.sha256:
                damaged.append(name)
    return missing, damaged


def check_evidence(folder: Folder) -> Checked:
    """Compare a sealed folder with its manifest. Raises ApplianceError only for evidence of a newer version."""
    try:
        manifest = folder.manifest()
    except DamagedManifestError:
        return Checked(None, None, (gaps.EVIDENCE_DAMAGED.gap(f"Damaged: {_MANIFEST}."),))
    if manifest is None:
        return Checked(None, None, (gaps.EVIDENCE_MISSING.gap(f"Missing: {_MANIFEST}."),))

    manifest = upgrade_manifest(folder, manifest)
    missing, damaged = _faults(folder, manifest.contents)
    damaged += [path.name for path in folder.segments() if path.name not in manifest.contents]
    found = []
    if missing:
        found.append(gaps.EVIDENCE_MISSING.gap(f"Missing: {some_of(missing)}."))
    if damaged:
        found.append(gaps.EVIDENCE_DAMAGED.gap(f"Damaged: {some_of(damaged)}."))
    whole = None if missing or damaged else Whole("the evidence is as it was sealed")
    return Checked(manifest, whole, tuple(found))
