"""blastcell worker"""

import contextlib
import os
import secrets
import socket
import sys
import time
from pathlib import Path

import click
import msgspec

from blastcell.cli._access import open_store, operator
from blastcell.cli._output import say
from blastcell.cluster.broker import broker_certificate, password_digest
from blastcell.cluster.invitation import Invitation, keep_invitation, read_invitation
from blastcell.config.settings import Home
from blastcell.confinement.home import prepare_home, refuse_on_a_worker
from blastcell.model.api import PoolState
from blastcell.model.display import name_to_text
from blastcell.model.errors import ApplianceError, BadInputError
from blastcell.model.pipeline_requests import ShowPool
from blastcell.operations.install import restart_if_installed
from blastcell.store.damage import DATABASE
from blastcell.store.pipeline_socket import ask

_EVERY_ADDRESS = ("0.0.0.0", "::")
_TAKES_EFFECT_SECONDS = 1

_name = click.argument("name", callback=lambda _, __, name: name_to_text(name))


@click.group()
def worker() -> None:
    """Add further hosts that run samples."""


@worker.command("add")
@_name
@click.option(
    "--address",
    metavar="HOST",
    help="The address at which the worker reaches this host. The default is in workers.listen.",
)
def add_worker(name: str, address: str | None) -> None:
    """On the main host: print an invitation for a worker. It holds a password, and replaces any earlier one."""
    home = Home.from_environment()
    refuse_on_a_worker(home)
    prepare_home(home)
    listen = home.load_settings().workers.listen
    if not listen:
        raise BadInputError('First set listen under [workers] in settings.toml, such as "0.0.0.0:8091", and restart.')
    host, _, port = listen.rpartition(":")
    host = (address or host).strip("[]")
    invitation = Invitation(
        name=name,
        host=socket.gethostname() if host in _EVERY_ADDRESS else host,
        port=int(port),
        password=secrets.token_urlsafe(32),
        certificate=broker_certificate(home).read_text(),
    )
    open_store().workers.add(operator(), name, password_digest(invitation.password))
    time.sleep(_TAKES_EFFECT_SECONDS)
    click.echo(msgspec.json.encode(invitation))


@worker.command("remove")
@_name
def remove_worker(name: str) -> None:
    """On the main host: cut a worker off. Its jobs are run again."""
    open_store().workers.remove(operator(), name)


@worker.command("list")
def list_workers() -> None:
    """On the main host: print each worker's name, whether it is up, and its profiles."""
    store = open_store()
    states = {}
    with contextlib.suppress(ApplianceError):  # While the service is stopped, none is up.
        states = {one.name: one for one in ask(store.home, ShowPool(), PoolState, 5).workers}
    for name in store.workers.digests():
        state = states.get(name)
        click.echo(f"{name}\tup\t{' '.join(state.profiles)}" if state and state.up else f"{name}\tdown\t")


@worker.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--no-start", is_flag=True, help="Only check the invitation and keep it.")
def join(file: Path, no_start: bool) -> None:
    """On a further host: become the worker that the invitation in FILE names, and start serving."""
    home = Home.from_environment()
    prepare_home(home)
    if (home.store / DATABASE).exists() and not home.invitation.exists():
        advice = f"Back it up if it matters, then remove {home.store}."
        raise BadInputError(f"This host has a database of its own, and a worker holds none. {advice}")
    invitation = read_invitation(file)
    invitation.try_out()
    keep_invitation(home, invitation)
    say(f"This host is now the worker {invitation.name} of {invitation.host}. You can delete {file}.")
    if not no_start and not restart_if_installed():
        # A new program, since this one has seen the password and must fork no slot.
        os.execv(sys.argv[0], [sys.argv[0], "serve"])
