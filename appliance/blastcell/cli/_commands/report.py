"""blastcell report and blastcell rescore"""

import sys
from functools import partial

import click

from blastcell.cli._access import open_pipeline, open_store
from blastcell.cli._output import print_report
from blastcell.config.settings import Home
from blastcell.report.exports import FORMATS, export
from blastcell.report.final_indicators import with_final_indicators
from blastcell.service.analysis import rescore as rescore_one


@click.command()
@click.argument("number", metavar="ID", type=int)
@click.option("--format", "form", type=click.Choice(["text", "json", *FORMATS]), default="text", show_default=True)
@click.option("--revision", type=int, help="Print an earlier revision, from before a rescore.")
def report(number: int, form: str, revision: int | None) -> None:
    """Print a stored report, or an export of it."""
    never_block = Home.from_environment().load_settings().never_block()
    store = open_store()
    analysis = store.analyses.get(number)
    stored = store.analyses.report(analysis, revision, whole=form == "csv")
    if form in FORMATS:
        history = store.analyses.history(analysis, stored.revision)
        sys.stdout.buffer.write(export(stored, form, partial(store.in_family, analysis), history, never_block))
    else:
        is_json = form == "json"
        print_report(stored if is_json else with_final_indicators(stored, never_block), as_json=is_json)


@click.command()
@click.argument("numbers", metavar="[ID]...", type=int, nargs=-1)
def rescore(numbers: tuple[int, ...]) -> None:
    """Judge stored evidence again with today's rules; all of it if no ID is given. Nothing is run."""
    with open_pipeline() as pipeline:
        analyses = pipeline.store.analyses
        for before in [analyses.get(number) for number in numbers] or [
            one for one in analyses.with_status("done") if one.parent is None
        ]:
            after = rescore_one(pipeline, before.id)
            change = f"{before.verdict} ({before.score}) -> {after.verdict} ({after.score})"
            click.echo(f"Analysis {after.id}, revision {after.revision}: {change}")
