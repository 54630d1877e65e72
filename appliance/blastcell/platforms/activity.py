"""Telling the sample's work from that of what carries it: an installer, an interpreter or a runner."""

import posixpath

from blastcell.model.steps import Doer, Step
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
    """The runner whose program this is."""
    return next((runner for runner in RUNNERS if runner.path.fullmatch(path)), None)


def is_interpreter(path: str) -> bool:
    """Whether a program runs its first operand, or else its input."""
    return bool(_INTERPRETER.fullmatch(path))


def opens_samples(path: str) -> bool:
    """Whether a program that reads a sample does so to run or install it."""
    return bool(_OPENER.fullmatch(posixpath.basename(path)))


def is_scaffolding(doer: Doer, runner: Runner | None, step: Step, origin: str) -> bool:
    """Whether a step is left out of the events. `origin` is that of the file that it touches."""
    if doer.is_tool:
        return INSTALLERS.own(doer, step)
    for kind in _OWNING:
        if kind.owns(doer, step, origin):
            return True
    return runner is not None and runner.owns(doer, step)
