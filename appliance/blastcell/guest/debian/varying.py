"""Making the Debian guest, and the plan for a run in it, into those of a variation.

A variation's values come from a sample. They reach the guest's shell only in quotes, and a step that fails is passed
over: the code that it was meant to wake then stays dormant.
"""

import io
import json
import posixpath
import secrets
from collections.abc import Iterator
from shlex import quote

from msgspec.structs import replace

from blastcell.config.profiles import guest_script
from blastcell.guest.agent import Agent
from blastcell.guest.launch_plan import LaunchPlan
from blastcell.model.code import PLANTED_SECRET, Start, Variation
from blastcell.model.evidence import PHASE_PLANNER, CommandNote, Decoys, Secret
from blastcell.platforms.kind import GUEST_SCRIPTS

_HOOKS = f"{GUEST_SCRIPTS}/varied"
_HOOK_FILES = ("sitecustomize.py", "varied.js", "varied.pm", "varied.rb", "varied.sh")
_LOADING_THE_HOOKS = {
    "PYTHONPATH": _HOOKS,
    "NODE_OPTIONS": f"--require {_HOOKS}/varied.js",
    "PERL5OPT": f"-I{_HOOKS} -Mvaried",
    "RUBYOPT": f"-r{_HOOKS}/varied.rb",
}
_STARTING_FILES = ("steps.py", "start_steps.py", *(f"call_function.{end}" for end in ("py", "js", "pl", "rb", "php")))
_UNAME = {"windows": "MINGW64_NT-10.0", "macos": "Darwin"}
_WINDOWS_FOLDERS = {"APPDATA": "AppData/Roaming", "LOCALAPPDATA": "AppData/Local", "TEMP": "AppData/Local/Temp"}
# It turns each number of its input into a copy of the first processor's entry.
_AS_PROCESSORS = r"""{
    entry=$(sed '1d; /^$/q' /proc/cpuinfo)
    while read -r number; do printf 'processor\t: %s\n%s\n\n' "$number" "$entry"; done
}"""
_KIB_IN_A_GIB = 1 << 20


def _in_guest(path: str, plan: LaunchPlan) -> str:
    """Make a path from the source absolute, as the sample would."""
    from_home = plan.environment["HOME"] + path[1:] if path.startswith("~") else path
    return posixpath.normpath(posixpath.join(plan.folder, from_home))


def _new_secrets(variation: Variation, plan: LaunchPlan, decoys: Decoys) -> list[Secret]:
    """Make a decoy for each file and variable that the variation asks for, unless the guest has one there."""
    paths = [
        *(_in_guest(path, plan) for path in variation.secret_files),
        *(f"${name}" for name in variation.secret_variables),
    ]
    taken = [secret.path for secret in decoys.secrets]
    lacking = (path for path in paths if not any(one == path or one.startswith(f"{path}/") for one in taken))
    return [Secret(PLANTED_SECRET, path, secrets.token_hex(18)) for path in lacking]


def _covering(path: str, command: str) -> str:
    """Return a command that covers one of the kernel's files with the output of another command."""
    copy = f"/run/{path.replace('/', '-')}"
    return f"{{ {command}; }} > {copy} && mount --bind {copy} {path}"


def _program(name: str, script: str) -> str:
    path = quote(f"/usr/local/bin/{name}")
    return f"printf '#!/bin/sh\\n%s\\n' {quote(script)} > {path} && chmod 755 {path}"


def _of_the_machine(variation: Variation, plan: LaunchPlan) -> Iterator[str]:
    if name := quote(variation.host_name) if variation.host_name else "":
        yield f"hostname {name}; echo {name} > /etc/hostname; echo 127.0.1.1 {name} >> /etc/hosts"
    if variation.user:  # The first line for a uid gives its name.
        entry = f"{variation.user}:x:{plan.uid}:{plan.uid}::{plan.environment['HOME']}:/bin/bash"
        yield f"sed -i {quote(f'1i {entry}')} /etc/passwd"
    if variation.locale:
        yield f"ln -s C.utf8 {quote(f'/usr/lib/locale/{variation.locale}.utf8')}"
    if variation.platform:
        yield _program("uname", f'/usr/bin/uname "$@" | sed s/Linux/{_UNAME[variation.platform]}/')
    if count := variation.processors:
        yield from (
            _covering(f"/sys/devices/system/cpu/{name}", f"echo 0-{count - 1}") for name in ("online", "possible")
        )
        yield _covering("/proc/cpuinfo", f"seq 0 {count - 1} | {_AS_PROCESSORS}")
    if variation.memory_gib:
        yield _covering("/proc/meminfo", f"sed '1s/[0-9][0-9]*/{variation.memory_gib * _KIB_IN_A_GIB}/' /proc/meminfo")
    yield from (f"command -v {quote(name)} || {{ {_program(name, 'exit 0')}; }}" for name in variation.programs)


