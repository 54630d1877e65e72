"""blastcell check"""

import json
import os
import sys
import time

import click
import msgspec
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from blastcell.cli._output import say
from blastcell.cli._remote import connected, remote_options
from blastcell.client import Check
from blastcell.model.display import defang_within, inert, name_to_text, one_line
from blastcell.model.errors import BadInputError

_NO_GO = 1
_SECONDS_BETWEEN_LINES = 10


class _Meter:
    """A progress display: a bar on a terminal, and elsewhere a line now and then."""

    def __init__(self) -> None:
        columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
        self.bar = Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
        self._task = self.bar.add_task("Listing the files", total=None)
        self._next_line = 0.0

    def _show(self, line: str, done: int, total: int) -> None:
        self.bar.update(self._task, description=line, completed=done, total=total)
        if self.bar.disable and time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            say(line)

    def sent(self, done: int, total: int) -> None:
        self._show(f"Sent {done >> 20:,} of {total >> 20:,} MiB.", done, total)

    def checked(self, check: Check) -> None:
        self._show(check.summary, check.finished, check.files)


def _require_writable(receipt: str) -> None:
    """Refuse a path for the receipt now, and not after the whole check."""
    folder = os.path.dirname(os.path.abspath(receipt))
    if os.path.isdir(receipt) or not os.access(receipt if os.path.exists(receipt) else folder, os.W_OK):
        raise BadInputError(f"Cannot write the receipt to {one_line(name_to_text(receipt))}.")


def _print(result: Check) -> None:
    click.secho("GO" if result.go else "NO-GO", fg="green" if result.go else "red", bold=True, nl=False)
    click.echo(inert(f"  {result.name}: {result.summary} (check {result.id})"))
    for file in result.stops:
        click.echo(f"{file.result:<13}{one_line(file.path)}")
        analysis = f" See analysis {file.analysis}." if file.analysis else ""
        click.echo(f"{'':<13}{one_line(defang_within(file.reason))}{analysis}")


@click.command()
@click.argument("path")
@click.option("--receipt", metavar="FILE", help="Write the receipt to this PDF.")
@click.option("--name", help="What the receipt calls it. The default comes from PATH.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@remote_options
def check(
    *, path: str, receipt: str | None, name: str | None, as_json: bool, url: str, token: str, ca_file: str | None
) -> int:
    """Give one go or no-go for a folder or a disk image, on a running appliance. The exit code is 0 only for go."""
    if receipt:
        _require_writable(receipt)
    meter = _Meter()
    with connected(url, token, ca_file) as client:
        with meter.bar:
            result = client.check(path, name=name and name_to_text(name), sent=meter.sent, progress=meter.checked)
        if receipt:
            client.save_receipt(result.id, receipt)
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(result), indent=2))
    else:
        _print(result)
    return 0 if result.go else _NO_GO
