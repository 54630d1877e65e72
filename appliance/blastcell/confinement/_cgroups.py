"""Bounding each slot's memory, processes and CPU with a cgroup, where the host allows it.

Slots' groups are made only beneath our own, so whatever limits an operator has put on Blastcell still hold.
"""

import contextlib
import os
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
OWN = Path("/proc/self/cgroup")
_CONTROLLERS = ("memory", "pids", "cpu")
_LEAF = "blastcell-roles"
_PREFIX = "blastcell-slot-"
_MAX_TASKS = 512
_PERIOD = 100_000


def _own_groups() -> dict[str, str]:
    """Our path for each controller of version 1; under "" for version 2."""
    rows = (line.split(":", 2) for line in OWN.read_text().splitlines())
    return {name: path.lstrip("/") for _, names, path in rows for name in names.split(",")}


def _is_version_2() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def delegate_cgroup() -> None:
    """Version 2 lets a group have limited children only if it holds no process. If we are alone in ours, as under
    systemd, step down into a child of it."""
    with contextlib.suppress(OSError, KeyError):
        group = ROOT / _own_groups()[""]
        if _is_version_2() and (group / "cgroup.procs").read_text().split() == [str(os.getpid())]:
            (group / _LEAF).mkdir(exist_ok=True)
            (group / _LEAF / "cgroup.procs").write_text("0")
            available = (group / "cgroup.controllers").read_text().split()
            (group / "cgroup.subtree_control").write_text(
                " ".join(f"+{one}" for one in _CONTROLLERS if one in available)
            )


def parents() -> dict[str, Path]:
    """For each controller that we can use, the group beneath which slots go."""
    with contextlib.suppress(OSError, KeyError):
        own = _own_groups()
        if not _is_version_2():
            groups = {name: ROOT / name / own[name] for name in _CONTROLLERS if name in own}
            return {name: group for name, group in groups.items() if os.access(group, os.W_OK)}
        if (leaf := ROOT / own[""]).name == _LEAF:
            return dict.fromkeys((leaf.parent / "cgroup.subtree_control").read_text().split(), leaf.parent)
    return {}


def enter_slot_group(host_pid: int, memory_mib: int, cpus: int) -> None:
    """Put a slot's first process into a cgroup of its own, with these limits, where the host allows that."""
    limits: dict[str, dict[str, object]] = {
        "memory": {"memory.max": memory_mib << 20, "memory.limit_in_bytes": memory_mib << 20},
        "pids": {"pids.max": _MAX_TASKS},
        "cpu": {"cpu.max": f"{cpus * _PERIOD} {_PERIOD}", "cpu.cfs_quota_us": cpus * _PERIOD},
    }
    for controller, parent in parents().items():
        # Version 1 refuses a CPU limit above the parent's, which then bounds the slot anyway.
        with contextlib.suppress(OSError):
            (group := parent / f"{_PREFIX}{host_pid}").mkdir(exist_ok=True)
            for name, value in limits.get(controller, {}).items():
                if (group / name).exists():
                    (group / name).write_text(str(value))
            (group / "cgroup.procs").write_text("0")


def sweep_slot_groups() -> None:
    for parent in set(parents().values()):
        for group in parent.glob(f"{_PREFIX}*"):
            if not Path("/proc", group.name.removeprefix(_PREFIX)).exists():
                with contextlib.suppress(OSError):
                    group.rmdir()
