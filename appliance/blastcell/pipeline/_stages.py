"""What every analysis needs."""

from msgspec import Struct

from blastcell.config._settings import Settings
from blastcell.pipeline._children import Children
from blastcell.pipeline._rulebook import Rulebook
from blastcell.store._store import Store


class Stages(Struct, frozen=True):
    store: Store
    settings: Settings
    children: Children
    rulebook: Rulebook
