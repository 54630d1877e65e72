"""blastcell compare"""

import json
import os
from typing import Any

import click
import msgspec
from msgspec.structs import replace

from blastcell.cli._job_options import exit_code, open_sample
from blastcell.cli._output import say, write_sarif
from blastcell.cli._remote import connected, remote_options
from blastcell.client import Changes, Client
from blastcell.model.display import defang_within, one_line
from blastcell.model.job import MAX_TIMEOUT, Options
from blastcell.model.results.report import Verdict
from blastcell.report.summary import when_it_happens

_MAX_LINES = 30


def _analysis_of(client: Client, argument: str, timeout: int) -> int:
    """Return the id of an analysis, and submit a file if need be. An earlier analysis of the same file is reused."""
    if argument.isdecimal() and not os.path.exists(argument):
        return int(argument)
    content, name = open_sample(argument)
    with content:
        number = client.submit(content, name=name, reuse=True, timeout=timeout).id
    say(f"{one_line(name)} is analysis {number}.")
    return number


def _print(changes: Changes) -> None:
    click.echo(f"{changes.verdict.upper()}: what analysis {changes.new} shows that analysis {changes.old} did not")
    findings = [
        f"{one.severity}: {one.title}. {defang_within(item.text)}"
        for one in changes.findings
        for item in one.evidence[:1]
    ]
    dormant = [f"{one.place}: {defang_within(one.does)}. {when_it_happens(one)}" for one in changes.dormant]
    sources = {
        f"Source of {one_line(path, 200)}": [*map(defang_within, lines)] for path, lines in changes.sources.items()
    }
    sections = {"New code that did not run at first": dormant, "Findings": findings, **changes.added, **sources}
    aspects = {title: lines for title, lines in sections.items() if lines}
    for title, lines in aspects.items():
        click.echo(f"\n{title}")
        for line in lines[:_MAX_LINES]:
            click.echo(f"  {one_line(line, 300)}")
        if len(lines) > _MAX_LINES:
            click.echo(f"  and {len(lines) - _MAX_LINES:,} more")
    if not aspects:
        click.echo("Nothing is new.")


@click.command()
@click.argument("old")
@click.argument("new")
@click.option("--json", "as_json", is_flag=True, help="Print the changes as JSON, and nothing else.")
@click.option(
    "--timeout",
    type=click.IntRange(1, MAX_TIMEOUT),
    default=Options().timeout,
    metavar="SECONDS",
    help="End each run after this long.",
)
@click.option(
    "--fail-on",
    type=click.Choice(["suspicious", "malicious"]),
    help="Exit with 1 if NEW is this bad and does something new, and with 4 if it is inconclusive.",
)
@click.option("--sarif", type=click.Path(dir_okay=False), help="Also write the new findings to this file, as SARIF.")
@remote_options
def compare(
    old: str, new: str, as_json: bool, timeout: int, fail_on: Verdict | None, sarif: str | None, **remote: Any
) -> int:
    """Say what NEW does that OLD did not.

    Each is a file, a package URL such as pkg:npm/ms@2.1.3, or the id of an analysis.
    """
    with connected(**remote) as client:
        numbers = [_analysis_of(client, argument, timeout) for argument in (old, new)]
        changes = client.changes(*(client.wait(number).id for number in numbers))
        if sarif:
            write_sarif(
                sarif, {new: replace(client.report(changes.new), findings=changes.findings, dormant=changes.dormant)}
            )
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(changes), indent=2))
    else:
        _print(changes)
    return exit_code(changes.verdict, fail_on)
