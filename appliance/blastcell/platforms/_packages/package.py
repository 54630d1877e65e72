"""The base class of packages, and the rules that tell an installer's routine work from the package's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from blastcell.model.evidence import PHASE_PLANNER, CommandNote
from blastcell.model.steps import NETWORK_ACTIONS, Actor, Step
from blastcell.platforms.images import layer_number
from blastcell.platforms.kind import GUEST_SCRIPTS, Kind, Sign, Start

HOME = r"/(root|home/[^/]+)"
_HELPERS = "tar|rm|gzip|bzip2|xz|zstd|uname|lsb_release|getopt|cut|tr"
_OWN_PATHS = rf"/dev/(null|tty|pts/)|/tmp/(\w{{8}}$|tmp\w{{8}}(/|$))|{HOME}/\.cache(/|$)|{HOME}/incoming/"
_CHANGES = {"create", "write", "truncate", "delete", "rename", "link", "symlink"}
_SET_ID = 0o6000


def planner(script: str) -> tuple[str, ...]:
    """Return the command for a phase planner in Python. It omits `site`, so that no package's .pth file runs."""
    return "/usr/bin/python3", "-BESs", f"{GUEST_SCRIPTS}/{script}"


def sets_id_bit(step: Step) -> bool:
    """Tell whether a step makes a file setuid or setgid."""
    if step.action != "chmod" or not step.details:
        return False
    return step.details["kind"] == "file" and bool(int(step.details["mode"], 8) & _SET_ID)


@dataclass(frozen=True, kw_only=True)
class Package(Kind):
    """A package. Its guest script plans the phases: installing it, and starting what was installed."""

    sign: Sign | None = "installed"
    is_an_archive: bool = True
    helpers: str = ""  # a regular expression for the programs that its installer starts for its own ends
    bookkeeping: str = ""  # the same, for how the paths of its installer's database, logs and caches begin
    own_tree: str = ""  # the same, for where a package's files belong, and nothing runs them unasked
    staged_suffix: str = (
        ""  # a regular expression for what a file's name ends in until its installer moves it into place
    )
    backup_suffix: str = ""  # of the link that its installer makes to a file before replacing that
    installs_as: str = ""  # its installer's path, if rules would take that program for the system's own

    def first_command(self, start: Start) -> CommandNote:
        argv = (*self.argv, start.path, *start.attached)
        return CommandNote("listing", argv, start.path, role=PHASE_PLANNER, check="succeeds")


class Installers:
    """The rules of all installers together, because one may start another, and a trace does not say which ran."""

    def __init__(self, kinds: Sequence[Package]) -> None:
        helpers = (_HELPERS, *(kind.helpers for kind in kinds))
        own_paths = (_OWN_PATHS, *(paths for kind in kinds for paths in (kind.bookkeeping, kind.own_tree)))
        self._helpers = re.compile(f"/usr/s?bin/({'|'.join(filter(None, helpers))})|/usr/lib/apt/apt-helper")
        self._own_paths = re.compile("|".join(filter(None, own_paths)))
        self._staged_suffixes = re.compile(f"({'|'.join(kind.staged_suffix for kind in kinds if kind.staged_suffix)})$")
        self._backup_suffixes = tuple(kind.backup_suffix for kind in kinds if kind.backup_suffix)
        self._programs = {kind.installs_as for kind in kinds if kind.installs_as}

    def is_helper(self, path: str) -> bool:
        """Tell whether an installer starts this program for its own work. Anything else is the package's hook."""
        return bool(self._helpers.fullmatch(path))

    def installs_the_sample(self, program: str, phase: str) -> bool:
        """Tell whether this is an installer at work on the sample. Its actions then count as the package's."""
        return phase == "install" and program in self._programs

    def own(self, installer: Actor, step: Step) -> bool:
        """Tell whether a step of the installer itself is its routine work."""
        if sets_id_bit(step):  # Every system has such programs, and an image is a whole system.
            return layer_number(installer.phase) is not None
        if step.action in _CHANGES:
            return bool(self._own_paths.match(step.subject))
        goes_online = step.action in NETWORK_ACTIONS and not step.subject.startswith("unix")
        is_a_preview = installer.phase == "preview" and step.subject.startswith(("tcp:127.0.0.1:", "tcp:[::1]:"))
        return not goes_online or is_a_preview or installer.phase == "fetch"

    def as_meant(self, step: Step) -> Step:
        """Give a setuid step the file's final name, since an installer may set the mode under a temporary one."""
        if sets_id_bit(step):
            step = step._replace(subject=self._staged_suffixes.sub("", step.subject))
        return step

    def replaced_by(self, step: Step) -> str | None:
        """Return the path of an existing file if this step shows an installer replacing it."""
        if step.action == "link" and step.subject.endswith(self._backup_suffixes):
            return (step.details or {})["from"]
        return step.subject if step.action in ("delete", "truncate") else None
