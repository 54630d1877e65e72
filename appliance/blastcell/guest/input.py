"""From what an analyst does to the events of QEMU's mouse and keyboard. The guest's keyboard is American."""

import string
from collections.abc import Iterator, Sequence
from typing import Any

from blastcell.model.display import one_line
from blastcell.model.errors import BadInputError
from blastcell.model.guest.screen import MAX_TYPED, ScreenAction

Stroke = list[dict[str, Any]]  # events that the guest gets at once
_AXIS = 0x7FFF
_SIGNS = [
    "grave_accent",
    "minus",
    "equal",
    "bracket_left",
    "bracket_right",
    "backslash",
    "semicolon",
    "apostrophe",
    "comma",
    "dot",
    "slash",
]
_PLAIN = {one: one for one in string.ascii_lowercase + string.digits} | dict(zip("`-=[]\\;',./", _SIGNS, strict=True))
_PLAIN |= {" ": "spc", "\n": "ret", "\t": "tab"}
_UNSHIFTED = dict(zip('~!@#$%^&*()_+{}|:"<>?', "`1234567890-=[]\\;',./", strict=True))
_UNSHIFTED |= {letter.upper(): letter for letter in string.ascii_lowercase}
# By the names that browsers give them, in lower case.
_NAMED = {
    "enter": "ret", "escape": "esc", "space": "spc", "pageup": "pgup", "pagedown": "pgdn", "meta": "meta_l",
    **{f"arrow{way}": way for way in ("up", "down", "left", "right")},
    **{name: name for name in ("tab", "backspace", "delete", "insert", "home", "end", "ctrl", "alt", "shift")},
    **{f"f{number}": f"f{number}" for number in range(1, 13)},
}  # fmt: skip


def _codes(key: str) -> list[str]:
    if key in _UNSHIFTED:
        return ["shift", _PLAIN[_UNSHIFTED[key]]]
    if code := _PLAIN.get(key) or _NAMED.get(key.lower()):
        return [code]
    raise BadInputError(f"The guest's American keyboard has no key for {one_line(repr(key), 40)}.")


def _together(codes: Sequence[str]) -> Stroke:
    """Press and release keys in one batch of events, because a slow guest would otherwise repeat them."""
    order = [*((code, True) for code in codes), *((code, False) for code in reversed(codes))]
    return [{"type": "key", "data": {"down": down, "key": {"type": "qcode", "data": code}}} for code, down in order]


def _of_action(one: ScreenAction) -> Iterator[Stroke]:
    if one.action == "type":
        yield from (_together(_codes(character)) for character in one.text.replace("\r\n", "\n"))
    elif one.action == "key":
        held, _, key = one.text[:-1].rpartition("+")  # The key may itself be a plus.
        keys = (*filter(None, held.split("+")), key + one.text[-1:])
        yield _together(list(dict.fromkeys(code for key in keys for code in _codes(key))))
    else:
        position = {"x": one.x, "y": one.y}
        yield [{"type": "abs", "data": {"axis": axis, "value": round(at * _AXIS)}} for axis, at in position.items()]
        for down in {"press": [True], "release": [False], "click": [True, False]}.get(one.action, []):
            yield [{"type": "btn", "data": {"button": one.button, "down": down}}]


def strokes(actions: Sequence[ScreenAction]) -> list[Stroke]:
    """Convert actions to QEMU's input events. Raise BadInputError for an unknown key or for too much text."""
    if sum(len(one.text) for one in actions if one.action == "type") > MAX_TYPED:
        raise BadInputError(f"Type at most {MAX_TYPED} characters in one request.")
    return [stroke for one in actions for stroke in _of_action(one)]
