"""Planning how a sample is started in the Debian guest."""

import posixpath
import re
from collections.abc import Mapping

from blastcell.config.profiles import Profile, guest_script
from blastcell.guest.debian.provisioning import TRUSTED
from blastcell.guest.launch_plan import LaunchPlan, SampleFiles
from blastcell.model.evidence import TOOL_ARGUMENT, CommandNote, Decoys
from blastcell.model.guest.frames import TriggerFlags
from blastcell.model.intake import Identity
from blastcell.model.job import Options
from blastcell.platforms.kind import GUEST_SCRIPTS, Kind, Start
from blastcell.platforms.systems import system_of

_FETCH = ("/usr/bin/curl", "--fail", "--silent", "--show-error", "--globoff", "--output")


def login_environment(profile: Profile, uid: int, decoys: Decoys) -> dict[str, str]:
    """Return the environment that a sample or a session's command starts with, including the decoy variables."""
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
        **decoys.variables,
    }


def _through_env(identity: Identity, environment: Mapping[str, str]) -> tuple[str, ...]:
    """Build the `env` command that a #! line asks for, and expand ${NAME} as `env -S` does."""
    words = [re.sub(r"\$\{(\w+)\}", lambda name: environment.get(name[1], ""), word) for word in identity.env]
    return ("/usr/bin/env", *words) if words else ()


def _trigger_flags(options: Options, profile: Profile) -> TriggerFlags:
    """Choose the agent's triggers. Clocks must not be skipped in a guest with untraced programs, such as a browser."""
    if profile.wine_log or profile.screen:
        return TriggerFlags.CUT_SLEEPS if options.sleeps == "cut" else TriggerFlags.NONE
    cuts = TriggerFlags.CUT_SLEEPS | TriggerFlags.CUT_WAITS if options.sleeps == "cut" else TriggerFlags.NONE
    return cuts | TriggerFlags.TELL_OF_PORTS


def _decoys_for_tools(decoys: Decoys, folder: str) -> dict[str, str]:
    """Return the variables that give guest scripts a decoy argument for tools, and a working folder."""
    argument = next((one.value for one in decoys.identity if one.kind == TOOL_ARGUMENT), "")
    return {"TICKET": argument, "PROJECT_DIR": folder}


def plan_launch(
    kind: Kind, files: SampleFiles, identity: Identity, options: Options, profile: Profile, decoys: Decoys
) -> LaunchPlan:
    base = kind.folder(profile)
    path = f"{base}/{kind.file_name(files.name, identity)}"
    folder = posixpath.dirname(path)
    attached = {f"{folder}/{one}": content for one, content in files.attached.items()}
    beside = {f"{base}/{one}": content for one, content in files.beside.items()} | attached
    system = system_of(profile)
    beside |= {f"{GUEST_SCRIPTS}/{name}": guest_script(name) for name in (*kind.guest_scripts, *system.guest_scripts)}
    beside.pop(path, None)

    uid = kind.uid(options)
    environment = login_environment(profile, uid, decoys)
    start = Start(path, identity, options.args, tuple(attached), _through_env(identity, environment), files.url)
    first = kind.first_command(start)
    commands = (first, *kind.later_commands(start))
    environment |= kind.variables(options, decoys)
    environment |= _decoys_for_tools(decoys, folder) if kind.calls_tools else {}
    is_fetched = bool(files.url) and not kind.opens_urls
    fetch = CommandNote("fetch", (*_FETCH, path, "--url", files.url), path, role="tool", check="succeeds")
    return LaunchPlan(
        path=path,
        commands=(fetch, *commands) if is_fetched else commands,
        folder=folder,
        uid=uid,
        environment=environment,
        timeout=options.timeout,
        trigger_flags=_trigger_flags(options, profile),
        beside=beside,
        log_command=system.log_command,
        companion=None if any(one.role == "visit" for one in commands) else system.companion,
        callers=kind.callers(start),
        attached=tuple(one for one in attached if one != path),
    )
