"""blastcell analyze"""

import os
import stat
from functools import partial
from typing import BinaryIO

import click

from blastcell.cli._access import operator
from blastcell.cli._job_options import (
    exit_code,
    job_options,
    make_options,
    names_package,
    names_url,
    open_sample,
    open_stages_given,
    split_volumes,
)
from blastcell.cli._output import print_report, say, write_sarif
from blastcell.config.settings import Home
from blastcell.confinement.jobs import memory_file
from blastcell.evidence.folders import TooLargeError, Upload
from blastcell.model.errors import ApplianceError, BadInputError
from blastcell.model.job import CLOSED_NETWORKS
from blastcell.model.log_samples.types import HEAD_BYTES, log_type
from blastcell.model.results.report import Verdict
from blastcell.model.volumes import fellow_volumes
from blastcell.running.inputs import staged_for, url_file_name
from blastcell.service.one_job import analyse_file, profiles_needed
from blastcell.service.pipeline import start_pipeline


def _rereadable(content: BinaryIO, name: str, limit_mib: int) -> BinaryIO:
    """Return content that can be read more than once, which a pipe cannot."""
    if not stat.S_ISREG(os.fstat(content.fileno()).st_mode):
        content = memory_file(content.read((limit_mib << 20) + 1))
    elif log_type(os.pread(content.fileno(), HEAD_BYTES, 0)):
        return content  # Logs have a limit of their own, which the store applies.
    if os.fstat(content.fileno()).st_size > limit_mib << 20:
        raise TooLargeError(name, limit_mib)
    return content


@click.command()
@click.argument("file")
@click.argument("args", nargs=-1)
@job_options
def analyze(
    file: str,
    args: tuple[str, ...],
    stages: tuple[str, ...],
    attachments: tuple[str, ...],
    as_json: bool,
    fail_on: Verdict | None,
    sarif: str | None,
    **given: object,
) -> int:
    """Run FILE, or a URL, in a fresh guest and print the report. Arguments for the sample go after --."""
    further, args = split_volumes(file, args)
    options = make_options(args, **given)
    home = Home.from_environment()
    settings = home.load_settings()
    settings.check_network(options.network)
    if options.network not in CLOSED_NETWORKS:
        raise BadInputError(
            f"Only the running service can reach the network {options.network}. Send the sample with blastcell submit."
        )
    staged = open_stages_given(stages)
    limit_mib = settings.limits.sample_mib
    opened = {
        name: _rereadable(content, name, limit_mib) for content, name in map(open_sample, (*attachments, *further))
    }
    attached = [Upload(name, content) for name, content in opened.items()]
    if names_package(file):
        raise BadInputError(
            "Only the running service can fetch from a package mirror. Send the sample with blastcell submit."
        )
    if names_url(file):
        sample = Upload.of_url(file)
        name = url_file_name(sample.name)
        content = staged.get(staged_for(sample.name, list(staged)) or "")
    else:
        content, name = open_sample(file)
        content = _rereadable(content, name, limit_mib)
        sample = Upload(name, content)
    volumes = {volume: opened[volume].read() for volume in fellow_volumes(name, opened)}
    first_look = partial(profiles_needed, home, settings, name, content, volumes, options)
    with start_pipeline(home, settings, first_look, say) as pipeline:
        if refusal := pipeline.refusal():
            raise ApplianceError(refusal)
        report = analyse_file(
            pipeline, sample, [Upload(*stage) for stage in staged.items()], attached, options, operator()
        )
    if as_json:
        for gap in report.gaps:
            if gap.kind in ("broken_rules", "no_rules", "shipped_rules_off"):
                say(gap.message)
        if report.run and report.run.warning:
            say(report.run.warning)
    print_report(report, as_json=as_json)
    write_sarif(sarif, {file: report})
    return exit_code(report.verdict, fail_on)
