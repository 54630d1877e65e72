"""The list of guest back ends. A profile names its own with the key `backend`."""

from blastcell.config.profiles import load_profile
from blastcell.config.settings import Home
from blastcell.guest.backend import GuestBackend, ImageFolders
from blastcell.guest.debian.backend import DebianBackend
from blastcell.model.errors import BadInputError

BACKENDS: dict[str, GuestBackend] = {"debian": DebianBackend()}


def backend_named(name: str) -> GuestBackend:
    if name not in BACKENDS:
        raise BadInputError(f"There is no guest back end named {name}. Choose one of: {', '.join(BACKENDS)}.")
    return BACKENDS[name]


def image_folders(home: Home, profile: str) -> ImageFolders:
    """Return where a profile's image and agent are, or will be once they are built."""
    return backend_named(load_profile(home, profile).backend).image_folders(home, profile)
