"""The operating system that a profile's guest presents to samples: Linux, or Windows by way of Wine."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from blastcell.config.profiles import Profile
from blastcell.model.evidence import CommandNote
from blastcell.platforms._desktop.visiting import ANSWERING_DIALOGS
from blastcell.platforms._windows import substitutes, wine
from blastcell.platforms._windows.layers import LAYERS, Layer, read_layer


@dataclass(frozen=True)
class System:
    """An operating system as samples see it. `log_command` follows the log of Wine's server, if there is one."""

    name: str
    environment: Mapping[str, str] = field(default_factory=dict)
    log_command: str = ""
    caveat: str = ""  # why a quiet session on it proves nothing
    companion: CommandNote | None = None  # runs beside an analysis's sample


def system_of(profile: Profile) -> System:
    """Return the operating system that a profile's guest presents to samples."""
    if profile.wine_log and profile.screen:
        environment = wine.ENVIRONMENT | substitutes.ENVIRONMENT
        return System("windows", environment, profile.wine_log, wine.CAVEAT, ANSWERING_DIALOGS)
    if profile.wine_log:
        return System("windows", wine.ENVIRONMENT, profile.wine_log, wine.CAVEAT)
    return System("linux")


def is_a_layer(path: str) -> bool:
    """Tell whether a substitute interpreter saves its scripts at this path."""
    return path.startswith(LAYERS)


def script_layer(path: str, content: bytes) -> Layer | None:
    """Decode such a saved script. Return None if the interpreter ran it for itself."""
    return read_layer(path, content)
