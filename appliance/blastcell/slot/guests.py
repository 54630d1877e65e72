"""Getting a profile ready to run: its image, the agent, and a snapshot made for this host."""

import contextlib
import shutil
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from blastcell.config.profiles import DESKTOP, Profile, content_key, load_profile, profile_names
from blastcell.config.settings import Home, Limits, Settings
from blastcell.confinement.spawner import Spawner
from blastcell.guest.accelerator import host_fingerprint
from blastcell.guest.agent_build import agent_folder, ensure_agent
from blastcell.guest.cache import Progress, cached
from blastcell.guest.domain import domain_xml
from blastcell.guest.image import ensure_image, image_folder
from blastcell.guest.integrity import DamagedImageError, is_intact, recorded_digests, require_intact
from blastcell.model.display import inert
from blastcell.model.errors import ApplianceError, BadInputError
from blastcell.model.linux.trace import packed_plans, watched_places
from blastcell.model.machine import Accelerator, Machine
from blastcell.platforms.kinds import interpreters
from blastcell.slot.choosing import on_best_accelerator
from blastcell.slot.provisioning import make_room
from blastcell.slot.slot import Slot

_RECIPE = "1"  # Raise it when a change to the code changes what a snapshot holds.
# Nothing may be left starting, or waiting to be written, when the snapshot is taken, and no log may name the tracer.
# The kernel's own log can only be marked as read, so it is overwritten.
_SETTLE = r"""
systemctl is-system-running --wait
rm -r /run/systemd/system/host-setup.service /run/systemd/system/multi-user.target.wants
systemctl daemon-reload
blank=$(printf '%900s')
for round in $(seq 40); do
    dd if=/dev/kmsg iflag=nonblock bs=8k 2> /dev/null | grep -qa 'bpf_probe_write_user\|host-setup' || break
    for line in $(seq 80); do echo "<15>$blank" > /dev/kmsg; done
done
dmesg --clear
journalctl --sync
journalctl --quiet --rotate --vacuum-size=1
for log in $(grep -rlI 'bpf_probe_write_user\|host-setup' /var/log); do
    kept=$(grep -v 'bpf_probe_write_user\|host-setup\|Lockdown\|   $' "$log")
    printf '%s\n' "$kept" > "$log"
done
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
            is_wanted = name != DESKTOP or settings.guest.desktop
            if is_wanted and name not in built and image_folder(home, name).is_dir():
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

    def with_snapshot(accelerator: Accelerator, limits: Limits) -> Guest:
        memory = wanted.memory_mib or profile.memory_mib
        cold = Machine(image.name, agent.name, None, accelerator, memory, wanted.vcpus, wanted.disk_growth_mib)
        cold = replace(cold, has_screen=profile.screen)
        tracing = (packed_plans().hex(), *watched_places(), *interpreters(profile))
        facts = (_RECIPE, image_digest, agent.name, domain_xml(cold), repr(profile), *tracing, _SETTLE, _BASELINE)
        folder = home.images / f"snapshot-{name}-{content_key(*facts, host_fingerprint(accelerator))}"
        if verify and folder.is_dir() and not is_intact(folder):
            progress(f"The snapshot {folder} is damaged, so it is made again")
            shutil.rmtree(folder)
        cached(folder, partial(_boot_and_save, spawner, cold, profile, limits, progress), progress)
        machine = replace(cold, snapshot=folder.name)
        baseline = (folder / "baseline.tar.gz").read_bytes()
        return Guest(name, profile, machine, image_digest, baseline)

    return on_best_accelerator(home, settings, with_snapshot, progress)


def _boot_and_save(
    spawner: Spawner, machine: Machine, profile: Profile, limits: Limits, progress: Progress, folder: Path
) -> None:
    progress("Booting the guest once, to save its snapshot")
    seconds = limits.boot_seconds
    with Slot(spawner, machine, limits) as slot:
        agent = slot.agent
        try:
            agent.handshake(seconds)
        except ApplianceError as error:
            raise type(error)(f"{error} The end of its console:\n{inert(slot.console())}") from error
        agent.confirm(agent.configure(profile.background, interpreters(profile)), "configure the tracer", seconds)
        (folder / "baseline.tar.gz").write_bytes(agent.output_of(_BASELINE, seconds))
        agent.shell(_SETTLE, seconds)
        for command in (*profile.start, *profile.preload):
            agent.shell(command, seconds)
        make_room(agent, profile, seconds)
        slot.save(folder, seconds)
