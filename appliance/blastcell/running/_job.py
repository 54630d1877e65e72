"""From a job to its sealed evidence: take the sample in, then unpack it or run it."""

import io
from contextlib import AbstractContextManager
from typing import BinaryIO, Protocol

from msgspec import Struct
from msgspec.structs import replace

from blastcell.config._profiles import DESKTOP, profile_for
from blastcell.confinement._jobs import memory_file
from blastcell.evidence._digests import seal
from blastcell.evidence._folder import Folder
from blastcell.model import _gaps as gaps
from blastcell.model._errors import ApplianceError
from blastcell.model._evidence import EVIDENCE_VERSION, Manifest
from blastcell.model._intake import Haul, Intake
from blastcell.model._job import AUTO, CLOSED_NETWORKS, UNPACK, Options
from blastcell.model._proofs import Ran, jointly
from blastcell.model._report import Gap, Run, Seconds
from blastcell.model._visit import VisitNote
from blastcell.network._relay import Grant
from blastcell.platforms._kinds import KINDS
from blastcell.running._equipment import Equipment
from blastcell.running._haul import take_haul, visited
from blastcell.running._inputs import Circumstances, Inputs, Job, new_outputs
from blastcell.running._launch_plan import plan_launch
from blastcell.running._members import (
    has_documents,
    member_gaps,
    members_after_a_run,
    members_to_run,
    not_run,
    store_extracts,
    store_members,
)
from blastcell.running._recording import describe_run, network_gaps, open_internet, record_bait, trust_network
from blastcell.running._watch import Cancelled, watch_run
from blastcell.slot._guests import Guest
from blastcell.slot._slot import Slot


class UnbuiltProfileError(Exception):
    """Raised by a TakeSlot that has no guest of that profile."""


class TakeSlot(Protocol):
    """Lends a fresh slot of a profile. A `silent` one has a network that answers nothing."""

    def __call__(self, profile: str, *, silent: bool) -> AbstractContextManager[tuple[Guest, Slot]]: ...


class _Done(Struct, frozen=True):
    """What came of a sample: a run, members to run, nothing that needs a run, or only the gaps that say why none."""

    gaps: tuple[Gap, ...]
    run: Run | None = None
    started_at: float = 0
    baseline: str | None = None
    to_run: tuple[str, ...] = ()
    inert: Ran | None = None
    notes: tuple[VisitNote, ...] = ()


def has_desktop(equipment: Equipment, options: Options) -> bool:
    """Whether pages, documents and Windows scripts are opened, and not only read."""
    profile = profile_for(equipment.home, equipment.settings, options.profile, DESKTOP)
    is_wanted = equipment.settings.guest.desktop or options.profile != AUTO
    return is_wanted and profile in equipment.desktops


def run_job(equipment: Equipment, job: Job, folder: Folder, take_slot: TakeSlot, cancelled: Cancelled) -> Manifest:
    """Fill the folder with evidence, and seal it.

    An ApplianceError is a fault of ours that trying again may cure. What the sample may have caused becomes a gap.
    """
    if job.options.network not in equipment.settings.networks_for_analyses():
        raise ApplianceError(f"An admin has withdrawn the network {job.options.network}.")
    inputs = Inputs(job, folder)
    with inputs.content.open("rb") as content, new_outputs() as outputs:
        intake = inputs.take_in(equipment.jails, content, outputs, has_desktop=has_desktop(equipment, job.options))
        intake = _stored(equipment, folder, intake, outputs.unpacked)
        identity = intake.identity
        if identity.launcher in KINDS:
            runnable = outputs.adapted if identity.adaptations else content
            done = _Launch(equipment, job, inputs, folder, intake).run(runnable, take_slot, cancelled)
            if KINDS[identity.launcher].sign == "opened":
                intake, done = _after_the_visit(equipment, job, inputs, folder, content, intake, done)
        elif identity.launcher == UNPACK or intake.documents:
            done = _choose_members(equipment, job, intake)
        else:
            done = _Done((not_run(identity),))

    equipment.jails.require_the_spawner()
    manifest = Manifest(
        version=EVIDENCE_VERSION,
        sample=replace(job.sample, type=inputs.type_name(identity)),
        run=done.run,
        gaps=tuple(dict.fromkeys((*identity.gaps, *done.gaps))),
        started_at=done.started_at,
        baseline=done.baseline,
        members=intake.members,
        to_run=done.to_run,
        mail=intake.mail,
        supplied=inputs.supplied() | {one.sha256: one.scanned_as for one in intake.extracts if one.scanned_as},
        read=intake.read,
        documents=intake.documents,
        links=intake.links,
        inert=done.inert,
        visited=visited(done.notes),
    )
    seal(folder, manifest)
    return manifest


