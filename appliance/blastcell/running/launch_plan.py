"""Where the sample goes in the guest, and the commands that start it."""

import posixpath
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from blastcell.config.profiles import PROFILES, Profile
from blastcell.model.evidence import TOOL_ARGUMENT, Bait, CommandNote
from blastcell.model.guest.frames import Coaxing
from blastcell.model.intake import Identity
from blastcell.model.job import Options
from blastcell.platforms.kind import CHORES, Kind, Start
from blastcell.platforms.systems import system_of
from blastcell.slot.provisioning import TRUSTED

_PLAIN_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,99}")
_FETCH = ("/usr/bin/curl", "--fail", "--silent", "--show-error", "--globoff", "--output")


class LaunchPlan(Struct, frozen=True):
    """`commands` run one after another. `beside` holds further files, by their path in the guest."""

    path: str
    commands: tuple[CommandNote, ...]
    folder: str
    uid: int
    environment: dict[str, str]
    timeout: float = 120
    coaxing: Coaxing = Coaxing.NONE
    beside: dict[str, Path] = {}
    log_command: str = ""  # for a guest whose system has a server
    companion: CommandNote | None = None  # runs, untraced, beside the commands
    callers: dict[str, tuple[str, ...]] = {}  # what speaks to a place, instead of a plain knock
    attached: tuple[str, ...] = ()  # those of `beside` that the analyst gave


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
    """The variables that a sample or a session's command starts with, bait included."""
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
        # For runtimes that bring their own list of authorities.
        **dict.fromkeys(("NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"), TRUSTED),
        **system_of(profile).environment,
        **bait.variables,
    }


def _through_env(identity: Identity, environment: Mapping[str, str]) -> tuple[str, ...]:
    """`env -S` puts a variable's value in the place of ${NAME}."""
    words = [re.sub(r"\$\{(\w+)\}", lambda name: environment.get(name[1], ""), word) for word in identity.env]
    return ("/usr/bin/env", *words) if words else ()


def _coaxing(options: Options, profile: Profile) -> Coaxing:
    """A browser, an office and Wine's server are not traced, so the sample must read the same clocks as they do."""
    if profile.wine_log or profile.screen:
        return Coaxing.CUT_SLEEPS if options.sleeps == "cut" else Coaxing.NONE
    cuts = Coaxing.CUT_SLEEPS | Coaxing.CUT_WAITS if options.sleeps == "cut" else Coaxing.NONE
    return cuts | Coaxing.TELL_OF_PORTS


def _bait_for_tools(bait: Bait, folder: str) -> dict[str, str]:
    """What a chore passes to an extension's commands or an MCP server's tools, and where it keeps their files."""
    argument = next((one.value for one in bait.identity if one.kind == TOOL_ARGUMENT), "")
    return {"TICKET": argument, "PROJECT_DIR": folder}


def plan_launch(
    kind: Kind, placing: Placing, identity: Identity, options: Options, profile: Profile, bait: Bait
) -> LaunchPlan:
    base = kind.folder(profile)
    path = f"{base}/{kind.file_name(placing.name, identity)}"
    folder = posixpath.dirname(path)
    attached = {f"{folder}/{one}": content for one, content in placing.attached.items()}
    beside = {f"{base}/{one}": content for one, content in placing.beside.items()} | attached
    beside |= {f"{CHORES}/{name}": PROFILES / "chores" / name for name in kind.chores}
    beside.pop(path, None)

    uid = kind.uid(options)
    environment = login_environment(profile, uid, bait)
    start = Start(path, identity, options.args, tuple(attached), _through_env(identity, environment), placing.url)
    first = kind.first_command(start)
    commands = (first, *kind.later_commands(start))
    environment |= kind.variables(options, bait)
    environment |= _bait_for_tools(bait, folder) if kind.calls_tools else {}
    system = system_of(profile)
    is_fetched = bool(placing.url) and not kind.opens_urls
    fetch = CommandNote("fetch", (*_FETCH, path, "--url", placing.url), path, role="tool", check="succeeds")
    return LaunchPlan(
        path=path,
        commands=(fetch, *commands) if is_fetched else commands,
        folder=folder,
        uid=uid,
        environment=environment,
        timeout=options.timeout,
        coaxing=_coaxing(options, profile),
        beside=beside,
        log_command=system.log_command,
        companion=None if any(one.role == "visit" for one in commands) else system.companion,
        callers=kind.callers(start),
        attached=tuple(one for one in attached if one != path),
    )
