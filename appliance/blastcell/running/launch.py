"""Running one sample in a slot of the profile that it needs."""

import io
from contextlib import AbstractContextManager
from typing import BinaryIO, Protocol

from msgspec import Struct
from msgspec.structs import replace

from blastcell.config.profiles import DESKTOP, WINE, extends, profile_for, profile_names
from blastcell.evidence.folder import Folder
from blastcell.guest.launch_plan import LaunchPlan
from blastcell.model.guest.visit import VisitNote
from blastcell.model.intake import PACKAGE_URL, Intake
from blastcell.model.job import AUTO, CLOSED_NETWORKS, Options
from blastcell.model.results import gaps
from blastcell.model.results.proofs import Ran
from blastcell.model.results.report import Dependency, Gap, Run, Seconds
from blastcell.network.relay import Grant
from blastcell.platforms.kinds import KINDS
from blastcell.running._dependencies import Fetched, Fetcher, mirror_connection, mirrors_for
from blastcell.running.context import RunContext
from blastcell.running.inputs import Inputs, Job
from blastcell.running.recording import describe_run, network_gaps, open_internet, record_decoys, trust_network
from blastcell.running.watch import Cancelled, watch_run
from blastcell.slot.guests import Guest
from blastcell.slot.slot import Slot


class UnbuiltProfileError(Exception):
    """Raised by a TakeSlot that has no guest of that profile."""


class TakeSlot(Protocol):
    """Lends a fresh slot of a profile. A `silent` one has a network that answers nothing.

    A `relayed` one reaches hosts that the admin has named, which only the main host's relay can.
    """

    def __call__(self, profile: str, *, silent: bool, relayed: bool) -> AbstractContextManager[tuple[Guest, Slot]]: ...


class Done(Struct, frozen=True):
    """The result of handling a sample: a run, members to run, or the gaps that say why nothing ran."""

    gaps: tuple[Gap, ...]
    run: Run | None = None
    started_at: float = 0
    baseline: str | None = None
    to_run: tuple[str, ...] = ()
    inert: Ran | None = None
    notes: tuple[VisitNote, ...] = ()
    dependencies: tuple[Dependency, ...] = ()
    lacks_its_guest: bool = False


def has_a_desktop(context: RunContext) -> bool:
    """Tell whether any guest that is ready has a browser and an office."""
    known = context.screens & set(profile_names(context.home))  # A worker may have others.
    return any(extends(context.home, name, DESKTOP) for name in known)


def openers_for(context: RunContext, options: Options) -> frozenset[str]:
    """Return those of the shipped profiles with a screen whose samples are opened in a guest, as well as read."""
    if not context.settings.guest.desktop and options.profile == AUTO:
        return frozenset()

    def is_ready(needed: str) -> bool:
        profile = profile_for(context.home, context.settings, options.profile, needed, context.screens)
        return profile in context.screens and extends(context.home, profile, needed)

    return frozenset(filter(is_ready, (WINE, DESKTOP)))


class Launch:
    def __init__(self, context: RunContext, job: Job, inputs: Inputs, folder: Folder, intake: Intake) -> None:
        self._context = context
        self._job = job
        self._inputs = inputs
        self._folder = folder
        self._identity = intake.identity
        self._active = intake.active
        self._kind = KINDS[intake.identity.launcher or ""]
        self._mirrors = {} if inputs.url else mirrors_for(context, self._kind, job.options)

    def run(self, runnable: BinaryIO, take_slot: TakeSlot, cancelled: Cancelled) -> Done:
        context = self._context
        options = self._job.options
        if self._identity.type == PACKAGE_URL and not self._mirrors:
            return Done((gaps.NOT_FETCHED.gap("It only names a package, and this run has no mirror for that."),))
        profile = profile_for(context.home, context.settings, options.profile, self._kind.profile, context.screens)
        is_relayed = bool(self._mirrors) or options.network not in CLOSED_NETWORKS
        try:
            with take_slot(profile, silent=options.network == "none", relayed=is_relayed) as (guest, slot):
                done = self._run_in(guest, slot, runnable, cancelled)
        except UnbuiltProfileError:
            gap = gaps.NOT_RUN.gap(f"It needs the {profile} guest, which is not built.")
            advice = f"Ask an admin to run blastcell guest build {profile} and to restart the service."
            done = Done((replace(gap, advice=advice),), lacks_its_guest=True)
        if changes := ", ".join(self._identity.adaptations):
            return replace(done, gaps=(gaps.ADAPTED.gap(f"Changes: {changes}."), *done.gaps))
        return done

    def _open_and_fetch(self, slot: Slot, plan: LaunchPlan, runnable: BinaryIO, cancelled: Cancelled) -> Fetched:
        """Start the simulated internet and fetch the dependencies. The mirrors are closed again on return."""
        context = self._context
        grant = Grant(self._job.number, self._job.options.network, "analysis")
        staged_content = self._inputs.stages(runnable)
        if not self._mirrors:
            open_internet(context, slot, self._folder, staged_content, grant)
            return Fetched()
        with mirror_connection(context, self._job.number) as way:
            open_internet(context, slot, self._folder, staged_content, grant, way)
            return Fetcher(context, slot, self._kind, cancelled).fetch(self._mirrors, plan, runnable)

    def _run_in(self, guest: Guest, slot: Slot, runnable: BinaryIO, cancelled: Cancelled) -> Done:
        context = self._context
        options = self._job.options
        network = options.network
        trust_network(context, slot, guest, network)
        files = self._inputs.sample_files()
        plan = guest.backend.plan_launch(self._kind, files, self._identity, options, guest.profile, slot.decoys)
        variation = self._job.variation
        decoys = slot.decoys
        if variation:
            plan, decoys = guest.backend.vary(slot.agent, plan, decoys, variation, context.limits.restore_seconds)
            runnable = runnable if variation.script is None else io.BytesIO(variation.script)
        record_decoys(self._folder, decoys)
        fetched = self._open_and_fetch(slot, plan, runnable, cancelled)
        if self._identity.type == PACKAGE_URL and not any(one.is_the_sample for one in fetched.dependencies):
            return Done(fetched.gaps or (gaps.NOT_FETCHED.gap(),))
        content = io.BytesIO() if self._inputs.url else runnable  # The guest fetches a URL into an empty file.
        outcome = watch_run(context, slot, plan, content, self._folder, cancelled)
        slot.close()

        waited = outcome.started_at - self._job.submitted_at
        ran = outcome.ended_at - outcome.started_at
        seconds = Seconds(round(waited, 4), round(ran, 4), 0)
        run = replace(
            describe_run(guest.name, guest.image_digest, guest.machine, outcome.ended, outcome.losses, seconds),
            user="user" if plan.uid else "root",
            command=outcome.command,
            exit_code=outcome.exit_code,
            launcher=self._kind.name,
            network=None if network in CLOSED_NETWORKS else network,
        )
        of_the_network = [gaps.NO_NETWORK.gap()] if network == "none" else network_gaps(context.settings, network)
        found: tuple[Gap, ...] = (
            *of_the_network,
            *self._kind.gaps(options),
            *self._kind.doubts(self._active),
            *outcome.gaps,
        )
        found += fetched.gaps
        baseline = context.folders.keep(self._folder, guest.baseline)
        return Done(found, run, outcome.began_at, baseline, notes=outcome.notes, dependencies=fetched.dependencies)
