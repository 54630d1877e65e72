"""Telling the sample's work from that of what carries it: an installer, a CPU emulator, or Wine."""

import re

from blastcell.behaviour._processes import Task
from blastcell.behaviour._steps import Step

EMULATOR = re.compile(r"/usr/bin/qemu-\w+-static")
WINE = re.compile(r"/usr/lib/wine/wine(64)?(-preloader)?")
# What an installer starts for its own ends. Anything else that it starts is a hook of the package.
_HELPERS = re.compile(r"/usr/s?bin/(dpkg-(deb|split|query)|tar|rm|gzip|bzip2|xz|zstd|uname)")
_CHANGES = {"create", "write", "truncate", "delete", "rename", "link", "symlink", "mkdir"}
_NETWORK = {"connect", "send", "bind", "listen", "accept"}
_INSTALLED_TO = re.compile(
    r"/(usr/(?!lib/systemd/|lib/udev/|(lib/[\w-]+/)?security/)|opt/|tmp/|dev/|var/(lib|log|cache)/)"
    r"|/(root|home/[^/]+)/(incoming|\.npm|\.cache|\.local)(/|$)|/(usr|opt|tmp)$|.*\.dpkg-(new|tmp)$"
)
_BUILD_FOLDER = re.compile(r"/tmp/pip-[\w-]+(/|$)")
_EMULATOR_FILES = re.compile(
    r"/etc/qemu-binfmt/|/usr/[\w-]+-linux-gnu\w*/|/proc/(sys/vm/(mmap_min_addr|overcommit_memory)|\d+/maps)$"
    r"|/sys/(devices/system/cpu|kernel/mm)/|/usr/bin/qemu-|/memfd:qemu-open|/etc/qemu/|/usr/(local/)?(lib|etc)/"
)
_WINE_FILES = re.compile(
    r"/(usr|proc|sys|dev|run|var/cache|tmp/\.wine-\d+|tmp/wine-\w+)(/|$)|/etc/(?!shadow|ssh/|cron|sudoers)|/memfd:"
    r"|/home/[^/]+/\.(cache|config|local/share|fonts)(/fontconfig|/wine|$)|/home/[^/]+/\.wine(/(?!drive_c/)|$)"
)
_WINDOWS_FOLDER = re.compile(r"/home/[^/]+/\.wine/drive_c/windows/", re.IGNORECASE)


def is_helper(path: str) -> bool:
    return bool(_HELPERS.fullmatch(path))


def is_scaffolding(task: Task, step: Step) -> bool:
    """Whether a step is left out of the events."""
    action, subject = step.action, step.subject
    if task.is_tool:
        if action in _CHANGES:
            return bool(_INSTALLED_TO.match(subject))
        return action not in _NETWORK or subject.startswith("unix") or task.phase == "fetch"
    if task.phase in ("install", "dependencies") and action != "exec" and _BUILD_FOLDER.match(subject):
        return True
    if task.runner == "qemu":
        if action in ("open", "read", "list", "find"):
            return subject == task.path or bool(_EMULATOR_FILES.match(subject))
        return action in ("map_exec", "thread") or (action == "memfd" and subject == "qemu-open")
    if task.runner == "wine":
        if action == "read":
            return subject == task.path or bool(_WINE_FILES.match(subject) or _WINDOWS_FOLDER.match(subject))
        if action in _CHANGES:
            return bool(_WINE_FILES.match(subject))
        return action not in (*_NETWORK, "sleep", "exit", "tamper") or subject.startswith(("unix", "netlink"))
    return False
