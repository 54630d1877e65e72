"""The windows that controls.exe lists, and the button that a user who accepts everything would click next."""

import re
from typing import NamedTuple

_DISABLED = 0x08000000
_TYPE_OF_BUTTON = 0xF
_DEFAULT_BUTTONS = (1, 13, 15)  # plain, split, and as a link
_PUSH_BUTTONS = (0, 11, 12, 14, *_DEFAULT_BUTTONS)
_GROUP_BOX = 7
_CANCEL = 2  # the id of that button in a dialog, whatever its language
_FORWARD = re.compile(
    r"(install(ieren|er|ar)?( now)?|next|(i )?(agree|accept)|finish|ok|yes|continue|extract|unzip|ignore|close"
    r"|weiter|ja|suivant|oui|siguiente|s[ií])",
    re.IGNORECASE,
)
_BACKWARD = re.compile(r"cancel|back|no$|decline|abort|browse|\.\.\.$|abbrechen|annuler", re.IGNORECASE)
_CONSENT = re.compile(r"(?!.*\b(not|n't|nicht|pas|no)\b).*(accept|agree|akzept|acept)", re.IGNORECASE)


class Control(NamedTuple):
    """A window, or a control in one."""

    handle: int
    style: int
    id: int
    is_checked: bool
    class_name: str
    text: str

    @property
    def label(self):
        """Return the text without the marks for a shortcut and a direction."""
        return re.sub(r"\(&.\)|[&<>]", "", self.text).strip()

    @property
    def is_enabled(self):
        return not self.style & _DISABLED

    @property
    def is_clickable(self):
        is_a_button = "button" in self.class_name or "checkbox" in self.class_name
        return is_a_button and self.style & _TYPE_OF_BUTTON != _GROUP_BOX

    @property
    def is_a_push_button(self):
        return self.is_clickable and self.style & _TYPE_OF_BUTTON in _PUSH_BUTTONS


class Window(NamedTuple):
    frame: Control
    controls: list


def parse_windows(listing):
    """Return the windows in an answer of controls.exe, the topmost first."""
    windows = []
    for line in filter(None, listing.split("\n")):
        kind, handle, style, number, is_checked, class_name, text = line.split("\t")
        control = Control(int(handle), int(style), int(number), is_checked == "1", class_name, text)
        if kind == "window":
            windows.append(Window(control, []))
        elif windows:
            windows[-1].controls.append(control)
    return windows


def _forward_button(buttons):
    """Find the button that leads on: by its label, or else the default one. It may be disabled."""
    named = [one for one in buttons if _FORWARD.fullmatch(one.label)]
    others = [one for one in buttons if one.id != _CANCEL and not _BACKWARD.search(one.label)]
    default = [one for one in others if one.style & _TYPE_OF_BUTTON in _DEFAULT_BUTTONS or one.id == 1]
    named.sort(key=lambda one: (one.label.lower() == "close", one not in default))
    return next(iter(named or default), None)


def next_click(window):
    """Return the control to click in a window, or None if there is nothing to do but wait."""
    forward = _forward_button([one for one in window.controls if one.is_a_push_button])
    if forward is None or not window.frame.is_enabled:
        return None
    if forward.is_enabled:
        return forward
    # A licence must be accepted first. Where the language is unknown, that is the first choice on the page.
    choices = [one for one in window.controls if one.is_clickable and one.is_enabled and not one.is_a_push_button]
    consent = next((one for one in choices if _CONSENT.match(one.label)), choices[0] if choices else None)
    return None if consent is None or consent.is_checked else consent
