"""Converting evidence of version 1 to today's form as it is loaded, so that no later stage knows of versions."""

import contextlib
import zlib
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from blastcell.evidence.folder import Folder, measure_file
from blastcell.evidence.tails import TraceTail
from blastcell.model.evidence import EVIDENCE_VERSION, CommandNote, Manifest, Sealed
from blastcell.model.guest.frames import NUMBER, FrameType, exit_code
from blastcell.model.results import gaps
from blastcell.model.results.proofs import Read
from blastcell.model.results.report import Gap

_NO_MATCH = Sealed(0, "0" * 64)
_COULD_NOT_START = (126, 127)


def _contents(folder: Folder, manifest: Manifest) -> dict[str, Sealed]:
    """List the files that the folder must have. Only those that are named by their digest can show a change."""
    digests = {path.name for path in folder.kept_files()} | {manifest.sample.sha256, *manifest.supplied}
    digests |= {member.sha256 for member in manifest.members if member.sha256}
    contents = {f"files/{digest}": Sealed(0, digest) for digest in sorted(digests)}
    segments = [path.name for path in folder.segments()]
    if manifest.run:
        segments += ("segment-0000.trace", "segment-0000.pcap")
    if folder.segments("bait") or (manifest.run and manifest.baseline):
        segments += ("segment-0000.journal", "segment-0000.bait")
    for name in segments:
        contents[name] = _NO_MATCH
        with contextlib.suppress(OSError, EOFError, zlib.error):
            contents[name] = measure_file(folder.path / name)
    return contents


def _gaps_of_the_trace(folder: Folder, manifest: Manifest) -> Iterator[Gap]:
    """Make up for what version 1 did not record: the trace's digest, and a shell's own error messages."""
    if manifest.run is None or manifest.sample.kind == "session":
        return
    checked_streams = set()
    is_complete = manifest.run.ended not in ("exited", "timeout")
    for _, frame in TraceTail(folder).new_frames():
        is_complete |= frame.type == FrameType.FINISHED
        if frame.type == FrameType.COMMAND:
            with contextlib.suppress(ValueError):
                command = msgspec.json.decode(frame.payload, type=CommandNote)
                if not command.source and command.check != "nothing":
                    checked_streams.add(frame.stream)
        elif frame.type == FrameType.EXITED and frame.stream in checked_streams and len(frame.payload) == NUMBER.size:
            code = exit_code(NUMBER.unpack(frame.payload)[0])
            if code in _COULD_NOT_START:
                yield gaps.LOAD_FAILED.gap(f"It ended with the exit code {code}.")
    if not is_complete:
        yield gaps.EVIDENCE_DAMAGED.gap("Damaged: segment-0000.trace.")


def upgrade_manifest(folder: Folder, manifest: Manifest) -> Manifest:
    """Return a manifest in the form that today's version writes. The stored one is never changed."""
    if manifest.version > 1:
        return manifest
    return replace(
        manifest,
        version=EVIDENCE_VERSION,
        read=Read("an earlier version read it"),
        contents=_contents(folder, manifest),
        gaps=(*manifest.gaps, gaps.NO_DIGESTS.gap(), *_gaps_of_the_trace(folder, manifest)),
    )
