"""blastcell doctor"""

import click

from blastcell.cli._output import say
from blastcell.config._settings import Home
from blastcell.model._api import Check
from blastcell.model._display import inert
from blastcell.operations._doctor import diagnose
from blastcell.web._app import create_app

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}
_FAULT = 3


def _show(check: Check) -> None:
    click.echo(f"{click.style(f'{check.state:<8}', _COLOURS[check.state])} {check.name}: {inert(check.detail)}")
    if check.fix:
        click.echo(f"{'':<9}{inert(check.fix)}")


@click.command()
def doctor() -> int:
    """Check the host, the images and the rules, then prove tracing, capture, revert and isolation in a guest."""
    home = Home.from_environment()
    diagnosis = diagnose(home, home.load_settings(), create_app, say, _show)
    has_failed = any(check.state == "failed" for check in diagnosis.checks)
    return _FAULT if has_failed else 0
