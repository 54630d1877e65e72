"""Getting a profile ready to run: its image, the agent, and a snapshot made for this host."""

import contextlib
import shutil
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from blastcell.config._profiles import Profile, content_key, load_profile, profile_names
from blastcell.config._settings import Home, Settings
from blastcell.confinement._spawner import Spawner
from blastcell.guest._accelerator import host_fingerprint, kvm_obstacle
from blastcell.guest._agent_build import agent_folder, ensure_agent
from blastcell.guest._cache import Progress, cached
from blastcell.guest._domain import domain_xml
from blastcell.guest._image import ensure_image, image_folder
from blastcell.guest._integrity import DamagedImageError, is_intact, recorded_digests, require_intact
from blastcell.model._display import inert
from blastcell.model._errors import ApplianceError, BadInputError
from blastcell.model._machine import Accelerator, Machine
from blastcell.model._trace import packed_plans, watched_places
from blastcell.platforms._kinds import interpreters
from blastcell.slot._slot import Slot

_BOOT_SECONDS = {"kvm": 90, "tcg": 300}
# Nothing may be left starting, or waiting to be written, when the snapshot is taken.
_SETTLE = """
systemctl is-system-running --wait
rm -r /run/systemd/system/host-setup.service /run/systemd/system/multi-user.target.wants
systemctl daemon-reload
dmesg --clear
sync; echo 3 > /proc/sys/vm/drop_caches
"""
# The guest's own small files, so that a report can show what a sample changed in one.
_BASELINE = """
find /etc /root /home -type f -size -65k ! -path '/etc/ssh/ssh_host_*' ! -path '/etc/ssl/*' -print0 |
    tar --create --gzip --null --absolute-names --files-from=-
"""


class Guest(Struct, frozen=True):
    """A profile whose snapshot exists."""

    name: str
    profile: Profile
    machine: Machine
    image_digest: str
    baseline: bytes


def built_profiles(home: Home, settings: Settings) -> list[str]:
    """The default profile, and each other one that has an image."""
    built = [settings.guest.profile]
    for name in profile_names(home):
        with contextlib.suppress(BadInputError):  # One that is being written must not stop the service.
            if name not in built and image_folder(home, name).is_dir():
                built.append(name)
    return built


def discard_damaged(home: Home, name: str, progress: Progress) -> None:
    """Remove a profile's image, and the agent, if they are damaged, so that they are built again."""
    for folder in (image_folder(home, name), agent_folder(home.images)):
        try:
            if folder.is_dir():
                require_intact(folder)
        except DamagedImageError:
            progress(f"{folder} is damaged, so it is made again")
            shutil.rmtree(folder)


def prepare_guest(
    spawner: Spawner, home: Home, settings: Settings, name: str, progress: Progress, *, verify: bool = False
) -> Guest:
    """Build whatever is missing and, with `verify`, a damaged snapshot. Raises DamagedImageError for a damaged image.

    Runs as root; what it boots has seen no sample.
    """
    profile = load_profile(home, name)
    wanted = settings.guest
    image = ensure_image(home, name, wanted.mirror, progress)
    agent = ensure_agent(home.images, progress)
    image_digest = recorded_digests(image)["root.img"]

    def with_snapshot(accelerator: Accelerator) -> Guest:
        memory = wanted.memory_mib or profile.memory_mib
        cold = Machine(image.name, agent.name, None, accelerator, memory, wanted.vcpus, wanted.disk_growth_mib)
        tracing = (packed_plans().hex(), *watched_places(), *interpreters(profile))
        facts = (image_digest, agent.name, domain_xml(cold), repr(profile), *tracing, _SETTLE, _BASELINE)
        folder = home.images / f"snapshot-{name}-{content_key(*facts, host_fingerprint(accelerator))}"
        if verify and folder.is_dir() and not is_intact(folder):
            progress(f"The snapshot {folder} is damaged, so it is made again")
            shutil.rmtree(folder)
        cached(folder, partial(_boot_and_save, spawner, cold, profile, progress), progress)
        machine = replace(cold, snapshot=folder.name)
        baseline = (folder / "baseline.tar.gz").read_bytes()
        return Guest(name, profile, machine, image_digest, baseline)

    obstacle = "the settings choose emulation" if wanted.accelerator == "tcg" else kvm_obstacle()
    if wanted.accelerator == "kvm":
        if obstacle:
            raise ApplianceError(f"guest.accelerator is kvm, but {obstacle}.")
        return with_snapshot("kvm")
    if not obstacle:
        # The only proof that KVM works is a guest that booted on it. A failure is remembered for this host.
        failed = home.images / f"kvm-failed-{content_key(host_fingerprint('kvm'))}"
        if not failed.exists():
            try:
                return with_snapshot("kvm")
            except ApplianceError as error:
                guest = with_snapshot("tcg")  # If this fails too, KVM was not the cause.
                failed.write_text(str(error))
                progress(f"No guest boots under KVM here, so guests are emulated. To retry, delete {failed}")
                return guest
    return with_snapshot("tcg")


def _boot_and_save(spawner: Spawner, machine: Machine, profile: Profile, progress: Progress, folder: Path) -> None:
    progress("Booting the guest once, to save its snapshot")
    seconds = _BOOT_SECONDS[machine.accelerator]
    with Slot(spawner, machine, seconds) as slot:
        try:
            slot.agent.handshake(seconds)
        except ApplianceError as error:
            raise ApplianceError(f"{error} The end of its console:\n{inert(slot.console())}") from error
        slot.agent.confirm(slot.agent.configure(profile.background, interpreters(profile)), "configure the tracer")
        (folder / "baseline.tar.gz").write_bytes(slot.agent.output_of(_BASELINE, seconds))
        slot.agent.shell(_SETTLE, seconds)
        for command in profile.preload:
            slot.agent.shell(command, seconds)
        slot.save(folder, seconds)
