"""Measuring how much CPU a guest wants and gets, from the host kernel's statistics for QEMU's threads."""

import contextlib
import os
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from blastcell.config.settings import Limits

_LOOK_SECONDS = 0.5
_STARVED_SECONDS = 5
_STARVED_SHARE = 0.8  # of that time, spent waiting for a CPU


class _Reading(NamedTuple):
    """The seconds that each thread has spent running, and waiting for a core."""

    at: float
    ran: list[float]
    waited: list[float]


class Meter:
    """Measures a guest's `demand` in cores, including time spent waiting. It is None until the second reading."""

    def __init__(self, schedstats: Sequence[int], limits: Limits) -> None:
        """Takes over the descriptors of the threads' `schedstat` files."""
        self._fds = list(schedstats)
        self._span = limits.scaled(_STARVED_SECONDS)
        self._readings: list[_Reading] = []
        self._lock = threading.Lock()
        self.demand: float | None = None
        self.was_starved = False

    def close(self) -> None:
        with self._lock:
            while self._fds:
                os.close(self._fds.pop())

    def _read(self) -> _Reading:
        counts = [os.pread(fd, 128, 0).split() for fd in self._fds]
        return _Reading(time.monotonic(), [int(one[0]) / 1e9 for one in counts], [int(one[1]) / 1e9 for one in counts])

    def _add(self, now: _Reading) -> None:
        if self._readings:
            last = self._readings[-1]
            self.demand = (sum(now.ran + now.waited) - sum(last.ran + last.waited)) / (now.at - last.at)
        old_enough = [one for one in self._readings if now.at - one.at >= self._span]
        if old_enough:
            then = old_enough[-1]
            longest_wait = max(later - earlier for later, earlier in zip(now.waited, then.waited, strict=True))
            self.was_starved |= longest_wait > _STARVED_SHARE * (now.at - then.at)
        self._readings = [*self._readings[max(0, len(old_enough) - 1) :], now]

    def look(self) -> None:
        """Take a reading if one is due. Call it often while the guest is in use."""
        with self._lock:
            is_due = not self._readings or time.monotonic() - self._readings[-1].at >= _LOOK_SECONDS
            if self._fds and is_due:
                with contextlib.suppress(OSError, ValueError, IndexError):  # The death of QEMU has a gap of its own.
                    self._add(self._read())
