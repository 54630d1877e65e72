"""What every analysis needs."""

from msgspec import Struct

from blastcell.config._settings import Settings
from blastcell.confinement._jobs import Jails
from blastcell.judging._rulebook import Rulebook
from blastcell.store._store import Store


class Stages(Struct, frozen=True):
    store: Store
    settings: Settings
    children: Jails
    rulebook: Rulebook
