"""The base class of the kinds that are opened on the desktop's screen."""

import re
from dataclasses import dataclass

from blastcell.config.profiles import DESKTOP, USER_ID
from blastcell.model.evidence import CommandNote, Decoys
from blastcell.model.guest.visit import TYPED_PASSWORD
from blastcell.model.job import Options
from blastcell.model.steps import NETWORK_ACTIONS, Actor, Step
from blastcell.platforms.kind import Kind, Sign, Start

PYTHON = "/usr/local/lib/desktop/python"
VISIT = (PYTHON, "-ES", "/usr/local/lib/desktop/visit.py")
_LOGIN_NAME = "accounts@corp.example"
# What the programs that show documents touch for themselves.
_CHANGES = {"create", "write", "truncate", "delete", "rename", "link", "symlink", "mkdir", "chmod", "times"}
_OWN_FILES = re.compile(
    r"/tmp/(lu\w+\.tmp|OSL_PIPE)|/home/[^/]+/\.(config$|config/libreoffice|cache)(/|$)|/(dev|proc|var/cache/fontconfig)/"
    r"|/memfd:|/SYSV|/\[eventfd\]"
)
_OWN_READS = re.compile(
    r"/(usr|sys|run|var/lib/libreoffice|var/spool/libreoffice)/|/home/[^/]+/(incoming/|\..*/profiles\.ini$)"
    r"|/etc/(fonts|libreoffice|ssl|cups|ld\.so|localtime|timezone|nsswitch|passwd$|hosts?\b|resolv|gai|paper|gcrypt|gnutls)"
)


@dataclass(frozen=True, kw_only=True)
class Visited(Kind):
    """A kind whose command acts as the victim. The sample's activity is that of the program that displays it."""

    profile: str | None = DESKTOP
    sign: Sign | None = "opened"
    viewer: str = ""  # the path of that program, if it is traced

    def uid(self, options: Options) -> int:
        """Run as the ordinary user, who owns the screen."""
        return USER_ID

    def variables(self, options: Options, decoys: Decoys) -> dict[str, str]:
        password = next((secret.value for secret in decoys.secrets if secret.kind == TYPED_PASSWORD), "")
        return {"LOGIN": f"{_LOGIN_NAME}:{password}", "SLEEPS": options.sleeps}

    def first_command(self, start: Start) -> CommandNote:
        target = start.url if start.url and self.opens_urls else start.path
        return CommandNote("sample", (*self.argv, target), start.path, role="visit")

    def owns(self, actor: Actor, step: Step, origin: str) -> bool:
        """Hide the viewer's routine work. Touching other files, starting programs and using the network still count."""
        if actor.path != self.viewer:
            return False
        if step.action in _CHANGES:
            return bool(_OWN_FILES.match(step.subject))
        if step.action == "read":
            return bool(_OWN_FILES.match(step.subject) or _OWN_READS.match(step.subject))
        if step.action in NETWORK_ACTIONS:
            return step.subject.startswith(("unix", "netlink")) or step.subject.endswith(
                ":631"
            )  # It looks for printers.
        return step.action != "tamper"
