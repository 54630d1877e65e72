"""A confined child that identifies, unpacks or examines a sample, or unpacks rules."""

import locale
import socket
from functools import partial

from blastcell.config._settings import Home, Limits, Settings
from blastcell.intake._rule_archive import rule_files
from blastcell.intake._static import examine
from blastcell.intake._unpacking import take_in
from blastcell.model._intake import Examine, TakeIn
from blastcell.model._rules import UnpackRules
from blastcell.pipeline._confined import serve_one_job
from blastcell.pipeline.launcher._messages import Request
from blastcell.store._evidence import Folder

_Job = TakeIn | Examine | UnpackRules


def _work(limits: Limits, job: _Job, folder: Folder, files: list[int]) -> object:
    if isinstance(job, Examine):
        return examine((folder.files / job.sha256).read_bytes())
    with open(files[0], "rb") as upload:
        data = upload.read()
    if isinstance(job, UnpackRules):
        return rule_files(data, job.file_name, job.set)
    with open(files[1], "wb") as output:
        return take_in(data, job, limits, output)


def main(channel: socket.socket, request: Request, uid: int, home: Home, settings: Settings) -> None:
    locale.setlocale(locale.LC_CTYPE, "C.UTF-8")  # libarchive gives names in the locale's encoding.
    serve_one_job(channel, uid, settings, _Job, partial(_work, settings.limits))  # type: ignore[arg-type]
