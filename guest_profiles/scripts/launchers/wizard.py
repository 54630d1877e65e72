"""Presses through the wizards and the dialogs that a sample opens. It runs beside the sample, and is not traced."""

import contextlib
import os
import re
import select
import subprocess
import sys
import time

from wizard_pages import next_click, parse_windows

sys.path.append("/usr/local/lib/desktop")

import screen
from notes import tell

_ORDERS = "/run/controls/orders"
_ANSWERS = "/run/controls/answers"
_ANSWER_SECONDS = 30
_LOOK_SECONDS = 1.2  # A page is left as it is for this long, so that the host takes a picture of it.
_RETRY_SECONDS = 8
_MAX_CLICKS_ON_A_PAGE = 3


def _ask(order):
    """Give controls.exe an order, and return its answer. Raise OSError if the sample has ended or stalled it."""
    with (
        open(os.open(_ORDERS, os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0) as orders,
        open(os.open(_ANSWERS, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as answers,
    ):
        orders.write(f"{order}\n".encode())
        answer = b"\n"
        while not answer.endswith(b"\n\n"):
            piece = answers.read(1 << 16) if select.select([answers], [], [], _ANSWER_SECONDS)[0] else b""
            if not piece:
                raise TimeoutError
            answer += piece
    return answer.decode(errors="replace")


def _listed_windows():
    try:
        return parse_windows(_ask("list"))
    except (OSError, ValueError):
        return []


def _page_of(windows):
    """Return what tells one page from the next. Text that changes by itself, such as progress, is left out."""
    controls = (one for window in windows for one in window.controls)
    return tuple(one if one.is_clickable else one.handle for one in controls)


class Wizard:
    def __init__(self):
        self._page = ()
        self._clicks = {}  # the times at which each page was clicked
        self._answered = set(screen.windows())

    def _is_due(self, page):
        times = self._clicks.get(page, [])
        return len(times) < _MAX_CLICKS_ON_A_PAGE and (not times or time.monotonic() - times[-1] > _RETRY_SECONDS)

    def _click(self, windows, page):
        for window in windows:
            if control := next_click(window):
                self._clicks.setdefault(page, []).append(time.monotonic())
                tell("dialog", window.frame.text or "A window", type="window", button=control.label)
                with contextlib.suppress(OSError):
                    _ask(f"click {control.handle}")
                return

    def step(self, shown):
        """Act once the screen has come to rest. `shown` are the windows as X knows them."""
        windows = _listed_windows()
        page = _page_of(windows)
        has_settled = page == self._page
        self._page = page
        if any(one.is_clickable for window in windows for one in window.controls):
            self._answered |= shown
            if has_settled and self._is_due(page):
                self._click(windows, page)
        elif has_settled:
            # Its toolkit draws its own buttons, so only the default one can be pressed.
            for window in shown - self._answered:
                screen.answer(window)
            self._answered |= shown


def main():
    wizard = Wizard()
    idle_windows = shown = set(screen.windows())
    command = ["xprop", "-spy", "-root", "_NET_CLIENT_LIST"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as spy:
        while spy.poll() is None:
            if select.select([spy.stdout], [], [], _LOOK_SECONDS if shown - idle_windows else None)[0]:
                shown = set(re.findall(r"0x[0-9a-f]+", spy.stdout.readline().decode(errors="replace")))
            else:
                wizard.step(shown)


main()
