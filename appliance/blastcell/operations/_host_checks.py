"""The doctor's checks that need root: the host, the images, and how a real QEMU is confined."""

import importlib.metadata
import json
import os
import re
import shutil
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from blastcell.config.settings import Home, Settings
from blastcell.config.userland import system_path, system_program
from blastcell.confinement.accounts import service_ids
from blastcell.confinement.spawner import Spawner
from blastcell.guest.accelerator import QEMU, can_virtualise, kvm_obstacle
from blastcell.guest.cache import run_tool
from blastcell.guest.integrity import forget, is_intact
from blastcell.model.api import Check
from blastcell.model.display import one_line
from blastcell.model.errors import ApplianceError
from blastcell.operations.signing import PINNED_KEY
from blastcell.slot.choosing import recent_kvm_failure
from blastcell.slot.guests import Guest
from blastcell.slot.slot import Slot

REINSTALL = "Install the bundle again, or in a checkout run scripts/run."
IMAGES_MATCH = "the image, the agent and the snapshot match their digests"
_IP = "/bin/ip"
_TOOLS = ("/usr/bin/qemu-img", "/usr/sbin/nft", _IP)
_OLDEST_QEMU = (7, 2)


def check(name: str, passed: bool, detail: str, fix: str) -> Check:
    return Check(name, "ok", detail) if passed else Check(name, "failed", detail, fix)


def versions() -> Check:
    ours = ", ".join(
        f"{name} {importlib.metadata.version(name)}" for name in ("blastcell", "libvirt-python", "yara-python")
    )
    try:
        found = re.findall(r"version (\d+)\.(\d+)", run_tool([*system_program(QEMU), "--version"]))[0]
    except (ApplianceError, IndexError):
        return Check("versions", "failed", "QEMU does not start", REINSTALL)
    missing = [tool for tool in _TOOLS if not system_path(tool).exists()]
    detail = f"{ours}, QEMU {'.'.join(found)}" + (f"; missing: {', '.join(missing)}" if missing else "")
    return check("versions", tuple(map(int, found)) >= _OLDEST_QEMU and not missing, detail, REINSTALL)


def disk(home: Home, settings: Settings) -> Check:
    free = shutil.disk_usage(home.store).free >> 20
    least = settings.storage.min_free_mib
    fix = f"Free some space under {home.path}, or set storage.keep_days or storage.max_gib."
    return check("disk", free >= least, f"{free:,} MiB free; intake pauses below {least:,}", fix)


def permissions(home: Home) -> Check:
    """Check that the service can open its store, and that only root can change the settings and images."""
    group = service_ids()[1]
    problems = []
    for path in (*home.store.glob("*"), *home.rules.rglob("*")):
        facts = path.lstat()
        if facts.st_gid != group and (path.parent == home.store or not facts.st_mode & stat.S_IROTH):
            problems.append((f"{path} is closed to the service", f"chown -R blastcell: {path}"))
    for path in (home.path, home.images, home.profiles, home.path / "settings.toml"):
        if path.exists() and (path.stat().st_uid or path.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH)):
            problems.append((f"{path} can be changed by others than root", f"chown root {path}; chmod go-w {path}"))
    if problems:
        return Check("permissions", "failed", problems[0][0], f"Run: {'; '.join(fix for _, fix in problems[:5])}")
    return Check("permissions", "ok", "the store is the service's, and the settings and images are root's")


def pinned_key() -> Check:
    if PINNED_KEY.exists():
        return Check("bundle key", "ok", f"only bundles that {PINNED_KEY} has signed are installed")
    fix = f"Copy the .pub file that came with your bundle to {PINNED_KEY}"
    return Check("bundle key", "warning", "none is pinned, so a bundle installs only with --key or --unsigned", fix)


