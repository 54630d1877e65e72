"""What any run needs from its host, be it an analysis or a session."""

import socket
from dataclasses import dataclass

from blastcell.config.settings import Home, Limits, Settings
from blastcell.confinement.jobs import Jails
from blastcell.evidence.folders import Folders
from blastcell.running._written_files import Sift


@dataclass(frozen=True)
class Equipment:
    """`sift` scans content that is too much to keep. It is the only use that a run has for the rules."""

    home: Home
    settings: Settings
    jails: Jails
    folders: Folders
    sift: Sift
    desktops: frozenset[str] = frozenset()  # the profiles that are ready to run, and have a screen
    relay: socket.socket | None = None  # Only the service has one.

    @property
    def limits(self) -> Limits:
        return self.settings.limits
