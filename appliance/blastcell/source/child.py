"""A confined child that reads the code in a sealed folder."""

import contextlib
import locale
import socket
import tempfile
from functools import partial
from pathlib import Path

from blastcell.config.settings import Home, Limits, Settings
from blastcell.confinement.confined import serve_jobs
from blastcell.confinement.messages import SpawnRequest
from blastcell.evidence.folder import Folder
from blastcell.model.code import ReadCode, Reading, SourceFile
from blastcell.source._flow.interpreter import Interpreter
from blastcell.source._languages.parsing import LANGUAGES
from blastcell.source.reading import read_code

SCRATCH = Path("/scratch")


def _work(limits: Limits, job: ReadCode, folder: Folder, files: list[int]) -> Reading:
    with contextlib.ExitStack() as opened:
        kept = opened.enter_context(open(files[0], "wb")) if files else None
        return read_code(job, lambda digest: (folder.files / digest).read_bytes(), limits, kept)


def warm_up(settings: Settings) -> None:
    """Load the grammars and compile the patterns once, before any child is forked."""
    for language in LANGUAGES:
        file = SourceFile("a", language, "", b"echo hello; cat /etc/hostname")
        Interpreter([file], {}).load(file)


def main(channel: socket.socket, request: SpawnRequest, uid: int, home: Home, settings: Settings) -> None:
    locale.setlocale(locale.LC_CTYPE, "C.UTF-8")  # libarchive gives names in the locale's encoding.
    tempfile.tempdir = str(SCRATCH)  # 7-Zip reads archives from there.
    scratch = {SCRATCH: settings.limits.archive_mib + settings.limits.sample_mib}
    serve_jobs(channel, uid, settings, ReadCode, partial(_work, settings.limits), scratch)
