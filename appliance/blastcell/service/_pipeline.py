"""The pipeline role: how a process becomes it, and what it then has to work with."""

import contextlib
import socket
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from blastcell.config._settings import Home, Settings
from blastcell.confinement._home import prepare_home
from blastcell.confinement._jobs import Jails
from blastcell.confinement._roles import become_pipeline
from blastcell.confinement._spawner import Spawner
from blastcell.guest._cache import Progress
from blastcell.guest._integrity import DamagedImageError
from blastcell.judging._reading import sift
from blastcell.judging._rulebook import Rulebook
from blastcell.model._machine import EMULATION_REFUSAL
from blastcell.running._equipment import Equipment
from blastcell.service._metrics import timed
from blastcell.slot._authority import own_authority
from blastcell.slot._guests import Guest, prepare_guest
from blastcell.slot._restoring import restore_slot
from blastcell.slot._slot import Slot
from blastcell.store._store import Store


class Pipeline:
    """All that analyses and sessions need. `guests` are the profiles that are ready to run, by name."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        spawner: Spawner,
        jails: Jails,
        guests: dict[str, Guest],
        relay: socket.socket | None = None,
    ) -> None:
        self.store = store
        self.settings = settings
        self.spawner = spawner
        self.jails = jails
        self.guests = guests
        self.rulebook = Rulebook(store.home, settings, jails)
        desktops = frozenset(name for name, guest in guests.items() if guest.profile.screen)
        scan = partial(sift, jails, self.rulebook)
        self.equipment = Equipment(store.home, settings, jails, store.folders, scan, desktops, relay)

    def refusal(self) -> str | None:
        """Why no sample may be run here, if none may."""
        is_emulated = any(guest.machine.accelerator == "tcg" for guest in self.guests.values())
        return EMULATION_REFUSAL if is_emulated and not self.settings.guest.may_emulate else None

    def restore(self, guest: Guest, *, silent: bool = False) -> Slot:
        """A fresh slot. A `silent` one has a network that answers nothing."""
        authority = own_authority(self.store.home)
        with timed("restore"):
            return restore_slot(self.spawner, guest, self.settings.limits, authority, silent=silent)


@contextlib.contextmanager
def start_pipeline(
    home: Home,
    settings: Settings,
    profiles: Sequence[str] | Callable[[Jails], Sequence[str]],
    progress: Progress,
    *,
    verify: bool = False,
    relay: socket.socket | None = None,
) -> Iterator[Pipeline]:
    """Start a spawner, build the guests that are missing, then give up root. This process becomes the pipeline."""
    prepare_home(home)
    with contextlib.closing(Spawner(home, settings)) as spawner:
        jails = Jails(spawner, settings.limits.stage_seconds, timed)
        names = profiles(jails) if callable(profiles) else profiles
        guests = {}
        for name in names:
            try:
                guests[name] = prepare_guest(spawner, home, settings, name, progress, verify=verify)
            except DamagedImageError as error:
                if name == names[0]:
                    raise
                progress(str(error))  # A sample that needs it gets a gap, and the others are still served.
        become_pipeline(home)
        store = Store(home)
        store.sweep()
        yield Pipeline(store, settings, spawner, jails, guests, relay)
