"""Filtering a guest's output on its way to the analyst's own terminal."""

import re

# OSC, DCS, APC, PM and SOS, in 7 bits or 8. They can write the clipboard, set the title, or make a terminal answer.
_START = re.compile(rb"\x1b[\0-\x17\x19\x1c-\x1f\x7f]*[\]P_^X]|\xc2[\x90\x98\x9d-\x9f]")
_END = re.compile(rb"\x07|\x1b\\|\xc2\x9c|\n")
_UNFINISHED = re.compile(rb"(\x1b[\0-\x17\x19\x1c-\x1f\x7f]*|\xc2)\Z")


class TerminalFilter:
    """A filter that passes colours and cursor movement, and drops control strings however they are split."""

    def __init__(self) -> None:
        self._inside = False
        self._held = b""

    def feed(self, data: bytes) -> bytes:
        data = self._held + data
        shown = bytearray()
        while found := (_END if self._inside else _START).search(data):
            if not self._inside:
                shown += data[: found.start()] + b"\x18"  # CAN, so that what came before cannot join what comes after
            self._inside = not self._inside
            data = data[found.end() :]
        unfinished = _UNFINISHED.search(data)
        self._held = unfinished[0][:1] if unfinished else b""
        return bytes(shown) if self._inside else bytes(shown + data[: unfinished.start() if unfinished else None])
