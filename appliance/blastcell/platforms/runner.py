"""A program that the kernel runs in the place of one that it cannot run itself."""

import re
from abc import ABC, abstractmethod

from blastcell.model.steps import Doer, Step


class Runner(ABC):
    """The report shows what the runner carries, and leaves out the runner's own work."""

    path: re.Pattern[str]
    # What it carries is for another system: paths ignore case, a fork is no process until it starts a program, and an
    # exit code tells nothing of a failure.
    is_another_system = False
    # A process of another system starts it, and waits while it does that process's work. They are shown as one.
    acts_for_its_parent = False

    @abstractmethod
    def carried(self, argv: tuple[str, ...], named: str, folder: str) -> tuple[str, tuple[str, ...]] | None:
        """The path and arguments of the program that it runs. `named` is the path that was given to exec."""

    @abstractmethod
    def owns(self, doer: Doer, step: Step) -> bool:
        """Whether a step of a process that it carries is its own."""

    def hands_over_to_itself(self, before: tuple[str, ...], argv: tuple[str, ...]) -> bool:
        """Whether an exec by a process that it already carries starts nothing new."""
        return False

    def is_helper(self, argv: tuple[str, ...]) -> bool:
        """Whether a program that it carries is one that it starts for itself."""
        return False

    def path_seen(self, path: str) -> str:
        """A path of the guest, as the programs that it carries know it."""
        return path

    def as_meant(self, step: Step) -> Step | None:
        """A traced step, as the carried program would put it. None if it says nothing of that program."""
        return step
