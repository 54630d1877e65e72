"""What the commands that talk to a running appliance share."""

import contextlib
from collections.abc import Iterator

import click

from blastcell.cli._job_options import Command
from blastcell.client import Client, ClientError
from blastcell.model.errors import ApplianceError, BadInputError

_OPTIONS = (
    click.option("--url", envvar="BLASTCELL_URL", default="http://127.0.0.1:8090", show_default=True, show_envvar=True),
    click.option("--token", envvar="BLASTCELL_TOKEN", required=True, show_envvar=True, help="An API token."),
    click.option("--ca-file", envvar="BLASTCELL_CA_FILE", show_envvar=True, help="The certificate to trust, as PEM."),
)


def remote_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@contextlib.contextmanager
def connected(url: str, token: str, ca_file: str | None) -> Iterator[Client]:
    try:
        with Client(url, token, ca_file=ca_file) as client:
            yield client
    except ClientError as error:
        mine = error.code == "bad_setting" or (400 <= error.status < 500 and error.status != 429)
        raise (BadInputError if mine else ApplianceError)(str(error)) from error
