"""Where the programs and libraries that Blastcell stands on are: the host's, or those that a bundle brought."""

import sys
from pathlib import Path

_OWN = Path(sys.prefix) / "userland"


def system_path(path: str) -> Path:
    """Return the path of one of Debian's files outside a jail. An installed bundle has its own copy."""
    return _OWN / path.lstrip("/") if _OWN.is_dir() else Path(path)


def system_program(path: str) -> list[str]:
    """Return the command that starts one of Debian's programs outside a jail."""
    return [str(_OWN.parent / "bin/in-userland"), path] if _OWN.is_dir() else [path]


def library_environment() -> dict[str, str]:
    """Return the variables for libraries that load their data on import, before a jail is set up."""
    return {"MAGIC": str(system_path("/usr/lib/file/magic.mgc"))} if _OWN.is_dir() else {}
