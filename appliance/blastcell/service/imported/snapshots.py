"""Starting an imported machine for good, and saving it as its next version."""

import contextlib
import os
import re
import shutil
import time
from functools import partial
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from blastcell.config.imported import USER_PATTERN, ImportedProfile, load_imported
from blastcell.confinement.jobs import memory_file
from blastcell.guest import paths
from blastcell.guest.imported.qemu_agent import AgentError, QemuAgent
from blastcell.model.errors import ApplianceError, BadInputError, ConflictError
from blastcell.model.guest.disk_jobs import Flatten
from blastcell.model.machine import Hardware, Machine
from blastcell.running.imported.watch import Quiet
from blastcell.service.imported.importing import PATIENCE, free_bytes, new_disk
from blastcell.service.pipeline import Pipeline
from blastcell.slot.authority import own_authority
from blastcell.slot.imported import DISK, MachineFolder, Snapshot, read_snapshot, write_snapshot
from blastcell.slot.slot import Slot

_GREETING_SECONDS = 5


def _used_bytes(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_blocks * 512


def _copy(file: BinaryIO, path: Path) -> None:
    if os.fstat(file.fileno()).st_size:
        with path.open("wb") as copy:
            shutil.copyfileobj(file, copy, 1 << 20)


class OpenMachine:
    """A machine's newest version in a slot, where all of its disk may change. It has seen no sample.

    With `resumes`, it goes on from that version's snapshot if it can. The caller holds the folder's lock.
    With `has_a_cd`, a machine with a blank disk starts cold and paused, so that the caller can insert that first.
    """

    def __init__(self, pipeline: Pipeline, folder: MachineFolder, *, resumes: bool, has_a_cd: bool = False) -> None:
        if refusal := pipeline.refusal(pipeline.accelerator):
            raise ApplianceError(refusal)
        if not (versions := folder.versions()):
            raise BadInputError(f"{folder.name} has no disk on this host. Import it again with blastcell guest import.")
        self._pipeline = pipeline
        self._folder = folder
        self._limits = pipeline.settings.limits
        self._profile = load_imported(pipeline.store.home, folder.name)
        is_blank = not (versions[0] / DISK).stat().st_blocks
        self.awaits_a_cd = is_blank and has_a_cd
        self.slot = self._start(versions[0], resumes=resumes and not self.awaits_a_cd)
        with memory_file() as journal:
            self.slot.open_internet(own_authority(pipeline.store.home), {}, journal)

    def close(self) -> None:
        self.slot.close()

    def _machine(self, profile: ImportedProfile, version: str) -> Machine:
        hardware = Hardware(version, profile.firmware, profile.tpm, profile.agent)
        sizes = (profile.memory_mib, profile.vcpus, profile.disk_growth_mib)
        return Machine(self._folder.name, None, version, self._pipeline.accelerator, *sizes, True, hardware=hardware)

    def _start(self, version: Path, *, resumes: bool) -> Slot:
        saved = self._machine(self._profile, version.name)
        # An overlay needs a little more than the disk that it covers. Saving the guest has the same limit.
        room_mib = ((version / DISK).stat().st_size >> 20) * 11 // 10 + 2 * saved.memory_mib
        machine = replace(saved, disk_growth_mib=room_mib)
        snapshot = read_snapshot(version)
        if resumes and snapshot and replace(snapshot.machine, disk_growth_mib=room_mib) == machine:
            with contextlib.suppress(ApplianceError):
                return Slot(self._pipeline.spawner, machine, self._limits)
        cold = replace(machine, snapshot=None)
        return Slot(self._pipeline.spawner, cold, self._limits, starts_paused=self.awaits_a_cd)

    def await_quiet(self) -> None:
        """Wait until the machine has booted, which is when it has gone quiet, or for as long as a boot may take."""
        deadline = time.monotonic() + self._limits.boot_seconds
        quiet = Quiet(self.slot)
        while quiet.seconds() < self._profile.quiet_seconds and time.monotonic() < deadline:
            if self.slot.has_died():
                raise ApplianceError(f"{self._folder.name} stopped while it was booting.")
            time.sleep(0.25)

    def _meet_the_agent(self) -> tuple[bool, str]:
        """Return whether an agent answers, and the account in whose desktop samples are to run."""
        agent = QemuAgent(self.slot.channel, self._limits.restore_seconds)
        if not (self._profile.agent and agent.answers(self._limits.scaled(_GREETING_SECONDS))):
            return False, self._profile.user
        users = []
        with contextlib.suppress(AgentError):
            users = [name for name in agent.logged_in_users() if re.match(USER_PATTERN, name)]
        # What it has yet to write would otherwise be a change in every run. Its system is not known yet.
        for step in (partial(agent.run, ("/bin/sync",)), agent.freeze, agent.thaw):
            with contextlib.suppress(AgentError):
                step()
        return True, self._profile.user or min(users, key=lambda name: name == "root", default="")

    def require_room(self) -> None:
        """Raise ConflictError unless the store has room for another version. Until it is saved, the machine runs on."""
        with self.slot.files("disks", self._limits.restore_seconds) as disks:
            needed = sum(map(_used_bytes, disks)) + (self._profile.memory_mib << 20)
        if needed > free_bytes(self._pipeline):
            raise ConflictError(f"A snapshot needs {needed >> 20:,} MiB in the data folder. Make room, and try again.")

    def save(self) -> None:
        """Stop the machine, and store it as its next version."""
        self.require_room()
        self.slot.operate("eject")
        has_agent, user = self._meet_the_agent()
        seconds = self._limits.boot_seconds
        machine = self._machine(self._profile, self._folder.next_version())
        with self._folder.new_version() as version:
            with self.slot.files("save", seconds) as (memory, _, capabilities):
                _copy(memory, version / paths.SNAPSHOT_FILES[0])
                _copy(capabilities, version / paths.SNAPSHOT_FILES[2])
            with self.slot.files("firmware", seconds) as (variables, tpm):
                _copy(variables, version / paths.NVRAM.name)
                _copy(tpm, version / paths.TPM_STATE.name)
            with (
                self.slot.files("disks", seconds) as disks,
                new_disk(version) as merged,
                contextlib.closing(self._pipeline.jails.start("disk", PATIENCE)) as child,
            ):
                child.run(Flatten(), type(None), None, [*disks, merged])
            write_snapshot(version, Snapshot(self._profile, machine, has_agent, user))
