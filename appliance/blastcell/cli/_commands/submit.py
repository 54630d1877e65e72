"""blastcell submit"""

import contextlib
import os
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import click
import msgspec
from msgspec.structs import asdict
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from blastcell.cli._job_options import exit_code, job_options, make_options, names_url, open_sample, open_stages_given
from blastcell.cli._output import print_report, say, write_sarif
from blastcell.cli._remote import connected, remote_options
from blastcell.cli._sample_paths import Source, sources_in, split_arguments
from blastcell.client import Analysis, Client, ClientError, Priority
from blastcell.model.display import name_to_text, one_line
from blastcell.model.errors import BadInputError
from blastcell.model.results.report import Verdict

_AFTER_DASHES = "blastcell.after_dashes"
_BAD_INPUT = 2
_FAULT = 3


class _Choices(NamedTuple):
    as_json: bool
    wait: bool
    fail_on: Verdict | None
    sarif: str | None


class _Meter:
    """A progress display: a bar on a terminal, and elsewhere one line for each change of state."""

    def __init__(self, name: str) -> None:
        columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
        self.bar = Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
        self._task = self.bar.add_task(f"Uploading {one_line(name, 60)}")
        self._last_line = ""

    def uploaded(self, sent: int, total: int) -> None:
        self.bar.update(self._task, completed=sent, total=total)

    def waiting(self, analysis: Analysis) -> None:
        position = f", number {analysis.position} in line" if analysis.position else ""
        if (line := f"Analysis {analysis.id} is {analysis.status}{position}") != self._last_line:
            self.bar.remove_task(self._task)
            self._task = self.bar.add_task(line, total=None)
            self._last_line = line
            if self.bar.disable:
                say(line)


class _Sender:
    """Sends samples that share their options."""

    def __init__(self, client: Client, fields: dict[str, Any], stages: Sequence[str], attached: Sequence[str]) -> None:
        self._client = client
        self._fields = fields | {"stages": open_stages_given(tuple(stages))}
        self._attached = {name: content for content, name in map(open_sample, attached)}

    def send(self, source: Source, meter: _Meter) -> int:
        """Submit a sample, and return the id of its analysis."""
        with contextlib.ExitStack() as opened:
            volumes = {name: opened.enter_context(content) for content, name in map(open_sample, source.volumes)}
            fields: dict[str, Any] = self._fields | {"attachments": self._attached | volumes}
            if names_url(source.path):
                return self._client.submit_url(source.path, **fields).id
            content, name = open_sample(source.path)
            return self._client.submit(opened.enter_context(content), name=name, progress=meter.uploaded, **fields).id


def _print_id(number: int, *, as_json: bool) -> None:
    click.echo(f'{{"id": {number}}}' if as_json else number)


def _submit_one(client: Client, sender: _Sender, source: Source, choices: _Choices) -> int:
    meter = _Meter(os.path.basename(name_to_text(source.path)))
    with meter.bar:
        number = sender.send(source, meter)
        report = client.report(client.wait(number, progress=meter.waiting).id) if choices.wait else None
    if report is None:
        _print_id(number, as_json=choices.as_json)
        return 0
    print_report(report, as_json=choices.as_json)
    write_sarif(choices.sarif, {source.path: report})
    return exit_code(report.verdict, choices.fail_on)


def _send_all(sender: _Sender, sources: Sequence[Source], choices: _Choices) -> list[tuple[int, str]]:
    """Submit all samples, and return the id and path of each that was accepted. A refusal does not stop the rest."""
    accepted = list[tuple[int, str]]()
    for source in sources:
        shown = one_line(name_to_text(source.path))
        meter = _Meter(shown)
        try:
            with meter.bar:
                number = sender.send(source, meter)
        except (BadInputError, ClientError) as error:
            if isinstance(error, ClientError) and error.code != "too_large":
                say(f"Stopped at {shown}. {len(accepted):,} of {len(sources):,} had been accepted.")
                raise
            say(f"Not sent: {shown}: {error}")
            continue
        accepted.append((number, shown))
        if not choices.wait:
            _print_id(number, as_json=choices.as_json)
    return accepted


def _submit_many(client: Client, sender: _Sender, sources: Sequence[Source], choices: _Choices) -> int:
    accepted = _send_all(sender, sources, choices)
    codes = {0 if len(accepted) == len(sources) else _BAD_INPUT}
    reports = {}
    for number, shown in accepted if choices.wait else ():
        try:
            analysis = client.wait(number)
        except ClientError as error:
            if error.code not in ("failed", "cancelled"):
                raise
            say(f"{shown}: {error}")
            codes.add(_FAULT)
            continue
        if choices.as_json:
            click.echo(msgspec.json.encode(client.report(number)))
        else:
            click.echo(f"{number}\t{analysis.verdict}\t{analysis.score}\t{shown}")
        codes.add(exit_code(analysis.verdict or "inconclusive", choices.fail_on))
        if choices.sarif:
            reports[shown] = client.report(number)
    write_sarif(choices.sarif, reports)
    return min(codes - {0}, default=0)


class _Command(click.Command):
    """A command that remembers where `--` stood, which click does not tell."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_AFTER_DASHES] = len(args) - args.index("--") - 1 if "--" in args else 0
        return super().parse_args(ctx, args)


@click.command(cls=_Command)
@click.argument("words", metavar="PATH... [-- ARGS...]", nargs=-1, required=True)
@job_options
@remote_options
@click.option("--priority", type=click.Choice(["low", "normal", "high"]), default="normal", show_default=True)
@click.option("--reuse", is_flag=True, help="Take an earlier result for the same file, options and rules.")
@click.option("--wait/--no-wait", default=True, help="With --no-wait, print the analysis's id and return at once.")
def submit(
    *,
    words: tuple[str, ...],
    stages: tuple[str, ...],
    attachments: tuple[str, ...],
    as_json: bool,
    fail_on: Verdict | None,
    sarif: str | None,
    url: str,
    token: str,
    ca_file: str | None,
    priority: Priority,
    reuse: bool,
    wait: bool,
    **given: object,
) -> int:
    """Send files, folders or URLs to a running appliance. Needs neither root nor libvirt.

    For one sample it prints the report. For several it prints a line for each, or with --json a report on each line.
    """
    if (fail_on or sarif) and not wait:
        raise click.UsageError(
            f"--{'fail-on' if fail_on else 'sarif'} needs a verdict, so it cannot go with --no-wait."
        )
    paths, args = split_arguments(words, click.get_current_context().meta[_AFTER_DASHES])
    fields = asdict(make_options(tuple(args), **given)) | {"priority": priority, "reuse": reuse}
    sources = sources_in(paths)
    choices = _Choices(as_json=as_json, wait=wait, fail_on=fail_on, sarif=sarif)
    with connected(url, token, ca_file) as client:
        sender = _Sender(client, fields, stages, attachments)
        if len(sources) == 1 and not os.path.isdir(paths[0]):
            return _submit_one(client, sender, sources[0], choices)
        return _submit_many(client, sender, sources, choices)
