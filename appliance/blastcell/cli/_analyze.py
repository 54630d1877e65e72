"""blastcell analyze"""

import os

import click

from blastcell.cli._access import operator
from blastcell.cli._job_options import exit_code, job_options, make_options, open_sample, open_stages_given
from blastcell.cli._output import print_report, say
from blastcell.config._settings import Home
from blastcell.model._errors import ApplianceError
from blastcell.model._report import Verdict
from blastcell.pipeline._one_job import analyse_file, start_roles
from blastcell.store._folders import TooLargeError, Upload


@click.command()
@click.argument("file")
@click.argument("args", nargs=-1)
@job_options
def analyze(
    file: str, args: tuple[str, ...], stages: tuple[str, ...], as_json: bool, fail_on: Verdict | None, **given: object
) -> int:
    """Run FILE in a fresh guest and print the report. Arguments for the sample go after --."""
    options, home = make_options(args, **given), Home.from_environment()
    settings = home.load_settings()
    content, name = open_sample(file)
    staged = [Upload(*stage) for stage in open_stages_given(stages).items()]
    with content:
        if os.fstat(content.fileno()).st_size > settings.limits.sample_mib << 20:
            raise TooLargeError(name, settings.limits.sample_mib)
        with start_roles(home, settings, [settings.guest.chosen(options.profile)], say) as roles:
            if refusal := roles.refusal():
                raise ApplianceError(refusal)
            report = analyse_file(roles, Upload(name, content), staged, options, operator())
    if as_json:
        for gap in report.gaps:
            if gap.kind in ("broken_rules", "no_rules"):
                say(gap.message)
        if report.run and report.run.warning:
            say(report.run.warning)
    print_report(report, as_json=as_json)
    return exit_code(report.verdict, fail_on)
