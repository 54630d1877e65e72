"""A confined child that decodes a capture. It is the only kind of process that loads scapy."""

import socket
from functools import partial

from blastcell.config.settings import Home, Settings
from blastcell.confinement.confined import serve_jobs
from blastcell.confinement.messages import SpawnRequest
from blastcell.evidence.folder import Folder
from blastcell.evidence.journal import read_entries
from blastcell.model.evidence import Traffic
from blastcell.model.log_samples.types import deadline_for
from blastcell.network._decoding.decode import decode_capture, decode_traffic
from blastcell.network._decoding.foreign_captures import ForeignCapture
from blastcell.network._decoding.packets import frames


def _work(seconds: float, job: str, folder: Folder, files: list[int]) -> Traffic:
    """Decode a run's traffic, or else the capture whose digest is the job."""
    if job:
        path = folder.files / job
        return decode_capture(ForeignCapture(path, deadline_for(path.stat().st_size, seconds)))
    captured = (frame for path in folder.segments("pcap") for frame in frames(path))
    journal = (entry for path in folder.segments("journal") for entry in read_entries(path))
    decoys = folder.decoys()
    return decode_traffic(captured, journal, decoys.secrets, decoys.identity)


def main(channel: socket.socket, request: SpawnRequest, uid: int, home: Home, settings: Settings) -> None:
    serve_jobs(channel, uid, settings, str, partial(_work, settings.limits.stage_seconds))
