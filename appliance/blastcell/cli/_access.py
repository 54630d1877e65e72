"""Opening the store from a command. It runs as the service account, so that the service can open what it writes."""

import contextlib
import os
from collections.abc import Iterator

from blastcell.cli._output import say
from blastcell.config.settings import Home
from blastcell.confinement.home import prepare_home, refuse_on_a_worker
from blastcell.confinement.roles import step_down
from blastcell.model.display import name_to_text, one_line
from blastcell.service.pipeline import Pipeline, start_pipeline
from blastcell.store.access.audit import Actor
from blastcell.store.store import Store


def operator() -> Actor:
    """Return the person at the command line, for the audit log."""
    return Actor(one_line(name_to_text(os.environ.get("SUDO_USER", "root"))), "command line")


def open_store() -> Store:
    home = Home.from_environment()
    refuse_on_a_worker(home)
    prepare_home(home)
    step_down(home)
    return Store(home)


@contextlib.contextmanager
def open_pipeline() -> Iterator[Pipeline]:
    """Start the store and the confined children, but no guests."""
    home = Home.from_environment()
    with start_pipeline(home, home.load_settings(), [], say) as pipeline:
        yield pipeline
