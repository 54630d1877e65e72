"""blastcell guest"""

import click

from blastcell.cli._output import say
from blastcell.config._profiles import load_profile, profile_names
from blastcell.config._settings import Home
from blastcell.model._job import Options
from blastcell.model._machine import EMULATION_WARNING
from blastcell.pipeline._one_job import start_roles


@click.group()
def guest() -> None:
    """Build and list guest profiles."""


@guest.command()
@click.argument("name", default=Options().profile)
def build(name: str) -> None:
    """Build a profile's image and snapshot, if they are missing or out of date."""
    home = Home.from_environment()
    with start_roles(home, home.load_settings(), [name], say) as roles:
        machine = roles.guests[name].machine
    if machine.accelerator == "tcg":
        say(EMULATION_WARNING)
    click.echo(f"{name} is ready: {home.images / str(machine.snapshot)}")


@guest.command("list")
def list_profiles() -> None:
    """List the profiles."""
    for name in profile_names():
        click.echo(f"{name}\t{load_profile(name).description}")
