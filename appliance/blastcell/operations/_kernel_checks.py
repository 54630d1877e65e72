"""The doctor's check of what the host's kernel must offer. A bundle brings everything else."""

import os
import re
import socket
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from blastcell.confinement import kernel
from blastcell.confinement.jail import enter_jail
from blastcell.confinement.roles import in_a_child
from blastcell.confinement.seccomp import filter_calls
from blastcell.model.api import Check
from blastcell.model.errors import ApplianceError

_OLDEST = (5, 10)
_TPROXY = """table inet trial {
    chain catch_all {
        type filter hook prerouting priority mangle
        meta l4proto tcp tproxy to :1
    }
}"""


def _enter_trial_jail() -> None:
    """Enter namespaces as a slot does, so that a check changes nothing on the host."""
    kernel.unshare(kernel.NEW_NETWORK | kernel.NEW_IPC | kernel.NEW_UTS)
    enter_jail(0, 0, devices=["net/tun"])


def _succeeds(*command: str, script: str = "") -> None:
    path = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    if subprocess.run(command, input=script.encode(), capture_output=True, env=path, check=False).returncode:
        raise ApplianceError("It failed.")


# What is needed, with the modules or build options that give it, and how it is tried.
_NEEDS: dict[str, Callable[[], object]] = {
    "PID namespaces (CONFIG_PID_NS)": partial(kernel.unshare, kernel.NEW_PIDS),
    "pidfds": lambda: os.pidfd_open(os.getpid()),
    "seccomp filters (CONFIG_SECCOMP_FILTER)": filter_calls,
    "lists of children (CONFIG_PROC_CHILDREN)": Path("/proc/thread-self/children").read_text,
    "packet sockets (af_packet)": partial(socket.socket, socket.AF_PACKET, socket.SOCK_RAW),
    "taps (tun)": partial(_succeeds, "ip", "tuntap", "add", "tap0", "mode", "tap"),
    "bridges (bridge)": partial(_succeeds, "ip", "link", "add", "br0", "type", "bridge"),
    "transparent proxying (nf_tables, nft_tproxy)": partial(_succeeds, "nft", "-f", "-", script=_TPROXY),
}


def _works(*steps: Callable[[], object]) -> bool:
    try:
        in_a_child(*steps)
    except ApplianceError:
        return False
    return True


def check_kernel() -> Check:
    """Try each kernel feature that is needed, since a version says little about a build. This needs root."""
    release = os.uname().release
    if not _works(_enter_trial_jail):
        fix = "Run Blastcell as root on a host or in a virtual machine. Containers forbid them."
        return Check("kernel", "failed", f"Linux {release} gives no mount, network, IPC or UTS namespaces here", fix)
    lacking = [need for need, attempt in _NEEDS.items() if not _works(_enter_trial_jail, attempt)]
    if lacking:
        fix = "Load those modules with modprobe, or boot your distribution's standard kernel."
        return Check("kernel", "failed", f"Linux {release} lacks {', '.join(lacking)}", fix)
    version = tuple(map(int, re.findall(r"\d+", release)[:2]))
    if version < _OLDEST:
        return Check("kernel", "warning", f"Linux {release} is old", f"Boot {_OLDEST[0]}.{_OLDEST[1]} or later.")
    return Check("kernel", "ok", f"Linux {release} has namespaces, seccomp, taps, bridges and transparent proxying")
