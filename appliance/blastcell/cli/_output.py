"""What commands print. Results go to stdout; everything else goes to stderr."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path

import click
import msgspec
from rich.console import Console

from blastcell.model.display import inert
from blastcell.model.results.report import Report
from blastcell.report.sarif import render_all
from blastcell.report.terminal import render


def say(message: str) -> None:
    click.echo(inert(message), err=True)


def write_sarif(path: str | None, reports: Mapping[str, Report]) -> None:
    """Write reports to a SARIF file, if one is wanted. They are given by the path of each sample."""
    if path:
        Path(path).write_text(render_all(reports) + "\n")


def print_report(report: Report, *, as_json: bool) -> None:
    if as_json:
        # JSON escapes ASCII controls itself. The rest that could steer a terminal is escaped by keeping to ASCII.
        sys.stdout.write(json.dumps(msgspec.to_builtins(report), indent=2) + "\n")
    else:
        Console(highlight=False, emoji=False, width=None if sys.stdout.isatty() else 120).print(render(report))
