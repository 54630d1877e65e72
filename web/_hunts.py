"""Hunts, as the API and the pages both use them."""

from blastcell.model.errors import NotFoundError
from blastcell.store.history.hunts import HuntRecord

from . import _appliance as appliance
from ._access import account, actor, viewer
from ._backend import backend


def start(text: str, query: str) -> HuntRecord:
    """Start a hunt. Raise BadInputError at once if the rules or the search are wrong."""
    appliance.check_rules(text)
    return backend().store.hunts.start(actor(), account(), text, query)


def own_hunt(number: int) -> HuntRecord:
    """Return a hunt of the caller's. Only an admin sees other people's, which may have matched a private session."""
    hunt = backend().store.hunts.get(number)
    if viewer() not in (None, hunt.owner):
        raise NotFoundError(f"There is no hunt {number}.")
    return hunt
