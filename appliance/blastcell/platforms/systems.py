"""What a profile's guest is to its samples: Linux, or a stand-in for another system."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from blastcell.config.profiles import Profile
from blastcell.model.evidence import CommandNote
from blastcell.model.steps import Step
from blastcell.platforms._desktop.visiting import ANSWERING_DIALOGS
from blastcell.platforms._windows import substitutes, wine
from blastcell.platforms._windows.layers import LAYERS, Layer, read_layer
from blastcell.platforms._windows.wine_log import WineLog


@dataclass(frozen=True)
class System:
    """A stand-in has a server that acts for its processes. `log_command` follows that server's log."""

    name: str
    environment: Mapping[str, str] = field(default_factory=dict)
    log_command: str = ""
    caveat: str = ""  # why a quiet session on it proves nothing
    companion: CommandNote | None = None  # runs beside an analysis's sample


class ServerLog(Protocol):
    """Turns the log of a stand-in's server into steps."""

    def add(self, data: bytes) -> None:
        """Take more of the log."""

    def steps(self) -> Iterator[tuple[int, Step, str]]:
        """The process, the step and the result of each request that has been answered since the last call."""


def system_of(profile: Profile) -> System:
    """What the profile's guest passes for."""
    if profile.wine_log and profile.screen:
        environment = wine.ENVIRONMENT | substitutes.ENVIRONMENT
        return System("windows", environment, profile.wine_log, wine.CAVEAT, ANSWERING_DIALOGS)
    if profile.wine_log:
        return System("windows", wine.ENVIRONMENT, profile.wine_log, wine.CAVEAT)
    return System("linux")


def is_a_layer(path: str) -> bool:
    """Whether a stand-in keeps a script there that it was given to run."""
    return path.startswith(LAYERS)


def script_layer(path: str, content: bytes) -> Layer | None:
    """What such a file holds, unless that is the interpreter's own."""
    return read_layer(path, content)


def new_server_log() -> ServerLog:
    """For one trace."""
    return WineLog()
