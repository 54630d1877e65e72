"""A confined child that verifies a sample's signature."""

import socket

from blastcell.config.settings import Home, Settings
from blastcell.confinement.confined import serve_jobs
from blastcell.confinement.messages import SpawnRequest
from blastcell.evidence.folder import Folder
from blastcell.intake._signatures.roots import shipped_roots
from blastcell.intake._signatures.verifying import verify
from blastcell.model.policy.certificates import VerifySignature
from blastcell.model.results.programs import Signature


def _work(job: VerifySignature, folder: Folder, files: list[int]) -> Signature:
    return verify((folder.files / job.sha256).read_bytes(), job.certificates, is_a_script=job.is_a_script)


def warm_up(settings: Settings) -> None:
    """Load the shipped roots once, before any child is forked."""
    shipped_roots()


def main(channel: socket.socket, request: SpawnRequest, uid: int, home: Home, settings: Settings) -> None:
    serve_jobs(channel, uid, settings, VerifySignature, _work)
