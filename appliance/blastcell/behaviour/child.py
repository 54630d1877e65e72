"""A confined child that turns a trace into behaviour, and writes the events out one to a line."""

import socket
from functools import partial

import msgspec

from blastcell.behaviour.build import build_behaviour
from blastcell.config.settings import Home, Settings
from blastcell.confinement.confined import serve_jobs
from blastcell.confinement.messages import SpawnRequest
from blastcell.evidence.folder import Folder
from blastcell.model.evidence import Behaviour
from blastcell.model.results.report import Network


def _work(seconds: float, network: Network, folder: Folder, files: list[int]) -> Behaviour:
    behaviour, events = build_behaviour(folder, network, seconds)
    for fd in files:
        with open(fd, "wb") as lines:
            lines.writelines(msgspec.json.encode(event) + b"\n" for event in events)
    return behaviour


def main(channel: socket.socket, request: SpawnRequest, uid: int, home: Home, settings: Settings) -> None:
    serve_jobs(channel, uid, settings, Network, partial(_work, settings.limits.stage_seconds))
