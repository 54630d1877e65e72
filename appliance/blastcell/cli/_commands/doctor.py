"""blastcell doctor"""

import shutil

import click

from blastcell.cli._output import say
from blastcell.config.settings import Home
from blastcell.confinement.home import prepare_home
from blastcell.model.api import Check
from blastcell.model.display import inert
from blastcell.operations.doctor import diagnose
from blastcell.web.app import create_app

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}
_FAULT = 3


def _show(check: Check) -> None:
    click.echo(f"{click.style(f'{check.state:<8}', _COLOURS[check.state])} {check.name}: {inert(check.detail)}")
    if check.fix:
        click.echo(f"{'':<9}{inert(check.fix)}")


def _aside(home: Home) -> Home:
    """Make a temporary data folder for a worker's checks. They need a database, and a worker must not have one."""
    prepare_home(home)
    aside = Home(home.path / "doctor", home.images)
    shutil.rmtree(aside.path, ignore_errors=True)
    if home.profiles.is_dir():
        shutil.copytree(home.profiles, aside.profiles, symlinks=True)
    return aside


@click.command()
def doctor() -> int:
    """Check the host, the images and the rules, then prove tracing, capture, revert and isolation in a guest."""
    home = Home.from_environment()
    settings = home.load_settings()
    diagnosis = diagnose(_aside(home) if home.invitation.exists() else home, settings, create_app, say, _show)
    has_failed = any(check.state == "failed" for check in diagnosis.checks)
    return _FAULT if has_failed else 0
