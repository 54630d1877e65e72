"""Keeping a service's roles running, each in a process of its own."""

import contextlib
import os
import select
import signal
import sys
import time
from collections.abc import Callable

from blastcell.confinement import kernel
from blastcell.model.errors import ApplianceError
from blastcell.process.log import log, warn

QUICK_DEATH_SECONDS = 10
_MOST_QUICK_DEATHS = 8


class Role:
    """A role's process. `start` forks it and returns its pid."""

    def __init__(self, name: str, start: Callable[[], int]) -> None:
        self.name = name
        self._start = start
        self._quick_deaths = 0
        self.start()

    def start(self) -> None:
        self._began = time.monotonic()
        self.pid = self._start()
        self.pidfd = os.pidfd_open(self.pid)

    def restart(self) -> None:
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        self._quick_deaths = self._quick_deaths + 1 if time.monotonic() - self._began < QUICK_DEATH_SECONDS else 0
        if self._quick_deaths >= _MOST_QUICK_DEATHS:
            raise ApplianceError(f"The {self.name} role keeps failing. The log above says why.")
        warn("role died", role=self.name, status=status)
        time.sleep(0.25 * self._quick_deaths)
        old = self.pidfd
        self.start()
        os.close(old)

    def signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self.pidfd, number)


def detach(name: str, *keep: int) -> None:
    """Detach a new role from the supervisor's terminal, and close all descriptors but `keep`."""
    kernel.close_all_but(*keep)
    kernel.set_name(name)
    os.setsid()  # Ctrl-C goes to the supervisor alone, which stops the roles in good order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))


def tie_to(supervisor: int) -> None:
    """Make this process end with the supervisor, given as a pidfd. A later change of account cancels that."""
    kernel.die_with_parent()
    if select.select([supervisor], [], [], 0)[0]:
        sys.exit(1)


def supervise(roles: list[Role], stop_seconds: float) -> None:
    """Restart each role when it dies. On an interrupt, give them `stop_seconds` to stop."""
    try:
        while True:
            dead = select.select([role.pidfd for role in roles], [], [])[0]
            for role in roles:
                if role.pidfd in dead:
                    role.restart()
    except KeyboardInterrupt:
        log("stopping")
    finally:
        deadline = time.monotonic() + stop_seconds
        for role in roles:
            role.signal(signal.SIGTERM)
        for role in roles:
            select.select([role.pidfd], [], [], max(0, deadline - time.monotonic()))
            role.signal(signal.SIGKILL)
