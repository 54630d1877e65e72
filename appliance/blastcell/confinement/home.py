"""Making the data folder ready for the service accounts."""

import grp
import os
import pwd
from pathlib import Path

from blastcell.config.settings import Home
from blastcell.confinement.accounts import ensure_accounts, service_ids
from blastcell.model.errors import BadInputError


def _is_orphan(name: str | Path, folder_fd: int | None = None) -> bool:
    """Whether its owner or its group no longer exists, as after the accounts were made again."""
    try:
        facts = os.lstat(name, dir_fd=folder_fd)
        pwd.getpwuid(facts.st_uid)
        grp.getgrgid(facts.st_gid)
    except KeyError:
        return True
    except FileNotFoundError:
        return False
    return False


def _adopt_orphans(folder: Path) -> None:
    """From the leaves up, so that a repair that is cut off still shows at the top and is done again."""
    if not any(map(_is_orphan, folder.iterdir())):
        return
    for _, folders, files, fd in os.fwalk(folder, topdown=False):
        for name in (*files, *folders):
            if _is_orphan(name, fd):
                os.chown(name, *service_ids(), dir_fd=fd, follow_symlinks=False)


def prepare_home(home: Home) -> None:
    """Make or mend the accounts and their folders. Needs root."""
    if os.geteuid():
        raise BadInputError("This command builds confined processes, which needs root. Run it with sudo.")
    ensure_accounts()
    try:
        for folder in (home.store, home.rules, home.sockets):
            folder.mkdir(parents=True, exist_ok=True)
            os.chown(folder, *service_ids())
            folder.chmod(0o2770)
            _adopt_orphans(folder)
    except OSError as error:
        raise BadInputError(f"Cannot use {home.path} as BLASTCELL_HOME: {error.strerror}.") from error


def refuse_on_a_worker(home: Home) -> None:
    """For a command that would make a database."""
    if home.invitation.exists():
        raise BadInputError("This host is a worker, which holds no database. Run that on the main host.")
