"""Runners: emulators such as qemu-user and Wine, which run a program that the kernel cannot run itself."""

import re
from abc import ABC, abstractmethod

from blastcell.model.steps import Actor, Step


class Runner(ABC):
    """An emulator. The report shows the program that it runs, and leaves out the emulator's own work."""

    path: re.Pattern[str]
    # What it carries is for another system: paths ignore case, a fork is no process until it starts a program, and an
    # exit code tells nothing of a failure.
    is_another_system = False
    # A process of another system starts it, and waits while it does that process's work. They are shown as one.
    acts_for_its_parent = False

    @abstractmethod
    def carried(self, argv: tuple[str, ...], named: str, folder: str) -> tuple[str, tuple[str, ...]] | None:
        """Return the path and arguments of the emulated program. `named` is the path that was given to exec."""

    @abstractmethod
    def owns(self, actor: Actor, step: Step) -> bool:
        """Tell whether a step of an emulated process is the emulator's own work."""

    def hands_over_to_itself(self, before: tuple[str, ...], argv: tuple[str, ...]) -> bool:
        """Tell whether an exec only restarts the emulator for the same program."""
        return False

    def is_helper(self, argv: tuple[str, ...]) -> bool:
        """Tell whether the emulator started this program for its own use."""
        return False

    def path_seen(self, path: str) -> str:
        """Convert a path of the guest to the form in which emulated programs see it."""
        return path

    def as_meant(self, step: Step) -> Step | None:
        """Translate a traced step to the emulated program's terms. Return None if it says nothing of that program."""
        return step
