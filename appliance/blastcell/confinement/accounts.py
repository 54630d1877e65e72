"""The service accounts. Making them is safe when it is done twice at once, or was cut off halfway."""

import grp
import pwd
import subprocess
from pathlib import Path

from blastcell.evidence.locks import locked
from blastcell.model.errors import ApplianceError

SERVICE = "blastcell"  # an account, and the group that both accounts share
WEB = "blastcell-web"
_NO_LOGIN = ("--system", "--home-dir=/nonexistent", "--shell=/usr/sbin/nologin")


def _next_step() -> list[str] | None:
    """Return the next command that the accounts need, or None if they are complete."""
    try:
        group = grp.getgrnam(SERVICE)
    except KeyError:
        return ["/usr/sbin/groupadd", "--system", SERVICE]
    for name in (SERVICE, WEB):
        try:
            account = pwd.getpwnam(name)
        except KeyError:
            return ["/usr/sbin/useradd", *_NO_LOGIN, "--gid", SERVICE, name]
        if account.pw_gid != group.gr_gid:
            return ["/usr/sbin/usermod", "--gid", SERVICE, name]
    return None


def ensure_accounts() -> None:
    """Make what is missing, and put an account back into its group."""
    # useradd looks for the name before it takes its own lock, so two at once both go ahead.
    with locked(Path("/etc")):
        while step := _next_step():
            done = subprocess.run(step, capture_output=True, text=True, check=False)
            if _next_step() == step:
                raise ApplianceError(f"Could not set up the account {step[-1]}: {done.stderr.strip()}")


def service_ids() -> tuple[int, int]:
    """Return the uid and gid that own the store."""
    account = pwd.getpwnam(SERVICE)
    return account.pw_uid, account.pw_gid
