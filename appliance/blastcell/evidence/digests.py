"""Sealing a folder of evidence with the size and digest of each file, and checking it against them."""

import hashlib
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from blastcell.evidence.durable import sync_all, write_whole
from blastcell.evidence.folder import DamagedManifestError, Folder, manifest_digest, open_stored
from blastcell.evidence.tails import TraceTail
from blastcell.model.display import some_of
from blastcell.model.evidence import EVIDENCE_VERSION, Manifest, Sealed
from blastcell.model.guest.frames import FrameType
from blastcell.model.results import gaps
from blastcell.model.results.proofs import Whole
from blastcell.model.results.report import Gap

_MANIFEST = "manifest.json"


class Checked(Struct, frozen=True):
    """`manifest` is None if it is itself missing or damaged."""

    manifest: Manifest | None
    whole: Whole | None
    gaps: tuple[Gap, ...]


def _measure(file: BinaryIO) -> Sealed:
    digest = hashlib.sha256()
    size = 0
    while block := file.read(1 << 20):
        digest.update(block)
        size += len(block)
    return Sealed(size, digest.hexdigest())


def _measure_stored(path: Path) -> Sealed:
    with open_stored(path) as file:
        return _measure(file)


def measure_contents(folder: Folder, earlier: Mapping[str, Sealed]) -> dict[str, Sealed]:
    """Every file of the evidence. What was measured `earlier`, as when a session was paused, must still be so."""
    listed = {f"files/{path.name}": Sealed(path.stat().st_size, path.name) for path in folder.kept_files()}
    listed |= {path.name: _measure_stored(path) for path in folder.segments() if path.name not in earlier}
    return listed | dict(earlier)


def seal(folder: Folder, manifest: Manifest) -> None:
    """Add every file of the evidence to the manifest's contents, and write that last."""
    kept = folder.kept_files()
    listed = measure_contents(folder, manifest.contents)
    sync_all((*kept, folder.files, *folder.path.glob("segment-*")))
    manifest = replace(manifest, version=EVIDENCE_VERSION, contents=listed)
    manifest = replace(manifest, digest=manifest_digest(msgspec.json.decode(msgspec.json.encode(manifest))))
    write_whole(folder.path / _MANIFEST, msgspec.json.encode(manifest))


def _faults(folder: Folder, expected: dict[str, Sealed | None]) -> tuple[list[str], list[str]]:
    """The names of what is missing, and of what is damaged. None stands for a segment whose digest is unknown."""
    missing = []
    damaged = []
    for name, sealed in expected.items():
        try:
            found = _measure_stored(folder.path / name)
        except FileNotFoundError:
            missing.append(name)
        except (OSError, EOFError, zlib.error):
            damaged.append(name)
        else:
            if sealed and found.sha256 != sealed.sha256:
                damaged.append(name)
    return missing, damaged


def _implied_contents(folder: Folder, manifest: Manifest) -> dict[str, Sealed | None]:
    """Evidence of version 1 lists nothing. But kept files are named by their digests, and a run has its segments."""
    digests = {path.name for path in folder.kept_files()}
    digests |= {manifest.sample.sha256, *manifest.supplied}
    digests |= {member.sha256 for member in manifest.members if member.sha256}
    expected: dict[str, Sealed | None] = {f"files/{digest}": Sealed(0, digest) for digest in sorted(digests)}
    expected |= dict.fromkeys(path.name for path in folder.segments())
    if manifest.run:
        expected |= dict.fromkeys(("segment-0000.trace", "segment-0000.pcap"))
    if folder.segments("bait") or (manifest.run and manifest.baseline):
        expected |= dict.fromkeys(("segment-0000.journal", "segment-0000.bait"))
    return expected


def _lacks_its_end(folder: Folder, manifest: Manifest) -> bool:
    """Whether the trace of an analysis that ended in good order stops before the agent's last frame."""
    ended_in_order = manifest.run and manifest.run.ended in ("exited", "timeout")
    if not ended_in_order or manifest.sample.kind == "session":
        return False
    return not any(frame.type == FrameType.FINISHED for _, frame in TraceTail(folder).new_frames())


def check_evidence(folder: Folder) -> Checked:
    """Compare a sealed folder with its manifest. Raises ApplianceError only for evidence of a newer version."""
    try:
        manifest = folder.manifest()
    except DamagedManifestError:
        return Checked(None, None, (gaps.EVIDENCE_DAMAGED.gap(f"Damaged: {_MANIFEST}."),))
    if manifest is None:
        return Checked(None, None, (gaps.EVIDENCE_MISSING.gap(f"Missing: {_MANIFEST}."),))

    found = []
    if manifest.has_digests:
        missing, damaged = _faults(folder, dict(manifest.contents))
        damaged += [path.name for path in folder.segments() if path.name not in manifest.contents]
    else:
        found.append(gaps.NO_DIGESTS.gap())
        missing, damaged = _faults(folder, _implied_contents(folder, manifest))
        if not (missing or damaged) and _lacks_its_end(folder, manifest):
            damaged.append("segment-0000.trace")
    if missing:
        found.append(gaps.EVIDENCE_MISSING.gap(f"Missing: {some_of(missing)}."))
    if damaged:
        found.append(gaps.EVIDENCE_DAMAGED.gap(f"Damaged: {some_of(damaged)}."))
    whole = None if missing or damaged else Whole("the evidence is as it was sealed")
    return Checked(manifest, whole, tuple(found))
