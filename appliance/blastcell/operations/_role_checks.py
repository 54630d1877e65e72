"""The doctor's proof that each role can start: a child steps down as the role does, and takes its first steps."""

import os
from collections.abc import Callable, Iterator
from functools import partial

from blastcell.config.settings import Home, Settings
from blastcell.confinement.roles import become_notifier, become_relay, become_web, in_a_child, step_down
from blastcell.model.api import Check
from blastcell.model.errors import ApplianceError
from blastcell.service.notifier import receivers
from blastcell.slot.authority import own_authority
from blastcell.store.store import Store

LoadWeb = Callable[[Home, Settings], object]


def _use_the_store(home: Home) -> None:
    store = Store(home)
    store.db.set_fact("doctor_was_here", str(os.getpid()))
    store.db.set_fact("doctor_was_here", None)
    with store.folders.new() as folder:
        store.folders.keep(folder, os.urandom(16))
        store.folders.remove(folder)
    os.listdir(home.sockets)


def _start_as_notifier(home: Home, settings: Settings) -> None:
    notify = home.load_notify_settings()
    become_notifier(home, settings)
    receivers(notify)


def check_roles(home: Home, settings: Settings, load_web: LoadWeb) -> Iterator[Check]:
    """Yield one check for each role. This needs root."""
    use_the_store = partial(_use_the_store, home)
    first_steps: dict[str, list[Callable[[], object]]] = {
        "pipeline": [partial(step_down, home), use_the_store, partial(own_authority, home)],
        "web": [partial(become_web, home), use_the_store, partial(load_web, home, settings)],
        "notifier": [partial(_start_as_notifier, home, settings), use_the_store],
        "relay": [become_relay],
    }
    fix = f"If it cannot open the store, run: chown -R blastcell: {home.store}; chmod -R g+rwX {home.store}"
    for role, steps in first_steps.items():
        try:
            in_a_child(*steps)
        except ApplianceError as error:
            yield Check(f"role ({role})", "failed", f"it cannot start: {error}", fix)
        else:
            yield Check(f"role ({role})", "ok", "it starts under its own account")
