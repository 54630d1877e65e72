"""Where the programs and libraries that Blastcell stands on are: the host's, or those that a bundle brought."""

import sys
from pathlib import Path

_OWN = Path(sys.prefix) / "userland"


def system_path(path: str) -> Path:
    """Where a file of Debian's is, seen from outside a jail. Inside one, it is at `path` either way."""
    return _OWN / path.lstrip("/") if _OWN.is_dir() else Path(path)


def system_program(path: str) -> list[str]:
    """The command that starts one of Debian's programs, outside a jail."""
    return [str(_OWN.parent / "bin/in-userland"), path] if _OWN.is_dir() else [path]


def library_environment() -> dict[str, str]:
    """For libraries that read their data as they are loaded, before a jail has put it in its usual place."""
    return {"MAGIC": str(system_path("/usr/lib/file/magic.mgc"))} if _OWN.is_dir() else {}
