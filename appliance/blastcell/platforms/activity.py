"""Telling the sample's activity from that of the installer, interpreter or emulator that runs it."""

import posixpath

from blastcell.model.steps import Actor, Step
from blastcell.platforms._packages.package import Installers, Package
from blastcell.platforms._windows import substitutes
from blastcell.platforms.kind import Kind
from blastcell.platforms.kinds import KINDS, any_of
from blastcell.platforms.runner import Runner

INSTALLERS = Installers([kind for kind in KINDS.values() if isinstance(kind, Package)])
RUNNERS = (*dict.fromkeys(kind.runner for kind in KINDS.values() if kind.runner), substitutes.RUNNER)

_OWNING = tuple(kind for kind in KINDS.values() if type(kind).owns is not Kind.owns)  # This is asked of every step.
_INTERPRETER = any_of(f"(/usr(/local)?)?/bin/({kind.program})" for kind in KINDS.values() if kind.takes_a_script)
_OPENER = any_of(kind.program for kind in KINDS.values())


def runner_at(path: str) -> Runner | None:
    """Return the runner whose program is at this path, if any."""
    return next((runner for runner in RUNNERS if runner.path.fullmatch(path)), None)


def is_interpreter(path: str) -> bool:
    """Tell whether a program runs its first operand as a script, or else its standard input."""
    return bool(_INTERPRETER.fullmatch(path))


def opens_samples(path: str) -> bool:
    """Tell whether a program that reads a sample does so to run or install it."""
    return bool(_OPENER.fullmatch(posixpath.basename(path)))


def is_launchers_work(actor: Actor, runner: Runner | None, step: Step, origin: str) -> bool:
    """Tell whether a step is a launcher's routine work. `origin` is the origin of the file that it touches."""
    if actor.is_tool:
        return INSTALLERS.own(actor, step)
    for kind in _OWNING:
        if kind.owns(actor, step, origin):
            return True
    return runner is not None and runner.owns(actor, step)
