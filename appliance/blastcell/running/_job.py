"""From a stored sample to the manifest of its evidence: take it in, then unpack it or run it."""

import contextlib
import io
import posixpath
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from blastcell.config._profiles import profile_for
from blastcell.confinement._jobs import Jails, memory_file
from blastcell.judging._reading import failure, sift
from blastcell.model import _gaps as gaps
from blastcell.model._errors import ApplianceError
from blastcell.model._evidence import EVIDENCE_VERSION, Manifest
from blastcell.model._intake import Identity, Intake, TakeIn
from blastcell.model._job import UNPACK, Options, stage_key
from blastcell.model._machine import EMULATION_WARNING
from blastcell.model._proofs import Read
from blastcell.model._report import Gap, Run, Seconds
from blastcell.model._volumes import fellow_volumes
from blastcell.platforms._kinds import KINDS
from blastcell.running._launch_plan import Placing, guest_name, plan_launch
from blastcell.running._members import member_gaps, members_to_run, siblings, store_members
from blastcell.running._watch import run_sample
from blastcell.service._pipeline import Stages
from blastcell.slot._authority import own_authority
from blastcell.slot._guests import Guest
from blastcell.slot._slot import Slot
from blastcell.store._analyses import Analysis

TakeSlot = Callable[[str, bool], AbstractContextManager[tuple[Guest, Slot]]]


class UnbuiltProfileError(Exception):
    pass


def take_in(
    children: Jails, name: str, options: Options, content: BinaryIO, output: BinaryIO, volumes: Mapping[str, bytes]
) -> Intake:
    """`volumes` are the other volumes of the same archive, by name."""
    sizes = {volume: len(data) for volume, data in volumes.items()}
    job = TakeIn(name, options.launcher, options.passwords, bool(options.members), sizes)
    with memory_file(b"".join(volumes.values())) as further:
        intake = children.run("intake", job, Intake, None, [content, output, further])
    for file in (content, output):
        file.seek(0, io.SEEK_END)  # The child has moved it, which the file object does not know.
        file.seek(0)
    return intake


def url_file_name(url: str) -> str:
    return posixpath.basename(stage_key(url).partition("?")[0])


def staged_for(url: str, staged: list[str]) -> str | None:
    """The stage that answers a URL."""
    by_key = {stage_key(one): one for one in staged}
    return by_key.get(stage_key(url)) or by_key.get(stage_key(url).partition("?")[0])


