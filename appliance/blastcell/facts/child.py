"""A confined child that reads what a sample's texts ask for, and gathers the facts of its mail and documents."""

import socket
from functools import cache, partial
from pathlib import Path

from blastcell.config.settings import Home, Settings
from blastcell.confinement.confined import serve_jobs
from blastcell.confinement.messages import SpawnRequest
from blastcell.evidence.folder import Folder
from blastcell.facts._gathering import gather
from blastcell.facts._link_groups import group_of
from blastcell.facts._understanding import understand
from blastcell.intent.classifier import Classifier
from blastcell.intent.files import is_built, model_folder
from blastcell.model.errors import ApplianceError
from blastcell.model.evidence import Facts
from blastcell.model.mail_history import Gather, Understand, Understood
from blastcell.model.results.documents import Link


@cache
def _classifier(folder: Path) -> Classifier | None:
    """Load the model. Without it each outside mail gets a gap, so a damaged one must not stop the service."""
    try:
        return Classifier(folder) if is_built(folder) else None
    except Exception:  # noqa: BLE001 - ONNX Runtime's errors have no common base class
        return None


def _work(settings: Settings, job: Understand | Gather, folder: Folder, files: list[int]) -> Understood | Facts:
    manifest = folder.manifest()
    if manifest is None:
        raise ApplianceError("The evidence is not sealed.")
    if isinstance(job, Understand):
        instructions = [(folder.files / digest).read_bytes().decode(errors="replace") for digest in job.instructions]
        return understand(manifest, instructions, settings, _classifier(model_folder(settings.mail.model)))
    with open(files[0], "wb") as text:
        return gather(manifest, settings.mail, job, text)


def warm_up(settings: Settings) -> None:
    """Load the model and the lists of sites once, before any child is forked. The children share their memory."""
    group_of(Link("https://a.example/a", "a.example", "link"))
    if classifier := _classifier(model_folder(settings.mail.model)):
        classifier.scores("mail", *classifier.encode(["Hello."]))


def main(channel: socket.socket, request: SpawnRequest, uid: int, home: Home, settings: Settings) -> None:
    serve_jobs(channel, uid, settings, Understand | Gather, partial(_work, settings))  # type: ignore[arg-type]
