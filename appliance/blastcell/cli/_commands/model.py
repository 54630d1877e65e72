"""blastcell model"""

import click

from blastcell.cli._output import say
from blastcell.config.settings import Home
from blastcell.intent.files import is_built, model_folder
from blastcell.model.errors import BadInputError


@click.group()
def model() -> None:
    """Set up the language model that reads what a mail asks for."""


@model.command()
def build() -> None:
    """Download and prepare the model, if it is missing or out of date.

    It goes into the folder that the setting mail.model names, if any. Nothing is downloaded if its files are there.
    """
    folder = model_folder(Home.from_environment().load_settings().mail.model)
    if not is_built(folder):
        try:
            from blastcell.intent import building  # A bundle has the built model, and not these tools.
        except ModuleNotFoundError as error:
            raise BadInputError("The model is built from a checkout. Run: sudo scripts/run model build") from error
        building.build(folder, say)
    click.echo(f"The model is ready: {folder}")
