"""Telling the sample's work from that of what carries it: an installer, a CPU emulator, or Wine."""

import re

from blastcell.behaviour._installers import is_building, is_installers_own
from blastcell.behaviour._processes import Task
from blastcell.behaviour._steps import Step
from blastcell.model._launchers import CHORES

EMULATOR = re.compile(r"/usr/bin/qemu-\w+-static")
WINE = re.compile(r"/usr/lib/wine/wine(64)?(-preloader)?")
_CHANGES = {"create", "write", "truncate", "delete", "rename", "link", "symlink", "mkdir"}
_NETWORK = {"connect", "send", "bind", "listen", "accept"}
_EMULATOR_FILES = re.compile(
    r"/etc/qemu-binfmt/|/usr/[\w-]+-linux-gnu\w*/|/proc/(sys/vm/(mmap_min_addr|overcommit_memory)|\d+/maps)$"
    r"|/sys/(devices/system/cpu|kernel/mm)/|/usr/bin/qemu-|/memfd:qemu-open|/etc/qemu/|/usr/(local/)?(lib|etc)/"
)
_JVM_READS = re.compile(r"/proc/(cpuinfo|meminfo|\d+/net/(if_inet6|ipv6_route))")
_WINE_FILES = re.compile(
    r"/(usr|proc|sys|dev|run|var/cache|tmp/\.wine-\d+|tmp/wine-\w+)(/|$)|/memfd:|$"
    r"|/home/[^/]+/\.(cache|config|local/share|fonts|fontconfig|wine)(/|$)"
)
_WINE_READS = re.compile(r"C:\\windows\\|/etc/(fonts|localtime)", re.IGNORECASE)
# What Wine's own libraries note down in every process that uses them.
_WINE_KEYS = re.compile(
    r"HK(CU|LM)\\(Software\\(Wow6432Node\\)?Wine|Keyboard Layout|Control Panel\\International"
    r"|Hardware|Volatile Environment"
    r"|System\\CurrentControlSet\\(Enum|Control\\(TimeZoneInformation|Video|Class|DeviceClasses|Nls))"
    r"|Software\\Microsoft\\Windows\\CurrentVersion\\(Explorer\\Shell Folders|Internet Settings\\(Connections|5\.0)))"
    r"(\\|$)",
    re.IGNORECASE,
)
_WINE_HELPERS = re.compile(
    r"C:\\windows\\(system32\\|syswow64\\)?(conhost\.exe|explorer\.exe /desktop"
    r"|(winedevice|winemenubuilder|rpcss|plugplay)\.exe)",
    re.IGNORECASE,
)


def is_scaffolding(task: Task, step: Step, origin: str) -> bool:
    """Whether a step is left out of the events. `origin` is that of the file that it touches."""
    action, subject = step.action, step.subject
    if task.is_tool:
        return is_installers_own(task, step)
    if is_building(task, step, origin):
        return True
    if action in ("open", "read") and task.path.endswith("/bin/java") and _JVM_READS.fullmatch(subject):
        return True
    if action == "list" and subject == "/" and f"{CHORES}/run_wasi.js" in task.argv:  # to hand it to the module
        return True
    if task.runner == "qemu":
        if action in ("open", "read", "list", "find"):
            return subject == task.path or bool(_EMULATOR_FILES.match(subject))
        return action in ("map_exec", "thread") or (action == "memfd" and subject == "qemu-open")
    return task.runner == "wine" and _is_wines(task, action, subject)


def is_wine_helper(argv: tuple[str, ...]) -> bool:
    return bool(_WINE_HELPERS.match(" ".join(argv[:2])))


def _is_wines(task: Task, action: str, subject: str) -> bool:
    if task.hidden:
        return True
    if action == "read":
        is_own = subject.lower() == task.path.lower()
        return is_own or bool(_WINE_FILES.match(subject) or _WINE_READS.match(subject))
    if action in _CHANGES:
        return bool(_WINE_FILES.match(subject))
    if action.startswith("reg_"):
        return bool(_WINE_KEYS.match(subject))
    if action == "mutex":
        return "wine" in subject.lower()
    return action not in (*_NETWORK, "sleep", "exit", "tamper") or subject.startswith(("unix", "netlink"))
