"""A confined child that runs capa, or MACO extractors. Neither moves the score, so a failure is only noted."""

import logging
import socket
import tempfile
from functools import partial
from pathlib import Path

import msgspec

from blastcell.config.settings import Home, Limits, Settings
from blastcell.confinement.confined import read_all, serve_jobs
from blastcell.confinement.messages import SpawnRequest
from blastcell.evidence.folder import Folder
from blastcell.evidence.tails import pages_in
from blastcell.model.display import one_line
from blastcell.model.results import gaps
from blastcell.model.results.report import Family, Gap
from blastcell.model.rules import ExtractConfigurations, FindCapabilities, Recognised, RuleFile
from blastcell.scoring.recognising._capabilities import capabilities
from blastcell.scoring.recognising._configurations import extract, lay_out, use_our_yara

SCRATCH = Path("/scratch")
_Job = FindCapabilities | ExtractConfigurations


def _failure(what: str, error: BaseException) -> Gap:
    return gaps.NOT_RECOGNISED.gap(f"{what} failed: {one_line(repr(error), 200)}.")


def _capabilities(job: FindCapabilities, folder: Folder, files: list[RuleFile], limits: Limits) -> Recognised:
    wanted = [file for file in files if file.label in job.labels]
    try:
        names, found_gaps = capabilities(folder.files / job.sha256, wanted, limits.disassembly_kib << 10)
    except Exception as error:  # noqa: BLE001 - a crafted file can make a parser raise anything
        return Recognised(gaps=(_failure("capa", error),))
    return Recognised(capabilities=tuple(names), gaps=tuple(found_gaps))


def _content(folder: Folder, name: str) -> bytes:
    if name.isdecimal() and len(name) < 64:
        return b"".join(page.content for page in pages_in(folder) if page.dump == int(name))
    return (folder.files / name).read_bytes()


def _configurations(job: ExtractConfigurations, folder: Folder, files: list[RuleFile]) -> Recognised:
    lay_out([file for file in files if file.is_python], Path(tempfile.mkdtemp()))
    families: list[Family] = []
    failures = {}
    for rule, content in job.wanted:
        try:
            families += (one for one in extract(rule.file, rule.id, _content(folder, content)) if one not in families)
        except (Exception, SystemExit) as error:  # noqa: BLE001 - one extractor must not cost the others theirs
            failures[rule.id] = _failure(f"The extractor {rule.id}", error)
    return Recognised(families=tuple(families), gaps=tuple(failures.values()))


def _work(limits: Limits, job: _Job, folder: Folder, files: list[int]) -> Recognised:
    rule_files = msgspec.json.decode(read_all(files[0]), type=list[RuleFile])
    if isinstance(job, FindCapabilities):
        return _capabilities(job, folder, rule_files, limits)
    return _configurations(job, folder, rule_files)


def warm_up(settings: Settings) -> None:
    """Prepare MACO once, before any child is forked."""
    use_our_yara()


def main(channel: socket.socket, request: SpawnRequest, uid: int, home: Home, settings: Settings) -> None:
    logging.disable()
    tempfile.tempdir = str(SCRATCH)
    scratch = {SCRATCH: 2 * settings.limits.sample_mib}
    serve_jobs(channel, uid, settings, _Job, partial(_work, settings.limits), scratch)  # type: ignore[arg-type]