def _why_emulated(home: Home, settings: Settings) -> tuple[str, str]:
    """Return the reason why guests are emulated, and what to do about it."""
    if settings.guest.accelerator == "tcg":
        return "the settings choose it", "Remove guest.accelerator from settings.toml."
    if not can_virtualise():
        fix = "Turn on VT-x or AMD-V in the firmware, or nested virtualisation if this host is a virtual machine."
        return str(kvm_obstacle()), fix
    if obstacle := kvm_obstacle():
        return obstacle, "Run modprobe kvm_intel, or modprobe kvm_amd. If that fails, dmesg says why."
    failure = recent_kvm_failure(home, settings.limits)
    if failure and failure.was_slow:
        return "guests were too slow to boot under KVM", "Try again when the host is quiet, or raise limits.time_scale."
    reason = f": {one_line(failure.reason, 300)}" if failure else ""
    return f"no guest booted under KVM{reason}", "Update the host's kernel or, in a virtual machine, its hypervisor."


def accelerator(home: Home, guest: Guest, settings: Settings) -> Check:
    if guest.machine.accelerator == "kvm":
        return Check("accelerator", "ok", "a guest has booted under KVM")
    why, fix = _why_emulated(home, settings)
    if settings.guest.may_emulate:
        return Check("accelerator", "warning", f"emulation, which is not a security boundary: {why}", fix)
    fix += " To accept emulation, set allow_emulation = true under [guest] in settings.toml."
    return Check("accelerator", "failed", f"samples are refused, because guests would be emulated: {why}", fix)


def images(name: str, folders: Sequence[Path]) -> Check:
    """Check a profile's built folders by hashing them in full."""
    damaged = [folder for folder in folders if not is_intact(folder)]
    if not damaged:
        return Check(f"images ({name})", "ok", IMAGES_MATCH)
    for folder in damaged:
        forget(folder)
    fix = f"Install the bundle again, or in a checkout run: blastcell guest build {name}"
    return Check(f"images ({name})", "failed", f"damaged: {' '.join(map(str, damaged))}", fix)


def _descendants(pid: int) -> Iterator[Path]:
    pending = [str(pid)]
    while pending:
        yield (process := Path("/proc", pending.pop()))
        pending += [child for children in process.glob("task/*/children") for child in children.read_text().split()]


def confinement(spawner: Spawner, home: Home, settings: Settings, guest: Guest) -> Iterator[Check]:
    with Slot(spawner, guest.machine, settings.limits):
        qemu = next(one for one in _descendants(spawner.pid) if (one / "comm").read_text().startswith("qemu-system"))
        status = dict(line.split(":\t", 1) for line in (qemu / "status").read_text().splitlines() if ":\t" in line)
        links = set(re.findall(r"(\w+):", (qemu / "net/dev").read_text()))
        facts = {
            "its own uid": int(status["Uid"].split()[0]) > 65535,
            "no capabilities": int(status["CapEff"], 16) == 0 and status["NoNewPrivs"] == "1",
            "seccomp": status["Seccomp"] == "2",
            "its own namespaces": all(
                os.readlink(qemu / "ns" / kind) != os.readlink(f"/proc/self/ns/{kind}")
                for kind in ("net", "mnt", "pid")
            ),
            "no link to the host": {"br0", "tap0"} <= links and not any(re.match("v?eth|en", link) for link in links),
            "no store in sight": not Path(f"{qemu}/root{home.store}").exists(),
        }
        bounded = "blastcell-slot" in (qemu / "cgroup").read_text()
    lacking = [fact for fact, holds in facts.items() if not holds]
    detail = f"QEMU lacks: {', '.join(lacking)}" if lacking else f"QEMU has {', '.join(facts)}"
    yield check("confinement", not lacking, detail, f"Run no sample on this host. {REINSTALL}")
    fix = "cgroup v2 gives one only under systemd, and not to a command in a group that has limits of its own."
    yield (
        Check("cgroups", "ok", "a slot has its own")
        if bounded
        else Check("cgroups", "warning", "this slot had none", fix)
    )


def own_addresses() -> list[str]:
    links = json.loads(run_tool([*system_program(_IP), "-json", "address", "show", "up"]))
    return [one["local"] for link in links for one in link.get("addr_info", ()) if one.get("scope") == "global"][:8]
