"""A confined child that compiles rules or scans with them."""

import socket
from functools import partial
from typing import get_args

import msgspec

from blastcell.config.settings import Home, Settings
from blastcell.confinement.confined import read_all, serve_jobs
from blastcell.confinement.messages import SpawnRequest
from blastcell.evidence.folder import Folder
from blastcell.model import rules as model
from blastcell.model.evidence import Event
from blastcell.scoring._facts_scan import scan_facts
from blastcell.scoring.compile import compile_rules, load_compiled
from blastcell.scoring.content_scan import scan_content, scan_pieces
from blastcell.scoring.scan import check_examples, scan_behaviour, seconds_for_a_scan
from blastcell.scoring.sigma_conditions import SigmaRule


def _work(seconds: int, job: model.ScoringJob, folder: Folder, files: list[int]) -> object:
    match job:
        case model.Compile():
            catalogue, saved = compile_rules(job.files)
            for target, fd in zip(get_args(model.Compiled), files, strict=True):
                with open(fd, "wb") as file:
                    file.write(saved[target])
            return catalogue
        case model.CheckExamples():
            compiled = {
                target: load_compiled(read_all(fd)) for target, fd in zip(get_args(model.Target), files, strict=True)
            }
            return check_examples(job.rules, compiled)
        case model.ScanBehaviour():
            sigma = msgspec.json.decode(read_all(files[1]), type=list[SigmaRule])
            with open(files[2], "rb") as lines:
                events = map(msgspec.json.Decoder(Event).decode, lines)
                return scan_behaviour(load_compiled(read_all(files[0])), events, seconds, sigma)
        case model.ScanFacts():
            return scan_facts(load_compiled(read_all(files[0])), read_all(files[1]), seconds)
        case model.ScanPieces():
            with open(files[1], "rb") as pieces:
                return scan_pieces(load_compiled(read_all(files[0])), pieces, job.lengths, seconds)
        case model.ScanContent():
            return scan_content(load_compiled(read_all(files[0])), folder, job, seconds)


def main(channel: socket.socket, request: SpawnRequest, uid: int, home: Home, settings: Settings) -> None:
    work = partial(_work, seconds_for_a_scan(settings.limits))
    serve_jobs(channel, uid, settings, model.ScoringJob, work)  # type: ignore[arg-type]
