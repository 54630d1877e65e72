"""The windows on the screen, its keyboard and its clipboard."""

import os
import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from notes import tell

_LOOK_SECONDS = 2  # for the host to take a picture of a dialog
_CLIPBOARD_SECONDS = 20


def _output(*command: str, timeout: float | None = None) -> str:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=timeout).stdout


def _idle_seconds() -> float:
    return float(Path("/proc/uptime").read_text().split()[1])


def _listed(text: str) -> list[str]:
    return re.findall(r"0x[0-9a-f]+", text)


def windows() -> list[str]:
    return _listed(_output("xprop", "-root", "_NET_CLIENT_LIST"))


def describe(window: str) -> tuple[str, bool]:
    """Return a window's title, and whether it is a dialog."""
    facts = _output("xprop", "-id", window, "_NET_WM_NAME", "_NET_WM_WINDOW_TYPE")
    title = re.search(r'NAME\(\w+\) = "(.*)"', facts)
    return title[1] if title else "", "TYPE_DIALOG" in facts


def press(window: str, key: str) -> None:
    _output("xdotool", "windowactivate", window, "sleep", "0.2", "key", key)


def close_unseen(window: str) -> None:
    """Close a window without a screenshot of what is left behind."""
    _output("xdotool", "windowactivate", window, "sleep", "0.2", "key", "ctrl+w", "windowminimize", window)


def is_guest_busy(seconds: float, wait: Callable[[float], object] = time.sleep) -> bool:
    """Tell whether the guest is busy for more than half of that time, as it is while anything is drawn."""
    idle_before = _idle_seconds()
    began = time.monotonic()
    while (left := began + seconds - time.monotonic()) > 0:
        wait(left)
    return _idle_seconds() - idle_before < (time.monotonic() - began) * ((os.cpu_count() or 1) - 0.5)


def show(window: str) -> None:
    _output("xdotool", "windowactivate", window)


def answer(window: str) -> None:
    """Press a dialog's default button."""
    time.sleep(_LOOK_SECONDS)
    if title := describe(window)[0]:
        tell("dialog", title, type="window")
    press(window, "Return")


def clipboard() -> str:
    try:
        return _output("xclip", "-selection", "clipboard", "-out", timeout=_CLIPBOARD_SECONDS)
    except subprocess.TimeoutExpired:
        return ""
