"""Sealing the evidence of a session that has ended."""

import hashlib
from collections.abc import Sequence

from msgspec.structs import replace

from blastcell.evidence.digests import seal
from blastcell.evidence.folder import Folder
from blastcell.evidence.folders import Folders, Received
from blastcell.model.evidence import EVIDENCE_VERSION, Manifest
from blastcell.model.results import gaps
from blastcell.model.results.proofs import COMMANDS_READ
from blastcell.model.results.report import Run, Sample
from blastcell.model.sessions import CommandState
from blastcell.running.live.state import State


def _keep_list(folders: Folders, folder: Folder, name: str, commands: Sequence[CommandState]) -> Received:
    listed = "".join(f"[{one.id}] {one.command}\n" for one in commands)
    content = f"# {name}\n{listed}".encode()
    md5 = hashlib.md5(content, usedforsecurity=False).hexdigest()
    sha1 = hashlib.sha1(content, usedforsecurity=False).hexdigest()
    return Received(len(content), md5, sha1, folders.keep(folder, content))


def seal_session(
    folders: Folders, folder: Folder, name: str, state: State, run: Run, commands: Sequence[CommandState]
) -> Received:
    """Seal a session's evidence. Its list of commands is stored in place of a sample, and is returned."""
    listed = _keep_list(folders, folder, name, commands)
    manifest = Manifest(
        version=EVIDENCE_VERSION,
        sample=Sample("session", name, listed.size, "session", listed.md5, listed.sha1, listed.sha256),
        run=None,
        gaps=tuple(state.gaps),
        supplied={one.sha256: one.path for one in state.supplied},
        read=COMMANDS_READ,
        contents=state.contents,
    )
    if commands or any(gap.blocking for gap in state.gaps):
        manifest = replace(manifest, run=run, started_at=state.started_at, baseline=state.baseline)
    else:
        manifest = replace(manifest, gaps=(*state.gaps, gaps.NOT_RUN.gap("No command was run in the session.")))
    seal(folder, manifest)
    return listed
