"""How a command gets at the store: as the service account, so that it leaves nothing that the service cannot open."""

import contextlib
from collections.abc import Iterator

from blastcell.cli._output import say
from blastcell.config._settings import Home
from blastcell.pipeline._analysis import Stages
from blastcell.pipeline._one_job import start_roles
from blastcell.pipeline.launcher._accounts import prepare_home, step_down
from blastcell.store._store import Store


def open_store() -> Store:
    home = Home.from_environment()
    prepare_home(home)
    step_down(home)
    return Store(home)


@contextlib.contextmanager
def open_stages() -> Iterator[Stages]:
    """The store and confined children, but no guests."""
    home = Home.from_environment()
    with start_roles(home, home.load_settings(), [], say) as roles:
        yield roles.stages
