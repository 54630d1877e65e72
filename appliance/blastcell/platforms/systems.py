"""The operating system that a profile's guest presents to samples: Linux, or Windows by way of Wine."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from blastcell.config.profiles import Profile
from blastcell.model.evidence import CommandNote
from blastcell.platforms._desktop.visiting import PYTHON
from blastcell.platforms._windows import wine
from blastcell.platforms._windows.layers import LAYERS, Layer, read_layer
from blastcell.platforms.kind import GUEST_SCRIPTS

_WIZARD = CommandNote("sample", (PYTHON, "-BES", f"{GUEST_SCRIPTS}/wizard.py"), role="visit", check="nothing")
_WIZARD_SCRIPTS = ("wizard.py", "wizard_pages.py")


@dataclass(frozen=True)
class System:
    """An operating system as samples see it. `log_command` follows the log of Wine's server, if there is one."""

    name: str
    environment: Mapping[str, str] = field(default_factory=dict)
    log_command: str = ""
    caveat: str = ""  # why a quiet session on it proves nothing
    companion: CommandNote | None = None  # runs beside an analysis's sample
    guest_scripts: tuple[str, ...] = ()  # that the companion needs


def system_of(profile: Profile) -> System:
    """Return the operating system that a profile's guest presents to samples."""
    if profile.wine_log:
        return System("windows", wine.ENVIRONMENT, profile.wine_log, wine.CAVEAT, _WIZARD, _WIZARD_SCRIPTS)
    return System("linux")


def is_a_layer(path: str) -> bool:
    """Tell whether a substitute interpreter saves its scripts at this path."""
    return path.startswith(LAYERS)


def script_layer(path: str, content: bytes) -> Layer | None:
    """Decode such a saved script. Return None if the interpreter ran it for itself."""
    return read_layer(path, content)
