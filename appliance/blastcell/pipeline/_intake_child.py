"""A confined child that identifies a sample, or unpacks rules."""

import socket

from blastcell.config._settings import Home, Settings
from blastcell.intake._identify import identify
from blastcell.intake._rule_archive import rule_files
from blastcell.model._rules import UnpackRules
from blastcell.pipeline._confined import serve_one_job
from blastcell.pipeline.launcher._messages import Request
from blastcell.store._evidence import Folder


def _work(job: str | UnpackRules, folder: Folder, files: list[int]) -> object:
    if isinstance(job, UnpackRules):
        with open(files[0], "rb") as upload:
            return rule_files(upload.read(), job.file_name, job.set)
    identity, runnable = identify((folder.files / job).read_bytes())
    if identity.adaptations:
        with open(files[0], "wb") as adapted:
            adapted.write(runnable)
    return identity


def main(channel: socket.socket, request: Request, uid: int, home: Home, settings: Settings) -> None:
    serve_one_job(channel, uid, settings, str | UnpackRules, _work)  # type: ignore[arg-type]