def _of_files(variation: Variation, plan: LaunchPlan, planted: list[Secret]) -> Iterator[str]:
    files = [secret for secret in planted if not secret.path.startswith("$")]
    folders = [*(_in_guest(path, plan) for path in variation.folders), *(posixpath.dirname(one.path) for one in files)]
    if variation.platform == "windows":
        folders += (_in_guest(f"~/{folder}", plan) for folder in _WINDOWS_FOLDERS.values())
    yield from (f"[ -e {quote(folder)} ] || install -d -o {plan.uid} {quote(folder)}" for folder in folders)
    yield from (f"[ -e {quote(one.path)} ] || echo {one.value} > {quote(one.path)}" for one in files)


def _environment(variation: Variation, plan: LaunchPlan, planted: list[Secret]) -> dict[str, str]:
    home = plan.environment["HOME"]
    added = {secret.path[1:]: secret.value for secret in planted if secret.path.startswith("$")}
    if variation.host_name:
        added |= dict.fromkeys(("HOSTNAME", "COMPUTERNAME"), variation.host_name)
    if variation.user:
        added |= dict.fromkeys(("USER", "LOGNAME", "USERNAME"), variation.user)
    if variation.locale:
        added |= {"LANG": f"{variation.locale}.UTF-8", "LANGUAGE": variation.locale}
    if variation.platform:
        added |= {
            "VARIED_PLATFORM": variation.platform,
            "OSTYPE": "darwin23" if variation.platform == "macos" else "msys",
        }
    if variation.platform == "windows":
        added |= {name: f"{home}/{folder}" for name, folder in _WINDOWS_FOLDERS.items()}
        added |= {"USERPROFILE": home, "OS": "Windows_NT"}
    if variation.processors:  # nproc goes by the second.
        added |= dict.fromkeys(("VARIED_PROCESSORS", "OMP_NUM_THREADS"), str(variation.processors))
    if variation.draw:
        added |= {
            "VARIED_DRAW": str(variation.draw[0]),
            "VARIED_NUMBER": str(variation.draw[1]),
            "BASH_ENV": f"{_HOOKS}/varied.sh",
        }
    if _needs_hooks(variation):
        added |= _LOADING_THE_HOOKS
    kept = {name: value for name, value in plan.environment.items() if name not in variation.unset_variables}
    return kept | added | variation.variables


def _needs_hooks(variation: Variation) -> bool:
    return bool(variation.platform or variation.processors or variation.draw)


def _starting(start: Start, variation: Variation) -> CommandNote:
    file = start.file
    facts = (
        file.language,
        file.path.replace("\0", ""),
        file.sha256,
        str(variation.starts),
        start.function.replace("\0", ""),
    )
    argv = ("/usr/bin/python3", "-BESs", f"{GUEST_SCRIPTS}/start_steps.py", *facts, *(variation.args or ()))
    return CommandNote("listing", argv, role=PHASE_PLANNER, check="succeeds")


def _varied_plan(plan: LaunchPlan, variation: Variation, planted: list[Secret]) -> LaunchPlan:
    scripts = {f"{_HOOKS}/{name}": name for name in _HOOK_FILES if _needs_hooks(variation)}
    commands = plan.commands
    first = commands[0]
    if variation.start:
        scripts |= {f"{GUEST_SCRIPTS}/{name}": name for name in _STARTING_FILES}
    elif first.role == "sample":
        commands = (*[first] * variation.starts, *commands[1:])
    if first.role == "visit" and (variation.gestures or variation.keys):
        script = f"{GUEST_SCRIPTS}/gesture_visit.py"
        scripts[script] = posixpath.basename(script)
        interpreter = first.argv[:2]
        argv = (*interpreter, script, json.dumps(variation.gestures), json.dumps(variation.keys), first.argv[-1])
        commands = (replace(first, argv=argv), *commands[1:])
    return replace(
        plan,
        commands=commands,
        last_command=_starting(variation.start, variation) if variation.start else None,
        environment=_environment(variation, plan, planted),
        beside=plan.beside | {path: guest_script(name) for path, name in scripts.items()},
        time=variation.time,
    )


def vary(
    agent: Agent, plan: LaunchPlan, decoys: Decoys, variation: Variation, seconds: float
) -> tuple[LaunchPlan, Decoys]:
    planted = _new_secrets(variation, plan, decoys)
    if steps := [*_of_the_machine(variation, plan), *_of_files(variation, plan, planted)]:
        agent.shell("\n".join((*steps, "true")), seconds)
    if variation.start:
        stream = agent.put(f"{GUEST_SCRIPTS}/started", io.BytesIO(variation.start.file.content), 0o644, 0)
        agent.confirm(stream, "take the file that a variation starts", seconds)
    return _varied_plan(plan, variation, planted), replace(decoys, secrets=(*decoys.secrets, *planted))
