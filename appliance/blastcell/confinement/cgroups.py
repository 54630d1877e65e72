"""Bounding the memory, processes and CPU of each slot and parser with a cgroup, where the host allows it.

Whatever limits an operator has put on Blastcell still hold: a group that has any is never left.
"""

import contextlib
import os
import subprocess
from collections.abc import Collection
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
OWN = Path("/proc/self/cgroup")
_CONTROLLERS = ("memory", "pids", "cpu")
_LEAF = "blastcell-roles"
_SLOT = "blastcell-slot-"
_PARSER = "blastcell-parser-"
_PARSER_CPUS = 2
_MAX_TASKS = 512
_PERIOD = 100_000
# In slots. More would let two busy roles starve a guest on a host with two cores.
_WEIGHT_OF_THE_ROLES = 6
_WEIGHT_OF_A_SLOT = {"cpu.weight": 100, "cpu.shares": 1024}  # the kernel's defaults, in versions 2 and 1
_NEW_SCOPE = ("systemd-run", "--scope", "--quiet", "--collect", "--description=Blastcell", "--property=Delegate=yes")


def systemd_is_running() -> bool:
    """Tell whether systemd is this host's init process, and not merely installed."""
    return Path("/run/systemd/system").is_dir()


def _own_groups() -> dict[str, str]:
    """Return this process's cgroup for each controller of cgroup v1, or under "" for cgroup v2."""
    rows = (line.split(":", 2) for line in OWN.read_text().splitlines())
    return {name: path.lstrip("/") for _, names, path in rows for name in names.split(",")}


def _is_version_2() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def _step_into_leaf(group: Path) -> None:
    (group / _LEAF).mkdir(exist_ok=True)
    (group / _LEAF / "cgroup.procs").write_text("0")


def _is_limited(group: Path) -> bool:
    files = (one / name for one in (group, *group.parents) for name in ("memory.max", "memory.high", "cpu.max"))
    return any(file.exists() and not file.read_text().startswith("max") for file in files)


def _move_to_new_scope() -> Path:
    """Move this process into a new systemd scope. A helper process holds the scope open meanwhile."""
    command = [*_NEW_SCOPE, "cat", "/proc/self/cgroup", "-"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as helper:
        line = next((line for line in helper.stdout or () if line.startswith("0::/")), None)
        if line is None:
            raise OSError("systemd made no scope.")
        scope = ROOT / line.strip().removeprefix("0::/")
        _step_into_leaf(scope)
    return scope


def delegate_cgroup() -> None:
    """Move into a child cgroup, because cgroup v2 limits the children of a group only if it holds no process.

    That needs a group with nobody else in it. The service has one. A command in a shell asks systemd for one.
    """
    with contextlib.suppress(OSError, KeyError):
        group = ROOT / _own_groups()[""]
        if not _is_version_2() or group.name == _LEAF:
            return
        if (group / "cgroup.procs").read_text().split() == [str(os.getpid())]:
            _step_into_leaf(group)
        elif systemd_is_running() and not _is_limited(group):
            group = _move_to_new_scope()
        else:
            return
        available = (group / "cgroup.controllers").read_text().split()
        (group / "cgroup.subtree_control").write_text(" ".join(f"+{one}" for one in _CONTROLLERS if one in available))


def parents() -> dict[str, Path]:
    """Return, for each usable controller, the cgroup beneath which slots and parsers are created."""
    with contextlib.suppress(OSError, KeyError):
        own = _own_groups()
        if not _is_version_2():
            groups = {name: ROOT / name / own[name] for name in _CONTROLLERS if name in own}
            above = {name: group.parent if group.name == _LEAF else group for name, group in groups.items()}
            return {name: group for name, group in above.items() if os.access(group, os.W_OK)}
        if (leaf := ROOT / own[""]).name == _LEAF:
            return dict.fromkeys((leaf.parent / "cgroup.subtree_control").read_text().split(), leaf.parent)
    return {}


def favour_roles() -> None:
    """Give this process, and the roles that it starts, a larger share of a busy CPU than each slot has.

    Else they would all share that of one slot, and the first runs of a burst would hold up the starting of the rest.
    """
    delegate_cgroup()
    if parent := parents().get("cpu"):
        with contextlib.suppress(OSError):
            _step_into_leaf(parent)
            for name, of_a_slot in _WEIGHT_OF_A_SLOT.items():
                if (setting := parent / _LEAF / name).exists():
                    setting.write_text(str(_WEIGHT_OF_THE_ROLES * of_a_slot))


def _enter_group(group_name: str, memory_mib: int, cpus: int) -> None:
    limits: dict[str, dict[str, object]] = {
        "memory": {"memory.max": memory_mib << 20, "memory.limit_in_bytes": memory_mib << 20},
        "pids": {"pids.max": _MAX_TASKS},
        "cpu": {"cpu.max": f"{cpus * _PERIOD} {_PERIOD}", "cpu.cfs_quota_us": cpus * _PERIOD},
    }
    for controller, parent in parents().items():
        # Version 1 refuses a CPU limit above the parent's, which then bounds the slot anyway.
        with contextlib.suppress(OSError):
            group = parent / group_name
            group.mkdir(exist_ok=True)
            for name, value in limits.get(controller, {}).items():
                if (group / name).exists():
                    (group / name).write_text(str(value))
            (group / "cgroup.procs").write_text("0")


def enter_slot_group(host_pid: int, memory_mib: int, cpus: int) -> None:
    """Put a slot's first process into a cgroup of its own, with these limits, where the host allows that."""
    _enter_group(f"{_SLOT}{host_pid}", memory_mib, cpus)


def enter_parser_group(host_pid: int, memory_mib: int) -> None:
    _enter_group(f"{_PARSER}{host_pid}", memory_mib, _PARSER_CPUS)


def sweep_groups(beneath: Collection[Path]) -> None:
    """Remove the groups of slots and parsers that have ended, beneath these `parents`.

    It avoids Path, which interns each name and would make a fork server's memory grow.
    """
    for parent in beneath:
        for name in os.listdir(parent) if parent.is_dir() else ():
            if name.startswith((_SLOT, _PARSER)) and not os.path.exists(f"/proc/{name.rpartition('-')[2]}"):
                with contextlib.suppress(OSError):
                    os.rmdir(f"{parent}/{name}")
