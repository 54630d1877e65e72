"""An installer's own work, told by what it is. Whatever else it does, it does because the package says so."""

import re

from blastcell.behaviour._processes import Task
from blastcell.behaviour._steps import Step

# What an installer starts for its own ends. Anything else that it starts is a hook of the package.
_HELPERS = re.compile(r"/usr/s?bin/(dpkg-(deb|split|query)|tar|rm|gzip|bzip2|xz|zstd|uname|lsb_release|getopt|cut|tr)")
_HOME = r"/(root|home/[^/]+)"
_BUILD_FOLDER = re.compile(r"/tmp/pip-[\w-]+(/|$)")
# Its database, logs, caches and temporary files.
_BOOKKEEPING = re.compile(
    r"/var/lib/dpkg/|/var/log/dpkg\.log$|/dev/(null|tty|pts/)|/tmp/(pip-|dpkg-deb\.|\w{8}$|tmp\w{8}(/|$))"
    rf"|{_HOME}/(\.npm|\.cache)(/|$)|.*\.dpkg-(new|tmp)(/|$)"
)
# Where a package's own files belong, and nothing runs them unasked.
_OWN_TREE = re.compile(
    rf"(/usr/local|{_HOME}/\.local)/lib/python[\d.]+/(site|dist)-packages/(?!(site|user)customize)"
    rf"|{_HOME}/incoming/|/usr/share/(doc|man|info|locale|licenses|lintian)/"
)
_STAGED = ".dpkg-new"
_CHANGES = {"create", "write", "truncate", "delete", "rename", "link", "symlink"}
_NETWORK = {"connect", "send", "bind", "listen", "accept"}
_USES = {"read", "script", "map_exec", "chmod", "rename"}
_SET_ID = 0o6000


def is_helper(path: str) -> bool:
    return bool(_HELPERS.fullmatch(path))


def _sets_id_bit(step: Step) -> bool:
    details = step.details or {}
    return step.action == "chmod" and details["kind"] == "file" and bool(int(details["mode"], 8) & _SET_ID)


def as_the_package_meant(step: Step) -> Step:
    """dpkg sets a file's mode while it still has a temporary name."""
    return step._replace(subject=step.subject.removesuffix(_STAGED)) if _sets_id_bit(step) else step


def replaced_by(step: Step) -> str | None:
    """The file that was already there, if this step shows that an installer is replacing it.

    dpkg first links it to a backup name. pip deletes it, or opens it to be overwritten.
    """
    if step.action == "link" and step.subject.endswith(".dpkg-tmp"):
        return (step.details or {})["from"]
    return step.subject if step.action in ("delete", "truncate") else None


def is_installers_own(task: Task, step: Step) -> bool:
    """For a step of the installer itself."""
    if _sets_id_bit(step):
        return False
    if step.action in _CHANGES:
        return bool(_BOOKKEEPING.match(step.subject) or _OWN_TREE.match(step.subject))
    return step.action not in _NETWORK or step.subject.startswith("unix") or task.phase == "fetch"


def is_building(task: Task, step: Step, origin: str) -> bool:
    """A build copies the package's files about in its folder. What it downloads there, and running that, is seen."""
    in_its_folder = task.phase in ("install", "dependencies") and _BUILD_FOLDER.match(step.subject)
    if not in_its_folder or step.action == "exec" or _sets_id_bit(step):
        return False
    if step.action in ("create", "write"):
        return not task.online
    return origin != "downloaded" or step.action not in _USES