def _stored(equipment: Equipment, folder: Folder, intake: Intake, unpacked: BinaryIO) -> Intake:
    members = store_members(equipment.folders, folder, intake.members, unpacked)
    store_extracts(equipment.folders, folder, intake, unpacked)
    return replace(intake, members=members)


def _after_the_visit(
    equipment: Equipment, job: Job, inputs: Inputs, folder: Folder, content: BinaryIO, intake: Intake, done: _Done
) -> tuple[Intake, _Done]:
    """What it brought joins what the sample holds, and the members among both are chosen."""
    haul, downloads, found = take_haul(done.notes, folder.files, inputs.is_made_up)
    if haul != Haul():
        given = Circumstances(has_desktop=True, haul=haul, downloads=downloads)
        try:
            with memory_file() as unpacked:
                again = inputs.take_in_again(equipment.jails, content, unpacked, intake.identity, given)
                intake = _stored(equipment, folder, replace(again, read=jointly(intake.read, again.read)), unpacked)
            found += intake.identity.gaps
        except ApplianceError as error:
            found.append(gaps.failed_stage("Opening what it downloaded", error))
    to_run, left_out = members_after_a_run(intake, job.depth, equipment.limits, is_a_member=job.siblings is not None)
    return intake, replace(done, to_run=to_run, gaps=(*done.gaps, *found, *left_out))


def _choose_members(equipment: Equipment, job: Job, intake: Intake) -> _Done:
    """A sample that is a member itself has no members analysed."""
    picked = job.options.members
    to_run = members_to_run(intake, picked, equipment.limits) if job.siblings is None else ()
    left_out = member_gaps(intake, to_run, picked, equipment.limits)
    is_inert = has_documents(intake) and not (to_run or left_out)
    return _Done(tuple(left_out), to_run=to_run, inert=Ran("nothing in it would run") if is_inert else None)


class _Launch:
    def __init__(self, equipment: Equipment, job: Job, inputs: Inputs, folder: Folder, intake: Intake) -> None:
        self._equipment = equipment
        self._job = job
        self._inputs = inputs
        self._folder = folder
        self._identity = intake.identity
        self._active = intake.active
        self._kind = KINDS[intake.identity.launcher or ""]

    def run(self, runnable: BinaryIO, take_slot: TakeSlot, cancelled: Cancelled) -> _Done:
        equipment = self._equipment
        options = self._job.options
        needed = self._kind.profile_needed(has_desktop=has_desktop(equipment, options))
        profile = profile_for(equipment.home, equipment.settings, options.profile, needed)
        try:
            with take_slot(profile, silent=options.network == "none") as (guest, slot):
                done = self._run_in(guest, slot, runnable, cancelled)
        except UnbuiltProfileError:
            advice = f"Run `blastcell guest build {profile}`, then restart."
            done = _Done((gaps.NOT_RUN.gap(f"It needs a guest that is not built. {advice}"),))
        if changes := ", ".join(self._identity.adaptations):
            return replace(done, gaps=(gaps.ADAPTED.gap(f"Changes: {changes}."), *done.gaps))
        return done

    def _run_in(self, guest: Guest, slot: Slot, runnable: BinaryIO, cancelled: Cancelled) -> _Done:
        equipment = self._equipment
        options = self._job.options
        network = options.network
        trust_network(equipment, slot, guest, network)
        open_internet(
            equipment, slot, self._folder, self._inputs.stages(runnable), Grant(self._job.number, network, "analysis")
        )
        record_bait(self._folder, slot.bait)
        plan = plan_launch(self._kind, self._inputs.placing(), self._identity, options, guest.profile, slot.bait)
        content = io.BytesIO() if self._inputs.url else runnable  # The guest fetches a URL into an empty file.
        outcome = watch_run(equipment, slot, plan, content, self._folder, cancelled)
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
        of_the_network = [gaps.NO_NETWORK.gap()] if network == "none" else network_gaps(equipment.settings, network)
        found = (*of_the_network, *self._kind.gaps(options), *self._kind.doubts(self._active), *outcome.gaps)
        baseline = equipment.folders.keep(self._folder, guest.baseline)
        return _Done(found, run, outcome.began_at, baseline, notes=outcome.notes)
