"""Starting the same roles as the service does, for the length of one command."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import BinaryIO

from msgspec import Struct

from blastcell.config._profiles import profile_for
from blastcell.config._settings import Home, Settings, installed_mark
from blastcell.confinement._home import prepare_home
from blastcell.confinement._jobs import Jails, memory_file
from blastcell.confinement._roles import step_down
from blastcell.confinement._spawner import Spawner
from blastcell.evidence._folders import Upload
from blastcell.guest._cache import Progress
from blastcell.guest._image import image_folder
from blastcell.guest._integrity import DamagedImageError
from blastcell.judging._rulebook import Rulebook
from blastcell.model._errors import ApplianceError
from blastcell.model._job import AUTO, Options
from blastcell.model._machine import EMULATION_REFUSAL
from blastcell.model._report import Report
from blastcell.platforms._kinds import KINDS
from blastcell.running._job import UnbuiltProfileError, take_in
from blastcell.running._members import members_to_run
from blastcell.running._warming import restore_slot
from blastcell.running._watch import CancelledError
from blastcell.service._analysis import analyse
from blastcell.service._metrics import STAGE_SECONDS
from blastcell.service._pipeline import Stages
from blastcell.slot._authority import own_authority
from blastcell.slot._guests import Guest, prepare_guest
from blastcell.slot._slot import Slot
from blastcell.store._audit import Actor
from blastcell.store._store import Store


class Roles(Struct, frozen=True):
    launcher: Spawner
    guests: dict[str, Guest]
    stages: Stages

    def refusal(self) -> str | None:
        """Why no sample may be run here, if none may."""
        emulated = any(guest.machine.accelerator == "tcg" for guest in self.guests.values())
        return EMULATION_REFUSAL if emulated and not self.stages.settings.guest.may_emulate else None

    def restore(self, guest: Guest, *, silent: bool = False) -> Slot:
        limits, authority = self.stages.settings.limits, own_authority(self.stages.store.home)
        with STAGE_SECONDS.labels("restore").time():
            return restore_slot(self.launcher, guest, limits, authority, silent=silent)


@contextlib.contextmanager
def start_roles(
    home: Home,
    settings: Settings,
    profiles: Sequence[str] | Callable[[Jails], Sequence[str]],
    progress: Progress,
    *,
    verify: bool = False,
) -> Iterator[Roles]:
    """Start a launcher, build the guests that are missing, then give up root. This process becomes the pipeline."""
    prepare_home(home)
    with contextlib.closing(Spawner(home, settings)) as launcher:
        children = Jails(launcher, settings.limits.stage_seconds)
        names = profiles(children) if callable(profiles) else profiles
        guests = {}
        for name in names:
            try:
                guests[name] = prepare_guest(launcher, home, settings, name, progress, verify=verify)
            except DamagedImageError as error:
                if name == names[0]:
                    raise
                progress(str(error))  # A sample that needs it gets a gap, and the others are still served.
        step_down(home)
        store = Store(home)
        store.sweep()
        yield Roles(launcher, guests, Stages(store, settings, children, Rulebook(home, settings, children)))


@contextlib.contextmanager
def _fresh_slot(roles: Roles, profile: str, silent: bool) -> Iterator[tuple[Guest, Slot]]:
    if profile not in roles.guests:
        raise UnbuiltProfileError
    with roles.restore(roles.guests[profile], silent=silent) as slot:
        yield roles.guests[profile], slot


def profiles_needed(
    home: Home,
    settings: Settings,
    name: str,
    content: BinaryIO | None,
    volumes: Mapping[str, bytes],
    options: Options,
    children: Jails,
) -> list[str]:
    """A first look at the sample, while there is root to build guests with. An installed appliance builds none."""
    launchers = ["sh"]
    if content and options.profile == AUTO:
        with contextlib.suppress(ApplianceError), memory_file() as output:  # The analysis will meet the same failure.
            intake = take_in(children, name, options, content, output, volumes)
            to_run = members_to_run(intake, options.members, settings.limits)
            launchers = [
                intake.identity.launcher or "",
                *(one.launcher or "" for one in intake.members if one.path in to_run),
            ]
        content.seek(0)
    needed = {KINDS[one].profile for one in (options.launcher, *launchers) if one in KINDS}
    names = sorted({profile_for(home, settings, options.profile, profile) for profile in needed})
    return [one for one in names if not installed_mark().exists() or image_folder(home, one).is_dir()]


def analyse_file(
    roles: Roles,
    upload: Upload,
    stages: Sequence[Upload],
    attachments: Sequence[Upload],
    options: Options,
    actor: Actor,
) -> Report:
    store, name, limit_mib = roles.stages.store, upload.name, roles.stages.settings.limits.sample_mib
    with store.folders.new() as folder:
        sample = store.folders.receive(folder, upload, limit_mib)
        options = store.folders.add_stages(folder, options, stages, limit_mib)
        options = store.folders.add_attachments(folder, options, attachments, limit_mib)
        analysis = store.analyses.add(folder, sample, name, options, "cli", actor.name, kind=upload.kind)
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
