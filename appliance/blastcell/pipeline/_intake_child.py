"""A confined child that identifies a sample."""

import socket

from blastcell.config._settings import Home, Settings
from blastcell.intake._identify import identify
from blastcell.model._job import Identity
from blastcell.pipeline._confined import serve_one_job
from blastcell.pipeline.launcher._messages import Request
from blastcell.store._evidence import Folder


def _work(sha256: str, folder: Folder, files: list[int]) -> Identity:
    identity, runnable = identify((folder.files / sha256).read_bytes())
    if identity.adaptations:
        with open(files[0], "wb") as adapted:
            adapted.write(runnable)
    return identity


def main(channel: socket.socket, request: Request, uid: int, home: Home, settings: Settings) -> None:
    serve_one_job(channel, uid, settings, str, _work)
