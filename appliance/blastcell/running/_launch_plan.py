"""Where the sample goes in the guest, and the commands that start it."""

import posixpath
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from blastcell.config._profiles import PROFILES, USER_ID, Profile
from blastcell.model._evidence import Bait, Command
from blastcell.model._intake import Identity
from blastcell.model._job import Options
from blastcell.model._launchers import CHORES, LAUNCHERS, PACKAGE_LAUNCHERS

_PLAIN_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,99}")
_FETCH = ("/usr/bin/curl", "--fail", "--silent", "--show-error", "--globoff", "--output")
_FOR_WINE = {"WINEDEBUG": "-all,err+module", "WINEDLLOVERRIDES": "mscoree,mshtml="}


class LaunchPlan(Struct, frozen=True):
    """`commands` run one after another. `beside` holds further files, by their path in the guest."""

    path: str
    commands: tuple[Command, ...]
    folder: str
    uid: int
    environment: dict[str, str]
    timeout: float = 120
    cut_sleeps: bool = False
    beside: dict[str, Path] = {}
    wine_log: str = ""


class Placing(Struct, frozen=True):
    """The sample's name and the files that go with it, all relative to one folder."""

    name: str
    beside: Mapping[str, Path] = {}
    attached: Mapping[str, Path] = {}
    url: str = ""  # The guest fetches it from there.


def guest_name(name: str) -> str:
    """Some samples look at their own name, so a plain one is kept. json.py would shadow the module that it imports."""
    plain = _PLAIN_NAME.fullmatch(name) and name.removesuffix(".py") not in sys.stdlib_module_names
    return name if plain else "program"


def login_environment(profile: Profile, uid: int, bait: Bait) -> dict[str, str]:
    user = profile.user if uid else "root"
    return {
        "HOME": f"/home/{user}" if uid else "/root",
        "USER": user,
        "LOGNAME": user,
        "SHELL": "/bin/bash",
        "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "LANG": "C.UTF-8",
        "TERM": "xterm",
        # Or Python's output is lost when the run ends at its timeout.
        "PYTHONUNBUFFERED": "1",
        **(_FOR_WINE if profile.wine_log else {}),
        **bait.variables,
    }


def incoming(profile: Profile) -> str:
    return f"/home/{profile.user}/incoming"


def _file_name(name: str, identity: Identity, launcher: str) -> str:
    if launcher == "pip" and identity.file_name:
        return posixpath.join(posixpath.dirname(name), identity.file_name)
    suffix = LAUNCHERS[launcher].suffix
    has_it = (name.lower() if LAUNCHERS[launcher].profile == "wine" else name).endswith(suffix)
    return name if has_it else name + suffix


def _operands(launcher: str, identity: Identity, path: str, args: tuple[str, ...]) -> tuple[str, ...]:
    if LAUNCHERS[launcher].profile != "wine":
        return (*identity.flags, path, *args)
    path = "C:" + path.partition("/drive_c")[2].replace("/", "\\")
    if launcher.startswith("dll"):  # The first argument names the export.
        return (f"{path},{args[0] if args else identity.entry or 'DllMain'}", *args[1:])
    return (path, *args)


def _through_env(identity: Identity, environment: Mapping[str, str]) -> tuple[str, ...]:
    """`env -S` puts a variable's value in the place of ${NAME}."""
    words = [re.sub(r"\$\{(\w+)\}", lambda name: environment.get(name[1], ""), word) for word in identity.env]
    return ("/usr/bin/env", *words) if words else ()


def plan_launch(placing: Placing, identity: Identity, options: Options, profile: Profile, bait: Bait) -> LaunchPlan:
    name = identity.launcher or "elf"
    launcher, base, uid = LAUNCHERS[name], incoming(profile), USER_ID * (options.user == "user")
    if launcher.profile == "wine":  # Wine lets only the owner use its drive. Windows programs see an administrator.
        base, uid = f"/home/{profile.user}/.wine/drive_c/users/{profile.user}/Downloads", USER_ID
    path = f"{base}/{_file_name(placing.name, identity, name)}"
    folder = posixpath.dirname(path)
    attached = {f"{folder}/{one}": content for one, content in placing.attached.items()}
    beside = {f"{base}/{one}": content for one, content in placing.beside.items()} | attached
    if launcher.chore:
        beside[f"{CHORES}/{launcher.chore}"] = PROFILES / "chores" / launcher.chore
    beside.pop(path, None)

    environment = login_environment(profile, uid, bait)
    if name in PACKAGE_LAUNCHERS:
        main = Command("listing", (*launcher.argv, path, *attached), path, role="lister", check="succeeds")
    elif name == "module":
        main = Command("load", (*launcher.argv, path, *options.args), path, role="tool", check="succeeds")
    else:
        operands = _operands(name, identity, path, options.args)
        main = Command("sample", (*_through_env(identity, environment), *launcher.argv, *operands), path)
    fetch = Command("fetch", (*_FETCH, path, "--url", placing.url), path, role="tool", check="succeeds")
    commands = (fetch, main) if placing.url else (main,)
    cut_sleeps = options.sleeps == "cut"
    return LaunchPlan(path, commands, folder, uid, environment, options.timeout, cut_sleeps, beside, profile.wine_log)
