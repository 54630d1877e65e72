"""A confined child that gathers the facts of a sealed folder's mail and documents."""

import socket
from functools import partial

from blastcell.config.settings import Home, MailSettings, Settings
from blastcell.confinement.confined import serve_jobs
from blastcell.confinement.messages import SpawnRequest
from blastcell.evidence.folder import Folder
from blastcell.facts._gathering import gather
from blastcell.model.domains.sites import site_of
from blastcell.model.errors import ApplianceError
from blastcell.model.evidence import Facts


def _work(settings: MailSettings, job: str, folder: Folder, files: list[int]) -> Facts:
    manifest = folder.manifest()
    if manifest is None:
        raise ApplianceError("The evidence is not sealed.")
    with open(files[0], "wb") as text:
        return gather(manifest, settings, text)


def warm_up() -> None:
    """Load the list of public suffixes before any child is forked, so that no sample waits for it."""
    site_of("a.example")


def main(channel: socket.socket, request: SpawnRequest, uid: int, home: Home, settings: Settings) -> None:
    serve_jobs(channel, uid, settings, str, partial(_work, settings.mail))
