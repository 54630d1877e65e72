"""blastcell serve"""

from functools import partial

import click
from msgspec.structs import replace

from blastcell.cli._access import operator
from blastcell.cli._output import say
from blastcell.config._settings import MAX_SLOTS, Home
from blastcell.model._machine import EMULATION_WARNING
from blastcell.pipeline._guests import Guest
from blastcell.pipeline._supervisor import run_service
from blastcell.store._accounts import new_password
from blastcell.store._store import Store
from blastcell.web._server import serve_web

_FIRST_ADMIN = "admin"


def _welcome(home: Home, address: str, guest: Guest) -> None:
    accounts = Store(home).accounts
    if guest.machine.accelerator == "tcg":
        say(EMULATION_WARNING)
    if not accounts.has_admin():
        password = new_password()
        if not accounts.find(_FIRST_ADMIN):
            accounts.add(operator(), _FIRST_ADMIN, "viewer", None)
        accounts.set_role(operator(), _FIRST_ADMIN, "admin")
        # Shown first: an admin whose password nobody saw would lock everyone out.
        click.echo(f"Log in as {_FIRST_ADMIN} with the password {password} (it is shown only this once)")
        accounts.set_password(operator(), _FIRST_ADMIN, password)
    click.echo(f"Blastcell is at {address}")


@click.command()
@click.option("--listen", metavar="HOST:PORT", help="The default is service.listen, or 127.0.0.1:8090.")
@click.option("--slots", type=click.IntRange(1, MAX_SLOTS), help="The default follows the host's cores and memory.")
def serve(listen: str | None, slots: int | None) -> None:
    """Run the appliance: the queue, the warm pool, the web UI and the REST API."""
    home = Home.from_environment()
    settings = home.load_settings()
    service = replace(settings.service, listen=listen or settings.service.listen, slots=slots or settings.service.slots)
    run_service(home, replace(settings, service=service), serve_web, partial(_welcome, home), say)
