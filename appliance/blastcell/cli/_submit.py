"""blastcell submit"""

import sys
from typing import Any, BinaryIO

import click
from msgspec.structs import asdict
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from blastcell.cli._job_options import (
    exit_code,
    job_options,
    make_options,
    names_url,
    open_sample,
    open_stages_given,
    part_volumes,
)
from blastcell.cli._output import print_report, say
from blastcell.cli._remote import connected, remote_options
from blastcell.client import Analysis, Client, Priority, Report
from blastcell.model._display import one_line
from blastcell.model._report import Verdict


class _Meter:
    """A bar on a terminal, and one line for each change of state elsewhere."""

    def __init__(self, name: str) -> None:
        columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
        self.bar = Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
        self._task = self.bar.add_task(f"Uploading {one_line(name, 60)}")
        self._said = ""

    def uploaded(self, sent: int, total: int) -> None:
        self.bar.update(self._task, completed=sent, total=total)

    def waiting(self, analysis: Analysis) -> None:
        place = f", number {analysis.position} in line" if analysis.position else ""
        if (line := f"Analysis {analysis.id} is {analysis.status}{place}") != self._said:
            self.bar.remove_task(self._task)
            self._task = self.bar.add_task(line, total=None)
            self._said = line
            if self.bar.disable:
                say(line)


def _send(client: Client, content: BinaryIO | None, name: str, fields: dict[str, Any], wait: bool) -> Report | int:
    meter = _Meter(name)
    with meter.bar:
        if content is None:
            accepted = client.submit_url(name, **fields)
        else:
            accepted = client.submit(content, name=name, progress=meter.uploaded, **fields)
        return client.report(client.wait(accepted.id, progress=meter.waiting).id) if wait else accepted.id


@click.command()
@click.argument("file")
@click.argument("args", nargs=-1)
@job_options
@remote_options
@click.option("--priority", type=click.Choice(["low", "normal", "high"]), default="normal", show_default=True)
@click.option("--reuse", is_flag=True, help="Take an earlier result for the same file, options and rules.")
@click.option("--wait/--no-wait", default=True, help="With --no-wait, print the analysis's id and return at once.")
def submit(
    *,
    file: str,
    args: tuple[str, ...],
    stages: tuple[str, ...],
    attachments: tuple[str, ...],
    as_json: bool,
    fail_on: Verdict | None,
    url: str,
    token: str,
    ca_file: str | None,
    priority: Priority,
    reuse: bool,
    wait: bool,
    **given: object,
) -> int:
    """Send FILE, or a URL, to a running appliance and print the report. Needs neither root nor libvirt."""
    if fail_on and not wait:
        raise click.UsageError("--fail-on needs a verdict, so it cannot go with --no-wait.")
    volumes, args = part_volumes(file, args)
    options = make_options(args, **given)
    content, name = (None, file) if names_url(file) else open_sample(file)
    fields = asdict(options) | {"stages": open_stages_given(stages), "priority": priority, "reuse": reuse}
    fields["attachments"] = {name: content for content, name in map(open_sample, (*attachments, *volumes))}
    with connected(url, token, ca_file) as client:
        result = _send(client, content, name, fields, wait)
    if isinstance(result, int):
        click.echo(f'{{"id": {result}}}' if as_json else result)
        return 0
    print_report(result, as_json=as_json)
    return exit_code(result.verdict, fail_on)