class _Detonation:
    def __init__(self, stages: Stages, analysis: Analysis) -> None:
        self._stages, self._analysis, self._options = stages, analysis, analysis.options
        self._folder = stages.store.folder(analysis)
        self._staged = {stage.url: stage.sha256 for stage in self._options.stages}
        self._url = (self._folder.files / analysis.sha256).read_text() if analysis.kind == "url" else ""
        self._own_stage = staged_for(self._url, list(self._staged)) if self._url else None
        self._name = url_file_name(self._url) if self._url else analysis.name
        self._type = "unknown"
        self._read: Read | None = None
        self._gaps: list[Gap] = []

    def _manifest(self, run: Run | None = None) -> Manifest:
        supplied = {attached.sha256: attached.name for attached in self._options.attachments}
        if self._own_stage:
            supplied[self._staged[self._own_stage]] = self._url
        sample = self._analysis.sample(self._type)
        return Manifest(EVIDENCE_VERSION, sample, run, tuple(self._gaps), supplied=supplied, read=self._read)

    def _not_run(self, reason: str) -> Manifest:
        self._gaps.append(gaps.NOT_RUN.gap(reason))
        return self._manifest()

    def _volumes(self) -> dict[str, bytes]:
        if self._analysis.parent is not None:
            return {}
        attached = {one.name: self._folder.files / one.sha256 for one in self._options.attachments}
        return {name: attached[name].read_bytes() for name in fellow_volumes(self._name, attached)}

    def _take_in(self, content: BinaryIO, output: BinaryIO) -> Intake:
        if self._url and not self._own_stage:
            return Intake(Identity("URL", "sh", gaps=(gaps.NOT_STAGED.gap(),)))
        try:
            return take_in(self._stages.children, self._name, self._options, content, output, self._volumes())
        except ApplianceError as error:
            return Intake(Identity("unknown", gaps=(failure("Identifying the sample", error),)))

    def seal(self, take_slot: TakeSlot, cancelled: Callable[[], bool]) -> Manifest:
        digest = self._staged[self._own_stage] if self._own_stage else self._analysis.sha256
        with (self._folder.files / digest).open("rb") as content, memory_file() as output:
            intake = self._take_in(content, output)
            identity = intake.identity
            self._read = intake.read
            self._gaps += identity.gaps
            self._type = f"URL of a {identity.type}" if self._own_stage else identity.type
            if identity.launcher == UNPACK and self._analysis.parent is None:
                return self._unpacked(intake, output)
            if identity.launcher not in KINDS:
                return self._not_run(
                    f"Its type is {identity.type}, and {identity.reason or 'no launcher can start that'}."
                )
            if identity.adaptations:
                self._gaps.append(gaps.ADAPTED.gap(f"Changes: {', '.join(identity.adaptations)}."))
            needed = KINDS[identity.launcher].profile
            profile = profile_for(self._stages.store.home, self._stages.settings, self._options.profile, needed)
            with contextlib.suppress(UnbuiltProfileError), take_slot(profile, self._options.network == "none") as taken:
                return self._run(*taken, identity, output if identity.adaptations else content, cancelled)
        return self._not_run(
            f"It needs a guest that is not built. Run `blastcell guest build {profile}`, then restart."
        )

    def _unpacked(self, intake: Intake, content: BinaryIO) -> Manifest:
        limits, picked = self._stages.settings.limits, self._options.members
        members = store_members(self._stages.store.folders, self._folder, intake.members, content)
        to_run = members_to_run(intake, picked, limits)
        self._gaps += member_gaps(intake, to_run, picked, limits)
        return replace(self._manifest(), members=members, to_run=to_run, mail=intake.mail)

    def _placing(self) -> Placing:
        store, analysis = self._stages.store, self._analysis
        attached = {one.name: self._folder.files / one.sha256 for one in self._options.attachments}
        if analysis.parent is None:
            return Placing(guest_name(self._name), {}, attached, self._url)
        return Placing(*siblings(store.folder(store.analyses.get(analysis.parent)), analysis.member or ""), attached)

    def _run(
        self, guest: Guest, slot: Slot, identity: Identity, content: BinaryIO, cancelled: Callable[[], bool]
    ) -> Manifest:
        store, options, folder = self._stages.store, self._options, self._folder
        staged = {url: (folder.files / digest).read_bytes() for url, digest in self._staged.items()}
        if self._url:  # The guest fetches it into an empty file.
            staged |= {self._own_stage: content.read()} if self._own_stage else {}
            content = io.BytesIO()
        with folder.new_segment("journal") as journal, folder.new_segment("bait") as bait:
            slot.open_internet(own_authority(store.home), staged, journal)
            bait.write(msgspec.json.encode(slot.bait))
        plan = plan_launch(KINDS[identity.launcher or ""], self._placing(), identity, options, guest.profile, slot.bait)
        limits = self._stages.settings.limits
        sift_file = partial(sift, self._stages.children, self._stages.rulebook)
        outcome = run_sample(slot, plan, content, store.folders, folder, limits, sift_file, cancelled)
        slot.close()

        start, ran = outcome.started_at - self._analysis.submitted_at, outcome.ended_at - outcome.started_at
        run = Run(
            profile=guest.name,
            image_digest=guest.image_digest,
            accelerator=guest.machine.accelerator,
            user="user" if plan.uid else "root",
            command=outcome.command,
            ended=outcome.ended,
            exit_code=outcome.exit_code,
            lost_events=outcome.lost_events,
            lost_packets=outcome.lost_packets,
            seconds=Seconds(round(start, 4), round(ran, 4), 0),
            warning=EMULATION_WARNING if guest.machine.accelerator == "tcg" else None,
            launcher=identity.launcher,
        )
        self._gaps += (*self._caveats(identity), *outcome.gaps)
        return replace(
            self._manifest(run), started_at=outcome.began_at, baseline=store.folders.keep(folder, guest.baseline)
        )

    def _caveats(self, identity: Identity) -> list[Gap]:
        found = []
        if self._options.network == "none":
            found.append(gaps.NO_NETWORK.gap())
        if caveat := KINDS[identity.launcher or ""].caveat:
            found.append(gaps.BEST_EFFORT.gap(caveat))
        if identity.launcher == "library" and not self._options.args:
            found.append(gaps.NOT_CALLED.gap())
        return found


def detonate(stages: Stages, analysis: Analysis, take_slot: TakeSlot, cancelled: Callable[[], bool]) -> Manifest:
    return _Detonation(stages, analysis).seal(take_slot, cancelled)
