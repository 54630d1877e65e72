"""A confined child that compiles rules or scans with them. It is the only kind of process that loads YARA."""

import os
import socket
from functools import partial
from typing import get_args

import msgspec

from blastcell.config._settings import Home, Settings
from blastcell.confinement._confined import serve_one_job
from blastcell.confinement._messages import Request
from blastcell.evidence._folder import Folder
from blastcell.model._evidence import Event
from blastcell.model._rules import (
    CheckExamples,
    Compile,
    Compiled,
    ScanBehaviour,
    ScanContent,
    ScoringJob,
    Sift,
    Target,
)
from blastcell.scoring._compile import compile_rules, load_compiled
from blastcell.scoring._scan import check_examples, scan_behaviour, scan_content, sift
from blastcell.scoring._sigma_conditions import SigmaRule


def _read(fd: int) -> bytes:
    return os.pread(fd, os.fstat(fd).st_size, 0)


def _work(seconds: int, job: ScoringJob, folder: Folder, files: list[int]) -> object:
    match job:
        case Compile():
            catalogue, saved = compile_rules(job.files)
            for target, fd in zip(get_args(Compiled), files, strict=True):
                with open(fd, "wb") as file:
                    file.write(saved[target])
            return catalogue
        case CheckExamples():
            compiled = {target: load_compiled(_read(fd)) for target, fd in zip(get_args(Target), files, strict=True)}
            return check_examples(job.rules, compiled)
        case ScanBehaviour():
            sigma = msgspec.json.decode(_read(files[1]), type=list[SigmaRule])
            with open(files[2], "rb") as lines:
                events = map(msgspec.json.Decoder(Event).decode, lines)
                return scan_behaviour(load_compiled(_read(files[0])), events, seconds, sigma)
        case Sift():
            with open(files[1], "rb") as pieces:
                return sift(load_compiled(_read(files[0])), pieces, job.lengths, seconds)
        case ScanContent():
            return scan_content(load_compiled(_read(files[0])), folder, job, seconds)


def main(channel: socket.socket, request: Request, uid: int, home: Home, settings: Settings) -> None:
    work = partial(_work, max(1, settings.limits.stage_seconds // 2))
    serve_one_job(channel, uid, settings, ScoringJob, work)  # type: ignore[arg-type]
