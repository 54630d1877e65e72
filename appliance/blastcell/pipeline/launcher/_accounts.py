"""The service accounts, their folders, and stepping down from root into one of them."""

import os
import pwd
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from blastcell.config._settings import Home
from blastcell.model._errors import ApplianceError, BadInputError
from blastcell.pipeline.launcher import _kernel as kernel
from blastcell.pipeline.launcher._jail import Share, enter_jail

SERVICE, WEB = "blastcell", "blastcell-web"


def _account(name: str) -> pwd.struct_passwd:
    try:
        return pwd.getpwnam(name)
    except KeyError:
        group = ["--user-group"] if name == SERVICE else ["--gid", SERVICE]
        command = ["/usr/sbin/useradd", "--system", "--home-dir=/nonexistent", "--shell=/usr/sbin/nologin"]
        done = subprocess.run([*command, *group, name], capture_output=True, text=True, check=False)
    try:
        return pwd.getpwnam(name)  # Another Blastcell may have made it first.
    except KeyError:
        raise ApplianceError(f"Could not create the account {name}: {done.stderr.strip()}") from None


def service_ids() -> tuple[int, int]:
    account = _account(SERVICE)
    return account.pw_uid, account.pw_gid


def prepare_home(home: Home) -> None:
    if os.geteuid():
        raise BadInputError("This command builds confined processes, which needs root. Run it with sudo.")
    owner = service_ids()
    _account(WEB)
    try:
        for folder in (home.store, home.rules, home.sockets):
            folder.mkdir(parents=True, exist_ok=True)
            os.chown(folder, *owner)
            folder.chmod(0o2770)
    except OSError as error:
        raise BadInputError(f"Cannot use {home.path} as BLASTCELL_HOME: {error.strerror}.") from error


def step_down(home: Home, name: str = SERVICE, more: Sequence[Share] = ()) -> None:
    """From here on this process is unprivileged, and sees nothing of the host but system files and the data."""
    account = _account(name)
    shares = [Share(folder, folder, writable=True) for folder in (home.store, home.rules, home.sockets)]
    shares += [Share(home.profiles, home.profiles)] * home.profiles.is_dir()
    enter_jail(account.pw_uid, account.pw_gid, [*shares, *more], {Path("/var/tmp"): 256})
    kernel.become(account.pw_uid, account.pw_gid)
    os.environ["TMPDIR"] = "/var/tmp"
    os.umask(0o002)


def as_service(home: Home, work: Callable[[], object]) -> None:
    """Do one thing as the service account, in a child, and stay root."""
    ours, theirs = os.pipe()

    def main() -> None:
        step_down(home)
        try:
            work()
        except (ApplianceError, BadInputError, OSError) as error:
            os.write(theirs, str(error).encode(errors="replace")[:4000])
            sys.exit(1)
        finally:
            sys.stdout.flush()

    child = kernel.fork(main)
    os.close(theirs)
    with open(ours, errors="replace") as pipe:
        reason = pipe.read()
    if os.waitpid(child, 0)[1]:
        raise ApplianceError(reason or "The store could not be opened.")
