"""Where Blastcell's own files are. In a checkout, four of its packages lie outside the main one."""

import importlib
from pathlib import Path

PACKAGES = ("blastcell", "blastcell.guest_profiles", "blastcell.manual", "blastcell.rules", "blastcell.web")


def package_folder(name: str) -> Path:
    """Return the folder of one of PACKAGES."""
    return Path(importlib.import_module(name).__path__[0])
