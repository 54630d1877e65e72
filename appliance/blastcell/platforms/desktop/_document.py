"""A text, a sheet or a presentation. LibreOffice opens it, with macros on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from blastcell.model import _gaps as gaps
from blastcell.model._display import some_of
from blastcell.model._intake import Identity, Sighting
from blastcell.model._report import Gap
from blastcell.model._steps import NETWORK_ACTIONS, Doer, Step
from blastcell.platforms.desktop._visiting import VISIT, Visited

_PROGRAM = "/usr/lib/libreoffice/program/soffice.bin"
_CHANGES = {"create", "write", "truncate", "delete", "rename", "link", "symlink", "mkdir", "chmod", "times"}
_OWN_FILES = re.compile(
    r"/tmp/(lu\w+\.tmp|OSL_PIPE)|/home/[^/]+/\.(config/libreoffice|cache)(/|$)|/(dev|proc|var/cache/fontconfig)/"
    r"|/memfd:|/SYSV|/\[eventfd\]"
)
_OWN_READS = re.compile(
    r"/(usr|sys|run|var/lib/libreoffice|var/spool/libreoffice)/|/home/[^/]+/incoming/"
    r"|/etc/(fonts|libreoffice|ssl|cups|ld\.so|localtime|timezone|nsswitch|passwd$|hosts?\b|resolv|gai|paper|gcrypt|gnutls)"
)


@dataclass(frozen=True, kw_only=True)
class _Document(Visited):
    def opens(self, sighting: Sighting) -> Identity | None:
        return Identity(sighting.type, self.name) if sighting.type in ("Office document", "RTF document") else None

    def doubts(self, active: Sequence[str]) -> list[Gap]:
        doubt = f"LibreOffice is not Microsoft Office, and may not have run all of this: {some_of(active)}."
        return [gaps.BEST_EFFORT.gap(doubt)] if active else []

    def owns(self, doer: Doer, step: Step, origin: str) -> bool:
        """What is left to a document is to touch other files, to start programs and to use the network."""
        if doer.path != _PROGRAM:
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


DOCUMENT = _Document(name="document", argv=(*VISIT, "document"))
