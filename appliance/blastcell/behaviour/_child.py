"""A confined child that turns a trace into behaviour, and writes the events out one to a line."""

import socket

import msgspec

from blastcell.behaviour._build import build_behaviour
from blastcell.behaviour._one_phase import one_phase
from blastcell.config._settings import Home, Settings
from blastcell.confinement._confined import serve_one_job
from blastcell.confinement._messages import Request
from blastcell.evidence._folder import Folder
from blastcell.model._evidence import Behaviour, Observe


def _work(job: Observe, folder: Folder, files: list[int]) -> Behaviour:
    behaviour, events = build_behaviour(folder, job.network, job.phase)
    if job.phase:
        behaviour, events = one_phase(behaviour, events, job.phase)
    for fd in files:
        with open(fd, "wb") as lines:
            lines.writelines(msgspec.json.encode(event) + b"\n" for event in events)
    return behaviour


def main(channel: socket.socket, request: Request, uid: int, home: Home, settings: Settings) -> None:
    serve_one_job(channel, uid, settings, Observe, _work)
