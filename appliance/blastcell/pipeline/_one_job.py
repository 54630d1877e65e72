"""Starting the same roles as the service does, for the length of one command."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct

from blastcell.config._settings import Home, Settings
from blastcell.guest._cache import Progress
from blastcell.model._errors import ApplianceError
from blastcell.model._job import Options
from blastcell.model._machine import EMULATION_REFUSAL
from blastcell.model._report import Report
from blastcell.pipeline._analysis import Stages, analyse
from blastcell.pipeline._authority import own_authority
from blastcell.pipeline._children import Children
from blastcell.pipeline._guests import Guest, prepare_guest
from blastcell.pipeline._rulebook import Rulebook
from blastcell.pipeline._run import CancelledError
from blastcell.pipeline._slot import Slot
from blastcell.pipeline._warming import restore_slot
from blastcell.pipeline.launcher._accounts import prepare_home, step_down
from blastcell.pipeline.launcher._launcher import Launcher
from blastcell.store._audit import Actor
from blastcell.store._folders import Upload
from blastcell.store._store import Store


class Roles(Struct, frozen=True):
    launcher: Launcher
    guests: dict[str, Guest]
    stages: Stages

    def refusal(self) -> str | None:
        """Why no sample may be run here, if none may."""
        emulated = any(guest.machine.accelerator == "tcg" for guest in self.guests.values())
        return EMULATION_REFUSAL if emulated and not self.stages.settings.guest.may_emulate else None

    def restore(self, guest: Guest, *, silent: bool = False) -> Slot:
        limits, authority = self.stages.settings.limits, own_authority(self.stages.store.home)
        return restore_slot(self.launcher, guest, limits, authority, silent=silent)


@contextlib.contextmanager
def start_roles(
    home: Home, settings: Settings, profiles: Sequence[str], progress: Progress, *, verify: bool = False
) -> Iterator[Roles]:
    """Start a launcher, build the guests that are missing, then give up root. This process becomes the pipeline."""
    prepare_home(home)
    with contextlib.closing(Launcher(home, settings)) as launcher:
        guests = {name: prepare_guest(launcher, home, settings, name, progress, verify=verify) for name in profiles}
        step_down(home)
        store = Store(home)
        store.sweep()
        children = Children(launcher, settings.limits.stage_seconds)
        yield Roles(launcher, guests, Stages(store, settings, children, Rulebook(home, settings, children)))


@contextlib.contextmanager
def _fresh_slot(roles: Roles, profile: str, silent: bool) -> Iterator[tuple[Guest, Slot]]:
    with roles.restore(roles.guests[profile], silent=silent) as slot:
        yield roles.guests[profile], slot


def analyse_file(roles: Roles, upload: Upload, stages: Sequence[Upload], options: Options, actor: Actor) -> Report:
    store, name, limit_mib = roles.stages.store, upload.name, roles.stages.settings.limits.sample_mib
    with store.folders.new() as folder:
        sample = store.folders.receive(folder, upload, limit_mib)
        options = store.folders.add_stages(folder, options, stages, limit_mib)
        analysis = store.analyses.add(folder, sample, name, options, "cli", actor.name)
        store.audit.add(actor, "submitted", f"analysis {analysis.id}, {sample.sha256}")
        try:
            return analyse(roles.stages, analysis, partial(_fresh_slot, roles))
        except CancelledError:
            raise ApplianceError(f"Analysis {analysis.id} was cancelled or deleted while it ran.") from None
        except KeyboardInterrupt:
            if store.analyses.end(analysis.id, "cancelled", "Interrupted."):
                store.clear_run(analysis)
            raise
        except (ApplianceError, OSError) as error:
            store.analyses.end(analysis.id, "failed", str(error))
            raise
