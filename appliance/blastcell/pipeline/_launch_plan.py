"""Where the sample goes in the guest, and the command that starts it."""

import re
import sys

from msgspec import Struct

from blastcell.config._profiles import USER_ID, Profile
from blastcell.model._evidence import Bait
from blastcell.model._job import Options

_PLAIN_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,99}")


class LaunchPlan(Struct, frozen=True):
    path: str
    argv: tuple[str, ...]
    folder: str
    uid: int
    environment: dict[str, str]
    timeout: float = 120
    cut_sleeps: bool = False


def guest_name(name: str) -> str:
    """Some samples look at their own name, so a plain one is kept. json.py would shadow the module that it imports."""
    plain = _PLAIN_NAME.fullmatch(name) and name.removesuffix(".py") not in sys.stdlib_module_names
    return name if plain else "program"


def plan_launch(name: str, launcher: tuple[str, ...], options: Options, profile: Profile, bait: Bait) -> LaunchPlan:
    user = "root" if options.user == "root" else profile.user
    folder = f"/home/{profile.user}/incoming"
    path = f"{folder}/{guest_name(name)}"
    environment = {
        "HOME": "/root" if user == "root" else f"/home/{user}",
        "USER": user,
        "LOGNAME": user,
        "SHELL": "/bin/bash",
        "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "LANG": "C.UTF-8",
        "TERM": "xterm",
        # Or Python's output is lost when the run ends at its timeout.
        "PYTHONUNBUFFERED": "1",
        **bait.variables,
    }
    argv, uid = (*launcher, path, *options.args), 0 if user == "root" else USER_ID
    return LaunchPlan(path, argv, folder, uid, environment, options.timeout, options.sleeps == "cut")
